"""What foretrace says when it starts a worker, and the files through which the worker's processes talk."""

import json
import os
from typing import Any, Dict, List, Optional

from .quota import Quota

Json = Dict[str, Any]

# A test may mock these and leave them so.
_dumps, _loads = json.JSONEncoder().encode, json.JSONDecoder().decode
_open, _rename = open, os.rename


class Settings:
    def __init__(self, hello: Json) -> None:
        self.root: str = hello["root"]
        self.sources: List[str] = hello["sources"]
        self.import_roots: List[str] = hello["import_roots"]
        self.originals: List[str] = hello["originals"]
        self.runner: str = hello["runner"]
        self.runner_args: List[str] = hello["runner_args"]
        # The script that starts Django's runner, and the folder from which Django's settings are imported.
        self.script: Optional[str] = hello["launch"]["script"]
        self.settings_folder: Optional[str] = hello["launch"]["settings_folder"]
        # The folders of packages whose tests are listed apart.
        self.parts: List[str] = hello["launch"]["parts"]
        # The folders besides the root in which a run may leave files.
        self.scratch: List[str] = hello["scratch"]
        self.memory_limit: int = hello["memory_limit"]
        self.process_limit: int = hello["process_limit"]
        self.file_limit: int = hello["file_limit"]
        self.quota = Quota([os.path.dirname(hello["exchange"]), self.root] + self.scratch, 4 * self.file_limit)
        # Zero, unless this worker is to differ from the usual in what no answer may depend on.
        self.world: int = hello["world"]
        self.clock_shift: int = hello["clock_shift"]
        # Whether importing the runner leaves the project alone, if an earlier worker has found that out.
        self.may_preload: Optional[bool] = hello["may_preload"]
        # Files rather than pipes: a test can close every descriptor and still report.
        self.log = os.path.join(hello["exchange"], "log")
        self.collection = os.path.join(hello["exchange"], "collection.json")
        self.pages = os.path.join(hello["exchange"], "pages")
        self.request = os.path.join(hello["exchange"], "request.json")
        self.result = os.path.join(hello["exchange"], "result.json")

    def relative(self, path: str) -> str:
        return os.path.relpath(path, self.root)


def write_json(path: str, value: Json) -> None:
    """A reader finds the whole file or none."""
    with _open(path + ".part", "w", encoding="ascii") as file:
        file.write(_dumps(value))
    _rename(path + ".part", path)


def read_json(path: str) -> Json:
    with _open(path, encoding="ascii") as file:
        value: Json = _loads(file.read())
    return value

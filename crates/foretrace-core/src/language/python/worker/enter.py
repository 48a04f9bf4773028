"""The first program in a worker's container: finishes the tree, and becomes the worker."""

import glob
import locale
import os
import shutil
import sys
from typing import List

own, root, start = map(os.fsencode, sys.argv[1:])


def take(name: bytes) -> List[bytes]:
    path = os.path.join(own, name)
    with open(path, "rb") as file:
        items = file.read().split(b"\0")[:-1]
    os.unlink(path)
    return items


def has_locale(name: bytes) -> bool:
    try:
        locale.setlocale(locale.LC_CTYPE, os.fsdecode(name))
    except (locale.Error, ValueError):
        return False
    return True


os.chdir(root)
gone = take(b"gone")
for path in gone:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)

# The image's bytecode may be of the kind that Python never compares with its source.
for path in take(b"changed") + gone:
    folder, name = os.path.split(path)
    if name.endswith(b".py"):
        for cached in glob.glob(glob.escape(os.path.join(folder, b"__pycache__", name[:-2])) + b"*.pyc"):
            os.unlink(cached)

variables = {name: value for name, _, value in (item.partition(b"=") for item in take(b"variables"))}
# Datasets' scripts generate a locale before they name it. Without it, Python 3.6 would fall back to ASCII.
for name, value in variables.items():
    if (name == b"LANG" or name.startswith(b"LC_")) and not has_locale(value):
        variables[name] = b"C.UTF-8"

os.chdir(own)
os.execve(sys.executable, [os.fsencode(sys.executable), start], variables)

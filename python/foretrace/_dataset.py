"""Loads an export as a Hugging Face dataset, without holding it in memory."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import datasets
import pyarrow
import pyarrow.parquet

from foretrace import _command

# A prompt can be half a megabyte long.
_BATCH_ROWS = 128


def load(arguments: Sequence[str]) -> datasets.Dataset:
    cache = Path(datasets.config.HF_DATASETS_CACHE) / "foretrace"
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        exported, written = Path(folder, "exported"), Path(folder, "rows.arrow")
        _command.run([*arguments, f"--out={exported}"])
        shards = sorted(exported.glob("data/*.parquet"))
        schema = datasets.Features.from_arrow_schema(pyarrow.parquet.read_schema(shards[0])).arrow_schema
        with pyarrow.ipc.new_stream(str(written), schema) as stream:
            for batch in _batches(shards):
                stream.write_batch(batch.cast(schema))
        # Worker processes open the file by its name, so it has to stay. Named by its content, it is never stale.
        path = cache / f"{_digest(written)}.arrow"
        if not path.exists():
            written.replace(path)
    return datasets.Dataset.from_file(str(path))


def _batches(shards: Sequence[Path]) -> Iterator[pyarrow.RecordBatch]:
    for shard in shards:
        with pyarrow.parquet.ParquetFile(shard) as rows:
            yield from rows.iter_batches(_BATCH_ROWS)


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()

"""A digest of all that a result depends on, including the content of its input files."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from embryosim.agents.support.output.litter import files_in

MOST_BYTES_READ = 2**27
"""Of one input file or folder."""
_PIECES = 512


def fingerprint(*parts: Any) -> str:
    """Return a digest of `parts`: plain values, settings, arrays, tables, bytes and paths.

    A `Path` stands for the content of its file or folder, wherever that lies. An input above
    `MOST_BYTES_READ` is told by evenly spaced pieces of it, and by its files' sizes and dates.
    """
    return _digest(json.dumps(parts, sort_keys=True, default=_described).encode())


def _described(value: Any) -> Any:
    if isinstance(value, Path):
        return _content(value)
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, pd.DataFrame):
        return [list(value), pd.util.hash_pandas_object(value, index=False).to_numpy()]
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, _digest(value.tobytes())]
    if isinstance(value, np.generic):
        return value.item()
    return _digest(value) if isinstance(value, bytes) else repr(value)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _content(path: Path) -> str:
    files = {file: file.stat() for file in files_in(path)}
    total = sum(status.st_size for status in files.values())
    is_sampled, piece = total > MOST_BYTES_READ, MOST_BYTES_READ // _PIECES
    starts = np.linspace(0, total - piece, _PIECES).astype(np.int64)
    digest, passed = hashlib.sha256(), 0
    for file, status in files.items():
        name, size = file.relative_to(path).as_posix(), status.st_size
        digest.update(repr((name, size, is_sampled and status.st_mtime_ns)).encode())
        if not is_sampled:
            digest.update(file.read_bytes())
        elif (within := starts[(starts >= passed) & (starts < passed + size)]).size:
            with file.open("rb") as stream:
                for start in within:
                    stream.seek(start - passed)
                    digest.update(stream.read(piece))
        passed += size
    return digest.hexdigest()

"""Zarr arrays that are safe to read, for images and for graphs of tracks."""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore, WrapperStore

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit

_NO_CHUNK = 2**64 - 1


class _BloscStore(LocalStore):
    """Blosc trusts the length in a chunk's header, and crashes on a chunk that was cut short."""

    chunks_in_shard = 0
    """For shards that start with their index."""

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        return await super().get(self._checked(key), prototype, byte_range)

    def get_sync(self, key: str, **options: Any) -> Any:
        return super().get_sync(self._checked(key), **options)

    def _checked(self, key: str) -> str:
        path = self.root / key
        if key[-1].isdigit() and path.is_file() and self._stated_size(path) > path.stat().st_size:
            raise ValueError(f"the chunk {key} is damaged or cut short")
        return key

    def _stated_size(self, path: Path) -> int:
        if not self.chunks_in_shard:
            return int(np.fromfile(path, "<u4", 4)[3:].max(initial=16))
        index = np.fromfile(path, ("<u8", 2), self.chunks_in_shard)  # offsets and lengths
        return int(index[index[:, 0] != _NO_CHUNK].sum(axis=1).max(initial=0))


class _WholeChunks(WrapperStore):
    """Zarr asks for a range of a chunk's bytes, which tifffile's store cannot give."""

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        data = await self._store.get(key, prototype)
        return (
            data if data is None or byte_range is None else data[byte_range.start : byte_range.end]
        )


def tiff_array(series: Any) -> Any:
    """Return a lazy array that decodes only those strips or tiles of a TIFF that are needed."""
    return zarr.open_array(_WholeChunks(series.aszarr(level=0)), mode="r")


def guarded(array: Any) -> Any:
    """Return the array, unless decoding it would unpickle, or exhaust memory or time."""
    metadata = json.dumps(array.metadata.to_dict(), default=str)
    if re.search(r'"(id|name)": "(numcodecs\.)?pickle"', metadata):
        raise ValueError(f"the array {array.path!r} is pickled, which is not safe to read")
    check_limit(math.prod(array.chunks), MAX_VOXELS_AT_ONCE, "values in one chunk")
    check_limit(array.nchunks, 10_000 + array.size // 64, "chunks in one array of this size")
    outermost = [type(codec).__name__ for codec in array.compressors[-1:]]
    if outermost not in (["Blosc"], ["BloscCodec"]):
        return array
    store = _BloscStore(array.store.root, read_only=True)
    if array.shards:
        if "start" not in str(array.metadata.codecs[0].index_location):
            return array  # a cut takes the index with it
        store.chunks_in_shard = math.prod(array.shards) // math.prod(array.chunks)
    return zarr.open_array(store, path=array.path, mode="r", zarr_format=array.metadata.zarr_format)

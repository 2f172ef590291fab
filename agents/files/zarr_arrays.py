"""Guard the reading of a Zarr array. Images and graphs of tracks both need this."""

import json
import math
import re
from typing import Any

import zarr
from zarr.storage import LocalStore

from embryosim.agents.files.guards import MAX_VOXELS_AT_ONCE, check_limit


class _BloscStore(LocalStore):
    """Blosc trusts the length in a chunk's header, and crashes on a chunk that was cut short."""

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        return self._checked(key, await super().get(key, prototype, byte_range))

    def get_sync(self, key: str, **options: Any) -> Any:
        return self._checked(key, super().get_sync(key, **options))

    @staticmethod
    def _checked(key: str, data: Any) -> Any:
        if data is not None and key[-1].isdigit():
            stated = int.from_bytes(data[12:16].to_bytes(), "little")
            if not 16 <= stated <= len(data):
                raise ValueError(f"the chunk {key} is damaged or cut short")
        return data


def guarded(array: Any) -> Any:
    """Return the array, unless decoding it would unpickle, or exhaust memory or time."""
    metadata = json.dumps(array.metadata.to_dict(), default=str)
    if re.search(r'"(id|name)": "(numcodecs\.)?pickle"', metadata):
        raise ValueError(f"the array {array.path!r} is pickled, which is not safe to read")
    check_limit(math.prod(array.chunks), MAX_VOXELS_AT_ONCE, "values in one chunk")
    check_limit(array.nchunks, 10_000 + array.size // 64, "chunks in one array of this size")
    outermost = [type(codec).__name__ for codec in array.compressors[-1:]]
    if outermost in (["Blosc"], ["BloscCodec"]) and array.shards is None:
        store = _BloscStore(array.store.root, read_only=True)
        return zarr.open_array(
            store, path=array.path, mode="r", zarr_format=array.metadata.zarr_format
        )
    return array

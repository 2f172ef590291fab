"""A film as dask arrays that render only what is sliced."""

from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

import dask.array as da
import numpy as np

from embryosim.renderers.film import Film
from embryosim.renderers.frame import Channel
from embryosim.renderers.region import Region

Part = Literal["image", "raw", "labels"]
_CHUNK = (128, 256, 512)


@dataclass(frozen=True)
class _Source:
    """Renders the (t, view, z, y, x) voxels that integers and slices select."""

    film: Film
    frames: range
    channel: Channel
    part: Part
    ndim = 5

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.frames), len(self.film.views), *self.film.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.film.label_type if self.part == "labels" else np.uint16)

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        picked = [
            np.atleast_1d(np.arange(side)[part]) for side, part in zip(self.shape, key, strict=True)
        ]
        result = np.empty([len(indices) for indices in picked], self.dtype)
        if result.size:
            space = picked[2:]
            region = Region(
                tuple(int(i.min()) for i in space), tuple(int(i.max()) + 1 for i in space)
            )
            steps = tuple(slice(None, None, getattr(part, "step", None)) for part in key[2:])
            wanted = {"image": False, self.part: True}
            for i, j in np.ndindex(result.shape[:2]):
                frame = self.film.frame(self.frames[picked[0][i]], int(picked[1][j]))
                rendering = frame.render(region, channel=self.channel, **wanted)
                result[i, j] = getattr(rendering, self.part)[steps]
        return result[tuple(slice(None) if isinstance(part, slice) else 0 for part in key)]


def lazy_array(film: Film, frames: range, channel: Channel, part: Part) -> da.Array:
    """Return one part of the film as (t, view, z, y, x)."""
    source, convolution = _Source(film, frames, channel, part), film.microscope.convolution
    chunk = convolution.tile if convolution and part == "image" else _CHUNK
    return da.from_array(
        source,
        chunks=(1, 1, *chunk),
        name=f"embryosim-{part}-{uuid4().hex}",
        asarray=False,
        fancy=False,
        meta=np.empty((0,) * 5, source.dtype),
    )

"""A benchmark's images as dask arrays that render only what is sliced."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal
from uuid import uuid4

import dask.array as da
import numpy as np

from embryosim.agents.support.region import Region
from embryosim.renderers.renderer import Renderer
from embryosim.renderers.scene.views import FUSED
from embryosim.renderers.settings import Channel

Part = Literal["image", "raw", "labels"]
_CHUNK = (128, 256, 512)


@dataclass(frozen=True, eq=False)
class _Window:
    """Part of the images: along t, view, z, y and x, either a range or one dropped index."""

    renderer: Renderer
    channel: Channel
    part: Part
    axes: tuple[range | int, ...]
    ideal: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes if isinstance(axis, range))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.renderer.label_type if self.part == "labels" else np.uint16)

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        """Cut along the grid of FFT tiles, if there is one, so that none is computed twice."""
        convolution = self.renderer.microscope.convolution if self.part == "image" else None
        chunks: list[tuple[int, ...]] = []
        for axis, side in zip(
            self.axes, (1, 1, *(convolution.tile if convolution else _CHUNK)), strict=True
        ):
            if isinstance(axis, range) and len(axis) <= (1 if convolution else side):
                chunks.append((len(axis),))
            elif isinstance(axis, range):
                runs = groupby(index // side for index in axis)
                chunks.append(tuple(len(list(run)) for _, run in runs))
        return tuple(chunks)

    def narrowed(self, key: tuple[int | slice, ...]) -> "_Window":
        parts = iter(key)
        axes = (
            axis[next(parts, slice(None))] if isinstance(axis, range) else axis
            for axis in self.axes
        )
        return replace(self, axes=tuple(axes))

    def __getitem__(self, key: tuple[int | slice, ...]) -> np.ndarray:
        return self.narrowed(key).render()

    def render(self) -> np.ndarray:
        spans = [axis if isinstance(axis, range) else range(axis, axis + 1) for axis in self.axes]
        result = np.empty([len(span) for span in spans], self.dtype)
        if result.size:
            ends = [sorted((span[0], span[-1])) for span in spans[2:]]
            region = Region(tuple(low for low, _ in ends), tuple(high + 1 for _, high in ends))
            steps = tuple(slice(None, None, span.step) for span in spans[2:])
            wanted: dict[str, Any] = {"image": False, self.part: True}
            ideal = {"ideal": True} if self.ideal else {}  # a plain frame is cached without it
            for i, j in np.ndindex(result.shape[:2]):
                frame = self.renderer.frame(spans[0][i], spans[1][j], **ideal)
                rendering = frame.render(region, channel=self.channel, **wanted)
                result[i, j] = getattr(rendering, self.part)[steps]
        return result.reshape(self.shape)


class _LazyRendering(da.Array):
    """Narrows its window for integers and slices. Plain dask would render whole chunks."""

    _window: _Window
    _window_name: str

    @property
    def _untouched(self) -> bool:
        """False once a value has been assigned into the array."""
        return self.name == self._window_name

    def __getitem__(self, key: Any) -> da.Array:
        parts = key if isinstance(key, tuple) else (key,)
        plain = all(type(p) in (int, slice) or isinstance(p, np.integer) for p in parts)
        if plain and self._untouched and len(parts) <= self.ndim:
            np.broadcast_to(0, self.shape)[parts]  # raises NumPy's own errors
            return _as_array(self._window.narrowed(parts))
        return super().__getitem__(key)

    def compute(self, **options: Any) -> Any:
        """Spare a small patch the scheduler, which takes longer than rendering it."""
        if self._untouched and self.npartitions == 1 and not options:
            return self._window.render()[()]
        return super().compute(**options)

    def __reduce__(self) -> Any:
        return (_as_array, (self._window,)) if self._untouched else super().__reduce__()


def _as_array(window: _Window) -> da.Array:
    name, meta = (
        f"embryosim-{window.part}-{uuid4().hex}",
        np.empty((0,) * window.ndim, window.dtype),
    )
    plain = da.from_array(window, window.chunks, name=name, asarray=False, fancy=False, meta=meta)
    array = _LazyRendering(plain.dask, name, plain.chunks, meta=meta)
    array._window, array._window_name = window, name
    return array


def lazy_array(
    renderer: Renderer,
    frames: range,
    channel: Channel,
    part: Part,
    *,
    fused: bool = False,
    ideal: bool = False,
) -> da.Array:
    """Return the images, raw scenes or labels as (t, view, z, y, x), or `fused` as (t, z, y, x)."""
    views = FUSED if fused else range(len(renderer.views))
    axes = (frames, views, *map(range, renderer.grid(FUSED if fused else 0).shape))
    return _as_array(_Window(renderer, channel, part, axes, ideal))

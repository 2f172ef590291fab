"""Maximum projections of a few frames, gathered from the blocks as they are written."""

from pathlib import Path

import numpy as np

from embryosim.agents.support.region import Region
from embryosim.renderers.exposure import Rendering
from embryosim.renderers.formats.series import Series, SeriesWriter

_WIDEST = 1024


class PreviewWriter(SeriesWriter):
    """Keeps projections of the first, middle and last frame in staging, for the report."""

    def __init__(self, series: Series) -> None:
        self.series = series
        last = series.frame_count - 1
        self.indices = sorted({0, last // 2, last})
        self._step = next(2**n for n in range(6) if max(series.view.shape[1:]) <= _WIDEST * 2**n)

    def has(self, index: int) -> bool:
        return index not in self.indices or (self._folder(index) / "done").exists()

    def begin(self, index: int) -> None:
        self._folder(index).mkdir(exist_ok=True)

    def write(self, index: int, region: Region, rendering: Rendering) -> None:
        step, image = self._step, rendering.image
        from_front, from_top = image.max(axis=0)[::step, ::step], image.max(axis=1)[:, ::step]
        np.savez(self._folder(index) / f"{region.start[0]}-{region.start[1]}", from_front, from_top)

    def finish(self, index: int) -> None:
        (self._folder(index) / "done").touch()

    def projections(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the frame's maxima along z and along y."""
        depth, *sides = self.series.view.shape
        height, width = (-(-side // self._step) for side in sides)
        along_z, along_y = np.zeros((height, width), np.uint16), np.zeros((depth, width), np.uint16)
        for path in self._folder(index).glob("*.npz"):
            z, y = map(int, path.stem.split("-"))
            with np.load(path) as parts:
                for whole, at, part in zip(
                    (along_z, along_y), (y // self._step, z), parts.values(), strict=True
                ):
                    np.maximum(whole[at : at + len(part)], part, out=whole[at : at + len(part)])
        return along_z, along_y

    def _folder(self, index: int) -> Path:
        return self.series.staging / f"{self.series.name}-preview-{index}"

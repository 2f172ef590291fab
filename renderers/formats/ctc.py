"""The Cell Tracking Challenge's folders: one TIFF for each frame, and the lineage.

Images are noise, which hardly compresses: blocks go straight to their place in the file. The raw
scene and the labels are mostly empty: blocks are compressed strip by strip, then strung together.
"""

import math
import os
import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile
from isal import isal_zlib

from embryosim.agents.support.atomic import atomic
from embryosim.agents.support.region import Region
from embryosim.renderers.exposure import Rendering
from embryosim.renderers.formats.names import frame_paths
from embryosim.renderers.formats.series import Series, SeriesWriter

MAX_LABEL = 65_535
_CLASSIC_TIFF_BYTES = 2**32 - 2**25
_WINDOW = 12
"""Bits. A short window compresses these strips as well as a long one, and faster."""
_LARGE_FRAME = 2**28
"""Voxels. Such an image is sent on to the disk as it is written, and leaves the page cache."""


class TiffWriter(SeriesWriter):
    """Writes the `frame_paths` of one series, or without `images` only its truth."""

    def __init__(self, series: Series, *, images: bool = True) -> None:
        self.series, self.images = series, images

    def paths(self, index: int) -> dict[str, Path]:
        paths = frame_paths(self.series.name, index, self.series.frame_count, images=self.images)
        return {part: self.series.folder / path for part, path in paths.items()}

    def open(self) -> None:
        for path in self.paths(0).values():
            path.parent.mkdir(parents=True, exist_ok=True)

    def has(self, index: int) -> bool:
        paths = self.paths(index).values()
        return all(map(Path.is_file, paths)) and all(map(self._is_whole, paths))

    def _is_whole(self, path: Path) -> bool:
        """Tell a frame from one that was cut short, as by a power cut."""
        with suppress(ValueError, IndexError, struct.error), tifffile.TiffFile(path) as file:
            last = file.pages[self.series.view.shape[0] - 1]
            return last.dataoffsets[-1] + last.databytecounts[-1] <= file.filehandle.size
        return False

    def begin(self, index: int) -> None:
        parts = self._parts(index)
        shutil.rmtree(parts, ignore_errors=True)
        parts.mkdir()
        if self.images:
            place = tifffile.imwrite(parts / "image", returnoffset=True, **self._layout(np.uint16))
            (parts / "offset").write_text(str(place and place[0]))

    def write(self, index: int, region: Region, rendering: Rendering) -> None:
        parts = self._parts(index)
        if self.images:
            self._write_image(parts, region, rendering.image)
        for part, block in (("raw", rendering.raw), ("labels", rendering.labels)):
            strips = (len(s).to_bytes(4, "little") + s for s in map(_compressed, block))
            (parts / f"{part}-{region.start[0]}-{region.start[1]}").write_bytes(b"".join(strips))

    def _write_image(self, parts: Path, region: Region, image: np.ndarray) -> None:
        _, height, width = self.series.view.shape
        offset = int((parts / "offset").read_text())
        with (parts / "image").open("r+b") as file:
            for z, plane in enumerate(image, start=region.start[0]):
                file.seek(offset + (z * height + region.start[1]) * width * plane.itemsize)
                file.write(plane)
            if math.prod(self.series.view.shape) > _LARGE_FRAME and hasattr(os, "posix_fadvise"):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def finish(self, index: int) -> None:
        if self.has(index):
            return
        parts = self._parts(index)
        for part, dtype in (("raw", np.uint16), ("labels", self.series.label_type)):
            tifffile.imwrite(
                parts / part,
                self._strips(parts, part),
                compression="zlib",
                rowsperstrip=self.series.block[1],
                **self._layout(dtype),
            )
        shutil.copyfile(parts / "labels", parts / "segmentation")
        for part, path in self.paths(index).items():  # the image goes last, and so marks the end
            (parts / part).replace(path)
        shutil.rmtree(parts)

    def _parts(self, index: int) -> Path:
        return self.series.staging / f"{self.series.name}-{index}"

    def _strips(self, parts: Path, part: str) -> Iterator[bytes]:
        (depth, height, _), block = self.series.view.shape, self.series.block
        for z in range(0, depth, block[0]):
            with ExitStack() as stack:
                names = (parts / f"{part}-{z}-{y}" for y in range(0, height, block[1]))
                files = [stack.enter_context(name.open("rb")) for name in names]
                for _ in range(z, min(z + block[0], depth)):
                    for file in files:
                        yield file.read(int.from_bytes(file.read(4), "little"))

    def _layout(self, dtype: type) -> dict[str, Any]:
        """ImageJ's metadata, which `imagej=True` would refuse for BigTIFF and for uint32."""
        view, axes = self.series.view, self.series.axes
        shape = view.shape[-len(axes) :]
        spacing: dict[str, Any] = {"spacing": view.voxel_size[0]} if "z" in axes else {}
        return {
            "shape": shape,
            "dtype": dtype,
            "photometric": "minisblack",
            "bigtiff": math.prod(shape) * np.dtype(dtype).itemsize > _CLASSIC_TIFF_BYTES,
            "metadata": None,
            "description": tifffile.imagej_description(shape, axes.upper(), unit="um", **spacing),
            "resolution": (1 / view.voxel_size[2], 1 / view.voxel_size[1]),
            "resolutionunit": "NONE",
            "software": "embryosim",
        }


def _compressed(plane: np.ndarray) -> bytes:
    is_filled = plane.view(bool).any()  # which stops at the first byte that is not 0
    return isal_zlib.compress(plane.data, 1, _WINDOW) if is_filled else _empty_strip(plane.nbytes)


@lru_cache
def _empty_strip(size: int) -> bytes:
    return zlib.compress(bytes(size), 9)


def write_lineage(path: Path, lineage: pd.DataFrame) -> None:
    """Write `man_track.txt`: label, first frame, last frame and parent on each line."""
    with atomic(path) as staged:
        lineage.to_csv(staged, sep=" ", header=False, lineterminator="\n")

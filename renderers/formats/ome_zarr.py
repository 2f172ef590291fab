"""OME-Zarr 0.5: the image with its labels, and the raw scene, each as a pyramid.

A store with chunks missing would open and show zeros, so it stays in staging until it is whole.
"""

import shutil
from pathlib import Path
from typing import Any, Final

import imagecodecs
import numpy as np
import zarr
from zarr.codecs import BloscCodec

from embryosim.agents.support.output.litter import is_litter
from embryosim.agents.support.region import Region
from embryosim.renderers.exposure import Rendering
from embryosim.renderers.formats.names import store_names
from embryosim.renderers.formats.pyramid import mean_levels, nearest_levels, pyramid_factors
from embryosim.renderers.formats.series import Series, SeriesWriter
from embryosim.renderers.plots.overlays import hues

_CHUNK_DEPTH, _CHUNK_WIDTH = 32, 256
_COMPRESSOR: Final = "lz4"
_LEVEL = 1
_blosc: Any = imagecodecs.blosc_encode
_MOST_COLOURS = 200_000
LABEL_NAMES = {"nuclei": "nuclei", "membranes": "cells"}


def foreign_groups(store: Path) -> list[Path]:
    """Return what others have added to one of our stores, such as their own labels."""
    ours = {"zarr.json", "labels", *LABEL_NAMES.values()}
    entries = [*store.glob("[!.]*"), *store.glob("labels/[!.]*")]
    return [p for p in entries if not (p.name in ours or p.name.isdigit() or is_litter(p))]


class ZarrWriter(SeriesWriter):
    """Writes `NAME.ome.zarr`, with `labels/LABEL_NAME` in it, and `NAME_RAW.ome.zarr`."""

    def __init__(self, series: Series, label_name: str) -> None:
        self.series, self.label_name = series, label_name
        self.factors = pyramid_factors(series.view.shape, series.view.voxel_size)
        self._stores = store_names(series.name)
        self._marks = series.staging / f"{series.name}-zarr"
        self._dropped = 3 - len(series.axes)
        raw, image = (series.staging / store for store in self._stores)
        self._groups = {"image": image, "raw": raw, "labels": image / "labels" / label_name}

    @property
    def _closed(self) -> bool:
        return all((self.series.folder / store).exists() for store in self._stores)

    def open(self) -> None:
        places = (self.series.folder, self.series.staging)
        is_begun = all(any((place / store).exists() for place in places) for store in self._stores)
        if self._closed or (is_begun and self._marks.exists()):
            return
        shutil.rmtree(self._marks, ignore_errors=True)
        for part, path in self._groups.items():
            if part == "labels":
                names = {"ome": {"version": "0.5", "labels": [self.label_name]}}
                zarr.create_group(path.parent, attributes=names, overwrite=True)
            group = zarr.create_group(path, attributes=self._attributes(part), overwrite=True)
            for level, factor in enumerate(self.factors):
                self._create_level(group, str(level), factor, part)
        self._marks.mkdir()

    def has(self, index: int) -> bool:
        return self._closed or (self._marks / str(index)).exists()

    def write(self, index: int, region: Region, rendering: Rendering) -> None:
        """Store the chunks as files: Zarr's own arrays take twice as long as compressing does."""
        for part, group in self._groups.items():
            shrink = nearest_levels if part == "labels" else mean_levels
            blocks = shrink(getattr(rendering, part), self.factors)
            for level, (factor, block) in enumerate(zip(self.factors, blocks, strict=True)):
                shape = self._chunk_shape(factor)
                for tile in Region.of(block.shape).tiles(shape):
                    place = (region.start // factor + tile.start) // shape
                    key = map(str, [level, "c", index, *place[self._dropped :]])
                    _write_chunk(group.joinpath(*key), block[tile.slices()], shape)

    def finish(self, index: int) -> None:
        (self._marks / str(index)).touch()

    def close(self) -> None:
        for store in self._stores:
            if not (place := self.series.folder / store).exists():
                (self.series.staging / store).rename(place)

    def _level_shape(self, factor: np.ndarray) -> np.ndarray:
        return -(-np.array(self.series.view.shape) // factor)

    def _chunk_shape(self, factor: np.ndarray) -> tuple[int, ...]:
        """Chunks shrink with the level, so that no two blocks ever share one."""
        depth, height = -(-np.array([_CHUNK_DEPTH, self.series.block[1]]) // factor[:2])
        return tuple(np.minimum([depth, height, _CHUNK_WIDTH], self._level_shape(factor)).tolist())

    def _create_level(self, group: zarr.Group, name: str, factor: np.ndarray, part: str) -> None:
        series = self.series
        group.create_array(
            name,
            shape=(series.frame_count, *self._level_shape(factor)[self._dropped :].tolist()),
            chunks=(1, *self._chunk_shape(factor)[self._dropped :]),
            dtype=np.dtype(series.label_type if part == "labels" else np.uint16),
            fill_value=0,
            compressors=BloscCodec(cname=_COMPRESSOR, clevel=_LEVEL, shuffle="shuffle"),
            dimension_names=("t", *series.axes),
        )

    def _attributes(self, part: str) -> dict[str, Any]:
        view = self.series.view
        size = np.array(view.voxel_size)

        def with_time(first: float, values: np.ndarray) -> list[float]:
            return [first, *values[self._dropped :].tolist()]

        datasets = [
            {
                "path": str(level),
                "coordinateTransformations": [
                    {"type": "scale", "scale": with_time(1.0, size * factor)},
                    {"type": "translation", "translation": with_time(0.0, size * (factor - 1) / 2)},
                ],
            }
            for level, factor in enumerate(self.factors)
        ]
        space = [{"name": axis, "type": "space", "unit": "micrometer"} for axis in self.series.axes]
        multiscale = {
            "name": self.label_name if part == "labels" else f"{self.series.name} {part}",
            "axes": [{"name": "t", "type": "time"}, *space],
            "datasets": datasets,
            "type": "nearest" if part == "labels" else "mean",
        }
        ome: dict[str, Any] = {"version": "0.5", "multiscales": [multiscale]}
        if part == "labels":
            ome["image-label"] = {"source": {"image": "../../"}}
            # Viewers show only the labels that are listed, if any are: so list all or none.
            if self.series.label_count <= _MOST_COLOURS:
                colours = hues(np.arange(1, max(self.series.label_count, 1) + 1)).tolist()
                ome["image-label"]["colors"] = [
                    {"label-value": label, "rgba": [*rgb, 255]}
                    for label, rgb in enumerate(colours, 1)
                ]
        return {"ome": ome, "embryosim": {"angle": view.angle, "affine": view.affine.tolist()}}


def _write_chunk(path: Path, voxels: np.ndarray, shape: tuple[int, ...]) -> None:
    if not voxels.max():
        return
    if voxels.shape != shape:
        voxels = np.pad(voxels, [(0, missing) for missing in np.subtract(shape, voxels.shape)])
    encoded = _blosc(
        np.ascontiguousarray(voxels), _LEVEL, compressor=_COMPRESSOR, shuffle=1, numthreads=1
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    with path.open("r+b") as file:  # a second writer of the same bytes must not empty it
        file.write(encoded)
        file.truncate()

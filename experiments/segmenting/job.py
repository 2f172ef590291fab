"""Segment image files into a folder of label images, measurements and overlays."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import tifffile

from embryosim.agents.support.atomic import atomic
from embryosim.agents.support.images.reading import Image, image_files, read_image
from embryosim.agents.support.progress import Progress
from embryosim.renderers.plots.overlays import save_overlay
from embryosim.segmentation.segmenting import segment_and_measure
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.volume import checked_spacing

OVERLAYS = "overlays"
_PLANES_AT_ONCE = 4
_SURELY_UNDER_4_GB = 2**33
"""Voxels of labels, once compressed."""


@dataclass(frozen=True)
class SegmentationJob:
    """What to do with each image."""

    output: Path
    settings: SegmentationSettings
    voxel_size: tuple[float, ...] | None = None
    channel: int | None = None
    seed: int = 0
    overlays: bool = False

    def run(
        self,
        images: Path,
        *,
        overwrite: bool = False,
        progress: Progress = lambda done, total: None,
        note: Callable[[str], None] = lambda text: None,
    ) -> tuple[list[int], list[str]]:
        """Return the number of nuclei in each file that worked, and why each other one failed.

        Results that this same job left earlier are kept.
        """
        paths = self._inputs(images, overwrite=overwrite)
        self.output.mkdir(parents=True, exist_ok=True)
        nuclei, failures, notes = [], [], set[str]()
        for index, path in enumerate(paths):

            def report(share: float, index: int = index) -> None:
                progress(round(1000 * (index + share)), 1000 * len(paths))

            try:
                if overwrite or not self._is_done(path):
                    image = read_image(path, channel=self.channel)
                    for text in sorted(set(self._notes(image)) - notes):
                        notes.add(text)
                        note(f"{path.name}: {text}")
                    self._segment(path, image, report)
                nuclei.append(len(pd.read_csv(self._result(path, ".csv"), usecols=["label"])))
            except (ValueError, OSError, MemoryError) as error:
                failures.append(str(error) if str(path) in str(error) else f"{path}: {error}")
            report(1)
        return nuclei, failures

    def _inputs(self, images: Path, *, overwrite: bool) -> list[Path]:
        images.stat()
        if self.voxel_size:
            checked_spacing(self.voxel_size, min(max(len(self.voxel_size), 2), 3))
        paths = image_files(images) if images.is_dir() else [images]
        if not paths:
            raise ValueError(f"{images} holds no TIFF, PNG or OME-Zarr image")
        stem, count = Counter(path.stem.casefold() for path in paths).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} images in {images} would all be written to {stem}.tif")
        for path in paths:
            labels, table = self._result(path, ".tif"), self._result(path, ".csv")
            drawn_over = self.overlays and self._overlay(path, 0, 1).resolve() == path.resolve()
            if drawn_over or (labels.exists() and labels.samefile(path)):
                raise ValueError(f"the result would replace {path}; choose another folder")
            taken = [result for result in (labels, table) if result.exists()]
            if taken and not overwrite and not self._is_own(path):
                raise ValueError(
                    f"{taken[0]} is not from this image and these settings; "
                    "pass --overwrite to replace it"
                )
        return paths

    def _result(self, path: Path, suffix: str) -> Path:
        return self.output / (path.stem + suffix)

    def _overlay(self, path: Path, t: int, frames: int) -> Path:
        time = f"_t{t:0{max(3, len(str(frames - 1)))}}" if frames > 1 else ""
        return self.output / OVERLAYS / f"{path.stem}{time}.png"

    def _signature(self, path: Path) -> str:
        """Return the mark, kept in a label image, of the input and options that made it."""
        stat = path.stat()
        job = (
            stat.st_size,
            stat.st_mtime_ns,
            self.settings,
            self.voxel_size,
            self.channel,
            self.seed,
        )
        return f"embryosim segment {hashlib.sha256(repr(job).encode()).hexdigest()[:16]}"

    def _is_own(self, path: Path) -> bool:
        try:
            with tifffile.TiffFile(self._result(path, ".tif")) as labels:
                return labels.pages.first.software == self._signature(path)
        except (ValueError, OSError, IndexError):
            return False

    def _is_done(self, path: Path) -> bool:
        drawn = any(self._overlay(path, 0, frames).exists() for frames in (1, 2))
        is_whole = self._result(path, ".csv").exists() and (drawn or not self.overlays)
        return is_whole and self._is_own(path)

    def _notes(self, image: Image) -> Iterator[str]:
        yield from image.notes
        if image.frames[0].ndim == 3 and not (self.voxel_size or image.spacing):
            yield "No voxel size is stated, so voxels count as cubes of 1 µm; see --voxel-size."

    def _segment(self, path: Path, image: Image, report: Callable[[float], None]) -> None:
        count, ndim = len(image.frames), image.frames[0].ndim
        spacing = self.voxel_size[-ndim:] if self.voxel_size else image.spacing
        frames, tables = [], []
        with TemporaryDirectory(prefix=".", dir=self.output) as scratch:
            for t, frame in enumerate(image.frames):
                on_disk = partial(_scratch_array, Path(scratch, str(t)))
                labels, table = segment_and_measure(
                    frame,
                    spacing=spacing,
                    random_seed=self.seed,
                    allocate=on_disk,
                    progress=lambda done, total, t=t: report((t + done / total) / count),  # type: ignore[misc]
                    **self.settings.model_dump(),
                )
                if self.overlays:
                    plane = ... if ndim == 2 else _fullest_plane(table, spacing, len(frame))
                    save_overlay(self._overlay(path, t, count), frame[plane], labels[plane])
                if count > 1:
                    table.insert(1, "t", t)
                    if isinstance(labels, np.ndarray):
                        labels, in_memory = on_disk(labels.shape, dtype=labels.dtype), labels
                        labels[...] = in_memory
                frames.append(labels)
                tables.append(table)
            sides = None if spacing is None else checked_spacing(spacing, ndim).tolist()
            self._result(path, ".csv").unlink(missing_ok=True)
            _write_labels(self._result(path, ".tif"), frames, sides, self._signature(path))
        with atomic(self._result(path, ".csv")) as staged:
            pd.concat(tables).to_csv(staged, index=False, float_format="%.7g")


def _scratch_array(path: Path, shape: tuple[int, ...], *, dtype: Any) -> Any:
    import zarr

    chunks = (_PLANES_AT_ONCE, 512, 512)[-len(shape) :]
    return zarr.create_array(path, shape=shape, dtype=dtype, chunks=chunks)


def _fullest_plane(table: pd.DataFrame, spacing: Sequence[float] | None, depth: int) -> int:
    """Return the plane that cuts the most nuclei near their centres."""
    heights = np.arange(depth) * (spacing[0] if spacing else 1)
    centers, reach = table["z"].to_numpy(), table["radius"].to_numpy()
    cut = [np.maximum(1 - ((z - centers) / reach) ** 2, 0).sum() for z in heights]
    return int(np.argmax(cut))


def _write_labels(
    path: Path, frames: Sequence[Any], sides: list[float] | None, signature: str
) -> None:
    """Write an ImageJ TIFF or, for more labels or bytes than that holds, an OME-TIFF."""
    dtype = np.result_type(*{frame.dtype for frame in frames})
    ndim, is_series = frames[0].ndim, len(frames) > 1
    shape = (len(frames),) * is_series + tuple(frames[0].shape)
    is_plain = dtype == np.uint16 and np.prod(shape, dtype=float) < _SURELY_UNDER_4_GB

    def planes() -> Iterator[np.ndarray]:
        for frame in frames:
            if ndim == 2:
                yield frame[...].astype(dtype)
            for z in range(0, frame.shape[0] * (ndim == 3), _PLANES_AT_ONCE):
                yield from frame[z : z + _PLANES_AT_ONCE].astype(dtype)

    metadata: dict[str, Any] = {"axes": "T" * is_series + "ZYX"[-ndim:]}
    if sides and is_plain:
        metadata |= {"spacing": sides[0], "unit": "um"}
    elif sides:
        metadata |= {f"PhysicalSize{axis}": side for axis, side in zip("ZYX", sides, strict=True)}
    with atomic(path) as staged:
        tifffile.imwrite(
            staged,
            planes(),
            shape=shape,
            dtype=dtype,
            imagej=is_plain,
            ome=not is_plain,
            bigtiff=not is_plain,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            resolution=(1 / sides[2], 1 / sides[1]) if sides and is_plain else None,
            metadata=metadata,
            software=signature,
        )

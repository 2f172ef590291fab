"""Segment image files into a folder of label images, measurements and overlays."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embryosim.agents.support.images.listing import StoredImage, find_images
from embryosim.agents.support.images.reading import Image, read_image
from embryosim.agents.support.output.fingerprints import fingerprint
from embryosim.agents.support.output.folder import OutputFolder
from embryosim.agents.support.progress import Progress
from embryosim.experiments.generation.workers import Workers
from embryosim.experiments.segmenting.label_files import (
    is_written_by_segment,
    scratch_array,
    write_labels,
)
from embryosim.experiments.segmenting.spreading import finished_groups
from embryosim.renderers.plots.overlays import save_overlay
from embryosim.segmentation.learned.network import read_network
from embryosim.segmentation.metrics.measurements import label_type
from embryosim.segmentation.segmenting import segment_and_measure
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.volume import checked_spacing

OVERLAYS = "overlays"
_FAILURES = (ValueError, OSError, MemoryError)
"""Of one image, after which the others are still done."""
Segmented = tuple[Any, pd.DataFrame]
"""A frame's labels, in memory or on disk, and its nuclei."""


class Outcome(NamedTuple):
    """The number of nuclei in each image that worked, and why each other one failed."""

    nuclei: list[int]
    failures: list[str]


@dataclass(frozen=True)
class SegmentationJob:
    """What to do with each image."""

    settings: SegmentationSettings
    voxel_size: tuple[float, ...] | None = None
    channel: int | None = None
    axes: str | None = None
    seed: int = 0
    overlays: bool = False

    def run(
        self,
        images: Path,
        output: Path,
        *,
        overwrite: bool = False,
        workers: Workers | None = None,
        progress: Progress = lambda done, total: None,
        note: Callable[[str], None] = lambda text: None,
    ) -> Outcome:
        """Segment a file, or a folder of them. What this same job has finished earlier is kept."""
        found, outcome, notes = find_images(images), Outcome([], []), set[str]()
        if self.settings.model:
            read_network(self.settings.model)
        folder = OutputFolder(
            output, "segmentation", overwrite=overwrite, shared=True, recognise=_unrecorded
        )

        def report(images_done: int, fraction: float) -> None:
            progress(round(1000 * (images_done + fraction)), 1000 * len(found))

        with folder.claimed(), folder.scratch() as scratch, ExitStack() as stack:
            marks = [self._checked_mark(stored, folder) for stored in found]
            missing = [
                overwrite or not self._is_done(stored.name, mark, folder)
                for stored, mark in zip(found, marks, strict=True)
            ]
            places = [scratch / str(index) for index in range(len(found))]
            elsewhere: Iterator[list[Future[Segmented]]] = repeat([])
            if workers and (workers.processes or workers.scheduler) and any(missing):
                pool = stack.enter_context(workers.running(self._for_any_folder()))
                calls = map(self._calls, found, missing, places)
                elsewhere = finished_groups(pool, "segment_stored", calls, report)
            for index, (stored, futures) in enumerate(zip(found, elsewhere, strict=False)):
                try:
                    if missing[index]:
                        image = self._read(stored)
                        for text in sorted(set(_notes(image)) - notes):
                            notes.add(text)
                            note(f"{stored}: {text}")
                        frames = [future.result() for future in futures] or self._segment_all(
                            image, places[index], partial(report, index)
                        )
                        with folder.staged(stored.name, marks[index]) as place:
                            self._write(image, frames, places[index], place / stored.name)
                        if blank := [t for t, (_, table) in enumerate(frames) if table.empty]:
                            note(f"{stored}: {_blank_note(blank, len(frames))}")
                    table = pd.read_csv(folder.path / f"{stored.name}.csv", usecols=["label"])
                    outcome.nuclei.append(len(table))
                except _FAILURES as error:
                    is_named = str(stored.path) in str(error)
                    outcome.failures.append(str(error) if is_named else f"{stored}: {error}")
                shutil.rmtree(places[index], ignore_errors=True)
                report(index, 1)
        return outcome

    def segment_stored(self, stored: StoredImage, t: int, scratch: Path) -> Segmented:
        """Do a worker's task. The labels stay in `scratch`."""
        return self._segment(
            self._read_once(stored), t, scratch, lambda done, total: None, in_memory=False
        )

    def _calls(self, stored: StoredImage, is_missing: bool, scratch: Path) -> list[tuple[Any, ...]]:
        """Return the arguments of an image's tasks. One that does not open has none."""
        stored = replace(
            stored, path=stored.path.absolute(), parts=tuple(map(Path.absolute, stored.parts))
        )
        with suppress(*_FAILURES):
            if is_missing:
                return [(stored, t, scratch) for t in range(len(self._read(stored).frames))]
        return []

    def _for_any_folder(self) -> "SegmentationJob":
        """Return the job without a relative path, as a worker may run in another folder."""
        paths = {name: value.absolute() for name, value in self.settings if isinstance(value, Path)}
        return replace(self, settings=self.settings.model_copy(update=paths))

    def _read(self, stored: StoredImage) -> Image:
        return read_image(stored, channel=self.channel, axes=self.axes, voxel_size=self.voxel_size)

    @cached_property
    def _read_once(self) -> Callable[[StoredImage], Image]:
        """A worker's next task is mostly another frame of the same image."""
        return lru_cache(1)(self._read)

    def _checked_mark(self, image: StoredImage, folder: OutputFolder) -> str:
        """Return the fingerprint of an image's result, and refuse if writing it would do harm."""
        paths = [f"{image.name}.tif", f"{image.name}.csv"]
        paths += [f"{OVERLAYS}/{image.name}.png"] * self.overlays
        sources = [part for part in image.parts or (image.path,) if part.exists()]
        for path in filter(Path.exists, map(folder.path.joinpath, paths)):
            if any(map(path.samefile, sources)):
                raise ValueError(f"the result would replace {image}; choose another folder")
        options = vars(replace(self, overlays=False))
        try:
            mark = fingerprint(sources, image.series, options)
        except OSError:  # reading the image reports the cause, and the others are still done
            return ""
        folder.check(image.name, mark, paths, inputs=sources)
        return mark

    def _is_done(self, name: str, mark: str, folder: OutputFolder) -> bool:
        is_drawn = any(path.suffix == ".png" for path in folder.files(name))
        return folder.is_done(name, mark) and (is_drawn or not self.overlays)

    def _segment_all(
        self, image: Image, scratch: Path, report: Callable[[float], None]
    ) -> list[Segmented]:
        count, frames = len(image.frames), []
        for t in range(count):

            def progress(done: int, total: int, t: int = t) -> None:
                report((t + done / total) / count)

            frames.append(self._segment(image, t, scratch, progress, in_memory=count == 1))
        return frames

    def _segment(
        self, image: Image, t: int, scratch: Path, progress: Progress, *, in_memory: bool
    ) -> Segmented:
        """Segment a frame, and draw its overlay. Labels may stay `in_memory` if they fit there."""
        frame, on_disk = image.frames[t], partial(scratch_array, scratch / str(t))
        labels, table = segment_and_measure(
            frame,
            spacing=image.spacing,
            random_seed=self.seed,
            allocate=on_disk,
            progress=progress,
            **self.settings.model_dump(),
        )
        if self.overlays:
            plane = ... if frame.ndim == 2 else _fullest_plane(table, image.spacing, len(frame))
            save_overlay(scratch / f"{t}.png", frame[plane], labels[plane])
        if isinstance(labels, np.ndarray) and not in_memory:
            labels, whole = on_disk(labels.shape, dtype=labels.dtype), labels
            labels[...] = whole
        return labels, table

    def _write(self, image: Image, frames: list[Segmented], scratch: Path, stem: Path) -> None:
        """Write the results that begin with `stem`."""
        count, tables = len(frames), [table for _, table in frames]
        for t, table in enumerate(tables):
            if count > 1:
                table.insert(1, "t", t)
            if self.overlays:
                time = f"_t{t:0{max(3, len(str(count - 1)))}}" if count > 1 else ""
                (stem.parent / OVERLAYS).mkdir(exist_ok=True)
                (scratch / f"{t}.png").replace(stem.parent / OVERLAYS / f"{stem.name}{time}.png")
        labels, spacing = [labels for labels, _ in frames], image.spacing
        sides = None if spacing is None else checked_spacing(spacing, labels[0].ndim).tolist()
        write_labels(Path(f"{stem}.tif"), labels, label_type(max(map(len, tables))), sides)
        pd.concat(tables).to_csv(f"{stem}.csv", index=False, float_format="%.7g")


def _unrecorded(folder: Path) -> dict[str, list[Path]]:
    """Return the files of each result that version 0.1.0 left, which kept no record."""
    results = {
        labels.stem: [labels, labels.with_suffix(".csv")]
        for labels in filter(is_written_by_segment, folder.glob("*.tif"))
    }
    for overlay in folder.glob(f"{OVERLAYS}/*.png"):
        name = overlay.stem if overlay.stem in results else re.sub(r"_t\d+$", "", overlay.stem)
        results.get(name, []).append(overlay)
    return {name: [path.relative_to(folder) for path in paths] for name, paths in results.items()}


def _notes(image: Image) -> Iterator[str]:
    yield from image.notes
    if image.frames[0].ndim == 3 and not image.spacing:
        yield "No voxel size is stated, so voxels count as cubes of 1 µm; see --voxel-size."


def _blank_note(blank: list[int], frames: int) -> str:
    if len(blank) == frames:
        return "No nucleus was found."
    listed = ", ".join(map(str, blank[:10])) + ", ..." * (len(blank) > 10)
    return f"No nucleus was found in {len(blank)} of {frames} frames (t = {listed})."


def _fullest_plane(table: pd.DataFrame, spacing: Sequence[float] | None, depth: int) -> int:
    """Return the plane that cuts the most nuclei near their centres."""
    heights = np.arange(depth) * (spacing[0] if spacing else 1)
    centers, reach = table["z"].to_numpy(), table["radius"].to_numpy()
    cut = [np.maximum(1 - ((z - centers) / reach) ** 2, 0).sum() for z in heights]
    return int(np.argmax(cut))

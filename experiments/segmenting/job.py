"""Segment image files into a folder of label images, measurements and overlays."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from embryosim.agents.support.images.listing import StoredImage, find_images
from embryosim.agents.support.images.reading import Image, read_image
from embryosim.agents.support.output.fingerprints import fingerprint
from embryosim.agents.support.output.folder import OutputFolder
from embryosim.agents.support.progress import Progress
from embryosim.experiments.segmenting.label_files import (
    is_written_by_segment,
    scratch_array,
    write_labels,
)
from embryosim.renderers.plots.overlays import save_overlay
from embryosim.segmentation.metrics.measurements import label_type
from embryosim.segmentation.segmenting import segment_and_measure
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.volume import checked_spacing

OVERLAYS = "overlays"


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
        progress: Progress = lambda done, total: None,
        note: Callable[[str], None] = lambda text: None,
    ) -> Outcome:
        """Segment a file, or a folder of them. What this same job has finished earlier is kept."""
        found, outcome, notes = find_images(images), Outcome([], []), set[str]()
        folder = OutputFolder(
            output, "segmentation", overwrite=overwrite, shared=True, recognise=_unrecorded
        )
        with folder.claimed():
            marks = [self._checked_mark(stored, folder) for stored in found]
            for index, (stored, mark) in enumerate(zip(found, marks, strict=True)):

                def report(fraction: float, index: int = index) -> None:
                    progress(round(1000 * (index + fraction)), 1000 * len(found))

                try:
                    if overwrite or not self._is_done(stored.name, mark, folder):
                        image = read_image(
                            stored, channel=self.channel, axes=self.axes, voxel_size=self.voxel_size
                        )
                        for text in sorted(set(_notes(image)) - notes):
                            notes.add(text)
                            note(f"{stored}: {text}")
                        with folder.staged(stored.name, mark) as place, folder.scratch() as scratch:
                            blank = self._segment(image, place / stored.name, scratch, report)
                        if blank:
                            note(f"{stored}: {_blank_note(blank, len(image.frames))}")
                    table = pd.read_csv(folder.path / f"{stored.name}.csv", usecols=["label"])
                    outcome.nuclei.append(len(table))
                except (ValueError, OSError, MemoryError) as error:
                    is_named = str(stored.path) in str(error)
                    outcome.failures.append(str(error) if is_named else f"{stored}: {error}")
                report(1)
        return outcome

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

    def _segment(
        self, image: Image, stem: Path, scratch: Path, report: Callable[[float], None]
    ) -> list[int]:
        """Write the results that begin with `stem`, and return the frames without a nucleus."""
        count, ndim, spacing = len(image.frames), image.frames[0].ndim, image.spacing
        frames, tables = [], []
        for t, frame in enumerate(image.frames):
            on_disk = partial(scratch_array, scratch / str(t))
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
                time = f"_t{t:0{max(3, len(str(count - 1)))}}" if count > 1 else ""
                overlay = stem.parent / OVERLAYS / f"{stem.name}{time}.png"
                save_overlay(overlay, frame[plane], labels[plane])
            if count > 1:
                table.insert(1, "t", t)
                if isinstance(labels, np.ndarray):
                    labels, in_memory = on_disk(labels.shape, dtype=labels.dtype), labels
                    labels[...] = in_memory
            frames.append(labels)
            tables.append(table)
        sides = None if spacing is None else checked_spacing(spacing, ndim).tolist()
        write_labels(Path(f"{stem}.tif"), frames, label_type(max(map(len, tables))), sides)
        pd.concat(tables).to_csv(f"{stem}.csv", index=False, float_format="%.7g")
        return [t for t, table in enumerate(tables) if table.empty]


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

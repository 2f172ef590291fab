"""A bounded sample of the images, in a camera's counts, with the nuclei that each one holds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage.segmentation import relabel_sequential

from embryosim.agents.support.centroids import as_labels, label_centroids
from embryosim.agents.support.sampling import evenly
from embryosim.agents.table import POSITION
from embryosim.experiments.calibration.lineage import from_frame_zero, linked
from embryosim.experiments.calibration.recording import Recording
from embryosim.segmentation import segment

MOST_IMAGES, MOST_VOXELS, MOST_SEARCHED_VOXELS = 32, 70_000_000, 400_000_000
"""In the frames that are fitted, and in those that are searched for nuclei to link."""
_RESCALED_TOP = 4000
_BLANK_SIDE = 7
"""A square of so many pixels, all zero, was not recorded."""
_FEW_ZEROS = 0.2
"""Clipped noise with more zeros than this could join them up."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One image, or a part of it, with the axes z, y, x; a 2D image has one slice."""

    name: str
    t: int
    image: np.ndarray
    blank: np.ndarray
    """Where the image was set to zero."""
    centres: np.ndarray
    """(n, 3) in voxels."""
    rows: np.ndarray
    """(n,) their rows in the survey's table."""
    labels: np.ndarray | None
    """Numbered from 1."""


@dataclass(frozen=True, eq=False)
class Survey:
    recording: Recording
    samples: list[Sample]
    table: pd.DataFrame
    """`track_id`, `t`, `z`, `y`, `x` and `parent_track_id`, in µm from the first voxel."""
    ceiling: int
    """The count at which the camera saturates."""
    advice: str
    """What to check if the nuclei are not where they were said to be."""


def survey_of(
    recording: Recording, tracks: pd.DataFrame | None, progress: Callable[[float], None]
) -> Survey:
    """Read frames from end to end. Without `tracks`, find the nuclei and link those of a video.

    In 2D, where that is quick, they are found in any case, for their outlines.
    """
    times, size = recording.times, np.array(recording.voxel_size)
    if tracks is not None and not len(times := np.intersect1d(times, tracks["t"])):
        raise ValueError(
            f"The tracks have the frames {tracks['t'].min()} to {tracks['t'].max()}, and the "
            f"images none of them: theirs run from {recording.times[0]} to {recording.times[-1]}"
        )
    searched = times
    if tracks is None:
        searched = _spread(times, MOST_SEARCHED_VOXELS // recording.voxels)
    fitted = _spread(searched, min(MOST_VOXELS // recording.voxels, MOST_IMAGES))
    searched = searched if tracks is None and recording.is_video else fitted
    kept, found = {}, {}
    for done, t in enumerate(searched.tolist(), 1):
        name, image, labels = recording.read(t)
        if labels is None and ((flat := len(image) == 1) or tracks is None):
            labels = segment(image[0] if flat else image, spacing=size[int(flat) :])
        if labels is not None:
            labels = as_labels(relabel_sequential(as_labels(labels, name))[0], name)
        if labels is not None and tracks is None:
            found[t] = _detections(image, labels) * np.r_[size, 1, 1]
            found[t][:, :3] += recording.start * size
        if t in fitted:
            kept[t] = name, image, labels
        progress(done / len(searched))
    for t in _failures(found) if tracks is None and recording.is_video else ():
        recording.notes.append(f"Frame {t} is left out, as few of its nuclei were found.")
        del found[t]
        kept.pop(t, None)
    images = _as_counts([image for _, image, _ in kept.values()], recording.notes)
    table = linked(found, video=recording.is_video) if tracks is None else tracks
    table = from_frame_zero(table, recording.notes) if recording.is_video else table
    samples, blank = [], recording.is_video and _blank(np.max([i.max(axis=0) for i in images], 0))
    for (t, (name, _, labels)), image in zip(kept.items(), images, strict=True):
        rows = np.flatnonzero(table["t"] == t)
        centres = table[POSITION].to_numpy()[rows] / size - recording.start
        inside = within(centres, image.shape)
        if tracks is not None and labels is not None:
            labels = _without_merges(labels, centres[inside])
        zeros = np.broadcast_to(_blank(image) if blank is False else blank, image.shape)
        samples.append(Sample(name, t, image, zeros, centres[inside], rows[inside], labels))
    advice = ": check --coordinates, --voxel-size and the frames' numbers" * (tracks is not None)
    if not (samples := [sample for sample in samples if len(sample.rows)]):
        raise ValueError(f"No nucleus lies in the images{advice}")
    return Survey(recording, samples, table, _ceiling(images), advice)


def within(centres: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.all((centres > -0.5) & (centres < np.subtract(shape, 0.5)), axis=1)


def _detections(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each label's centre and size in voxels, and how much brighter it is than the rest."""
    objects, inside = label_centroids(labels), labels > 0
    means = np.bincount(labels[inside], image[inside])[objects["label"]] / objects["voxels"]
    contrasts = np.abs(means - np.median(image.ravel()[::17])) + 1e-9
    return np.c_[objects[[*POSITION, "voxels"]], contrasts]


def _without_merges(labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Drop the labels that hold several of the `centres`."""
    held = np.bincount(labels[*centres.round().astype(int).T], minlength=int(labels.max()) + 1)
    return labels * (held < 2)[labels]


def _spread(times: np.ndarray, wanted: int) -> np.ndarray:
    """Return those of the rising `times` that lie nearest to even steps, and at least three."""
    if len(times) <= max(wanted, 3):
        return times
    steps = times[0] + evenly(np.ptp(times) + 1, max(wanted, 3))
    return np.unique(times[np.interp(steps, times, np.arange(len(times))).round().astype(int)])


def _failures(found: dict[int, np.ndarray]) -> list[int]:
    """Return the frames with under half as many nuclei as each of the frames on either side."""
    times, counts = np.array(list(found)), np.array([len(each) for each in found.values()])
    return times[1:-1][2 * counts[1:-1] < np.minimum(counts[:-2], counts[2:])].tolist()


def _blank(image: np.ndarray) -> np.ndarray:
    """Return the squares of zeros, and the zeros that touch them unless noise could be those."""
    square, zeros = (1, _BLANK_SIDE, _BLANK_SIDE)[-image.ndim :], image == 0
    blank = ndimage.maximum_filter(ndimage.minimum_filter(zeros, square), square)
    if blank.any() and (zeros & ~blank).sum() < _FEW_ZEROS * (~blank).sum():
        blank = ndimage.binary_propagation(blank, np.ones(np.minimum(square, 3)), zeros)
    return blank


def _ceiling(images: list[np.ndarray]) -> int:
    """Return the count at which the values pile up, or else the highest that their type holds."""
    top = max(int(image.max()) for image in images)
    piled, below = (sum(np.count_nonzero(i == at) for i in images) for at in (top, top - 1))
    return top if piled >= 5 + 3 * below else int(np.iinfo(images[0].dtype).max)


def _as_counts(images: list[Any], notes: list[str]) -> list[np.ndarray]:
    """Bring values that no 16-bit camera gives onto such a camera's range."""
    low, high = float(min(map(np.min, images))), float(max(map(np.max, images)))
    if not math.isfinite(high - low):
        raise ValueError("The images hold values that are not finite")
    if low == high:
        raise ValueError(f"The images are blank: every value is {low:g}")
    if {image.dtype for image in images} in ({np.dtype("u1")}, {np.dtype("u2")}):
        return images
    whole = all(image.dtype.kind != "f" or not (image % 1).any() for image in images)
    shift, scale = min(low, 0.0), 1.0
    if high - shift > 65_535 or (high - low < 255 and not whole):
        shift, scale = low, _RESCALED_TOP / (high - low)
    if (shift, scale) != (0, 1):
        notes.append(f"Values were brought to 16 bits as (value − {shift:.4g}) × {scale:.4g}.")
    return [np.rint((image - np.float64(shift)) * scale).astype(np.uint16) for image in images]

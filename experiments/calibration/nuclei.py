"""The nuclei of the samples: where they lie, how large they are, and a box around each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import ndimage

from embryosim.agents.table import POSITION

_FEWEST_VOXELS = 5
_SMALL = 0.75
_MARGIN = 0.7
"""Of a box around its nucleus, in typical radii."""
_MOST_CROPS, _MOST_CROPPED_VOXELS = 6000, 50_000_000


@dataclass(frozen=True, eq=False)
class Crop:
    """A box around one nucleus."""

    row: int
    """In the table of `measure_nuclei`."""
    counts: np.ndarray
    labels: np.ndarray
    label: int
    start: tuple[int, ...]
    """Its first voxel in the sample."""

    @cached_property
    def mask(self) -> np.ndarray:
        return self.labels == self.label


def spread_evenly(total: int, wanted: int) -> list[int]:
    """Return the middles of at most `wanted` equal parts of `range(total)`."""
    count = min(total, wanted)
    return [(2 * i + 1) * total // (2 * count) for i in range(count)]


def numbered(labels: np.ndarray) -> np.ndarray:
    """Number the nuclei from 1. A mask with a single value is taken apart into its pieces."""
    inside = labels > 0
    numbers, values = pd.factorize(labels[inside].astype(np.int64))
    if len(values) == 1:
        return ndimage.label(inside)[0]
    result = np.zeros(labels.shape, np.min_scalar_type(len(values)))
    result[inside] = numbers + 1
    return result


def measure_nuclei(labels: list[np.ndarray], voxel_size: tuple[float, ...]) -> pd.DataFrame:
    """Return each nucleus's `sample`, `label`, position in voxels, `box`, `radius` in µm, and
    whether it lies `whole` in its image."""
    tables = []
    for number, volume in enumerate(labels):
        where = np.unravel_index(np.flatnonzero(volume), volume.shape)
        owners = volume[where]
        voxels = np.bincount(owners)[1:]
        table = pd.DataFrame({"sample": number, "label": np.arange(len(voxels)) + 1})
        for axis, places in zip(POSITION, where, strict=True):
            table[axis] = np.bincount(owners, places)[1:] / voxels
        if len(volume) == 1:
            table["radius"] = np.sqrt(voxels * np.prod(voxel_size[1:]) / np.pi)
        else:
            table["radius"] = np.cbrt(voxels * np.prod(voxel_size) * 3 / (4 * np.pi))
        table["box"] = boxes = ndimage.find_objects(volume)
        table["whole"] = np.array([_is_inside(box, volume.shape) for box in boxes], bool)
        tables.append(table[voxels >= _FEWEST_VOXELS])
    if not (tables := [table for table in tables if len(table)]):
        raise ValueError(f"No nucleus of {_FEWEST_VOXELS} voxels or more was found in the images")
    return pd.concat(tables, ignore_index=True)


def _is_inside(box: tuple[slice, ...], shape: tuple[int, ...]) -> bool:
    sides = zip(box, shape, strict=True)
    return all(side == 1 or (span.start > 0 and span.stop < side) for span, side in sides)


def trusted(nuclei: pd.DataFrame) -> pd.DataFrame:
    """Return the whole nuclei, or all where the images cut nearly every one, without those that
    are small for their image: fragments, and nuclei in mitosis, which a simulation adds itself."""
    nuclei = nuclei[nuclei["whole"]] if nuclei["whole"].mean() >= 0.1 else nuclei
    large = nuclei.groupby("sample")["radius"].transform("quantile", 0.75)
    return nuclei[nuclei["radius"] >= _SMALL * large]


def crop_nuclei(
    images: Sequence[np.ndarray],
    labels: list[np.ndarray],
    nuclei: pd.DataFrame,
    voxel_size: tuple[float, ...],
) -> list[Crop]:
    """Return boxes around as many of `nuclei` as can be fitted quickly."""
    margins = np.ceil(_MARGIN * nuclei["radius"].median() / np.array(voxel_size)).astype(int) + 2
    crops = []
    for row in spread_evenly(len(nuclei), _MOST_CROPS):
        number, label, box = (nuclei[name].iat[row] for name in ("sample", "label", "box"))
        wider = tuple(
            slice(max(span.start - margin, 0), span.stop + margin)
            for span, margin in zip(box, margins, strict=True)
        )
        counts, start = images[number][wider], tuple(span.start for span in wider)
        crops.append(Crop(nuclei.index[row], counts, labels[number][wider], label, start))
    return within_budget(crops, _MOST_CROPPED_VOXELS)


def within_budget(crops: list[Crop], voxels: int, *, most: int = _MOST_CROPS) -> list[Crop]:
    """Thin `crops` evenly to about `voxels` in all."""
    affordable = int(voxels / np.mean([crop.counts.size for crop in crops]))
    return [crops[i] for i in spread_evenly(len(crops), min(max(affordable, 3), most))]

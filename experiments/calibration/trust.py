"""How far a twin can be trusted: do detectors fare on it as on real frames that it did not see?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage, stats
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu

from embryosim.agents.support.centroids import label_centroids
from embryosim.agents.support.filters import gaussian, peaks
from embryosim.agents.support.partners import partners
from embryosim.agents.table import POSITION
from embryosim.experiments.calibration.starts import rings

_SCALES = (0.25, 0.45, 0.7)
"""Of the detectors' smoothing, in radii."""
_STRIPS = 6
_LEVELS = (0.7, 1.0, 1.4)
"""Of their thresholds, over Otsu's."""


class ImageWithTruth(NamedTuple):
    """A z, y, x image and its true (n, 3) centres, in voxels."""

    image: np.ndarray
    centres: np.ndarray


class Comparison(NamedTuple):
    """A real frame and its twin, on one grid."""

    name: str
    real: ImageWithTruth
    twin: ImageWithTruth
    voxel_size: tuple[float, ...]
    """z, y, x in µm."""
    radius: float
    """Of a typical real nucleus, in µm."""
    held_out: bool
    """Whether this twin was made without the real frame."""


@dataclass(frozen=True, eq=False)
class Trust:
    gap: float
    """The mean difference in F1 between real and twin, over detectors and frames. Best: 0."""
    tau: float
    """Kendall's tau between the detectors' mean F1 on each. Best: 1. NaN if all tie."""
    regret: float
    """The real F1 that is lost by choosing the detector that wins on the twin. Best: 0."""
    tell_apart: float
    """How often a classifier tells a twin's nucleus from a real one. Best: 0.5."""
    scores: pd.DataFrame
    """Each detector's mean F1, in the columns `real` and `twin`."""


def measure_trust(comparisons: Sequence[Comparison]) -> Trust | None:
    """Return the figures of the comparisons that were held out, if there are any."""
    rows, features = [], []
    for each in filter(lambda each: each.held_out, comparisons):
        size = np.array(each.voxel_size) / each.radius
        for side, (image, centres) in (("real", each.real), ("twin", each.twin)):
            volume = image.astype(np.float32)
            for name, found in _detections(volume, 1 / size):
                rows.append((name, each.name, side, _f1(centres, found, size, image.shape)))
            described = pd.DataFrame(_describe(volume, centres, 1 / size))
            strips = centres[:, 2] * _STRIPS // image.shape[2]
            features.append(described.assign(twin=side == "twin", fold=strips % 2 == 1))
    if not rows:
        return None
    f1s = pd.DataFrame(rows, columns=["detector", "frame", "side", "f1"])
    f1s = f1s.pivot_table("f1", ["detector", "frame"], "side")
    means = f1s.groupby("detector").mean().rename_axis(columns=None)
    return Trust(
        gap=float((f1s["real"] - f1s["twin"]).abs().mean()),
        tau=float(stats.kendalltau(means["real"], means["twin"]).statistic),
        regret=float(means["real"].max() - means["real"][means["twin"].idxmax()]),
        tell_apart=_tell_apart(pd.concat(features, ignore_index=True)),
        scores=means,
    )


def _detections(image: np.ndarray, radius: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the names and centres of 15 simple detectors; `radius` is in voxels on each axis."""

    def maxima(values: np.ndarray, floor: float) -> np.ndarray:
        found = peaks(values, float(floor))
        found = found[np.argsort(-values.flat[found], kind="stable")]
        places = np.column_stack(np.unravel_index(found, image.shape))
        _, near = KDTree(places / radius).query(places / radius, 8, distance_upper_bound=0.6)
        return places[near.min(axis=1) == np.arange(len(places))]

    smooth = {scale: gaussian(image, scale * radius) for scale in _SCALES}
    for scale, values in smooth.items():
        blobs = values - gaussian(values, 1.3 * scale * radius)
        top = np.quantile(blobs.ravel()[::7], 0.999)
        yield f"bright spots, σ {scale}", maxima(values, threshold_otsu(values.ravel()[::7]))
        yield f"all blobs, σ {scale}", maxima(blobs, 0.1 * top)
        yield f"clear blobs, σ {scale}", maxima(blobs, 0.35 * top)
    fine = smooth[_SCALES[0]] - smooth[_SCALES[0]].min()
    for level in _LEVELS:
        mask = fine > level * threshold_otsu(fine.ravel()[::7])
        pieces = label_centroids(ndimage.label(mask)[0])
        large = pieces["voxels"] > 0.3 * radius[int(len(image) == 1) :].prod()
        yield f"pieces above {level} × Otsu", pieces.loc[large, POSITION].to_numpy()
        cores = gaussian(mask * (1 + fine / (20 * fine.max())), radius / 1.5)  # without plateaus
        yield f"cores above {level} × Otsu", maxima(cores, 0.3)


def _f1(truth: np.ndarray, found: np.ndarray, size: np.ndarray, shape: tuple[int, ...]) -> float:
    """Match one to one within a radius. What lies at the border and has no match does not count."""
    chosen = partners(truth * size, found * size, 1)
    lone = np.vstack([truth[chosen < 0], np.delete(found, chosen[chosen >= 0], axis=0)])
    errors = ((np.minimum(lone, shape - lone) * size)[:, 1:] > 2).all(axis=1).sum()
    hits = 2 * (chosen >= 0).sum()
    return hits / max(hits + errors, 1)


def _describe(image: np.ndarray, centres: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Return each nucleus's quartiles and roughness, on three rings in its slice."""
    radii = np.outer([0.4, 0.9, 1.5], radius)
    here, beside = (rings(image, centres + np.array([0, 0, x]), radii) for x in (0, 1))
    return np.hstack([*np.quantile(here, [0.25, 0.5, 0.75], axis=2), np.std(here - beside, axis=2)])


def _tell_apart(nuclei: pd.DataFrame) -> float:
    """Return the balanced accuracy of a forest. It learns on every other strip of the images and
    is tested on the rest, so that it cannot know a nucleus from another frame."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    is_twin, folds = (nuclei.pop(name).to_numpy() for name in ("twin", "fold"))
    if np.bincount(is_twin + 2 * folds, minlength=4).min() < 5:
        return np.nan
    forest = RandomForestClassifier(50, min_samples_leaf=3, class_weight="balanced", random_state=0)
    right = cross_val_predict(forest, nuclei, is_twin, cv=PredefinedSplit(folds)) == is_twin
    return float((right[is_twin].mean() + right[~is_twin].mean()) / 2)

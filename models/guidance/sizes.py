"""How the spacing and the radius of the real nuclei change, as curves in µm over the frames."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from embryosim.agents.support.sampling import evenly
from embryosim.models.guidance.reference import ReferenceTracks
from embryosim.models.guidance.spacing import median_spacing
from embryosim.models.settings import EmbryoSettings
from embryosim.models.tracks.tracks import Tracks

LONE_PACKING, MAX_PACKING = 0.36, 0.65  # radius over spacing
LONE_RADIUS = 5.0  # µm, where no frame holds two nuclei and the source gives no radius
ROOMY_FRACTION = 1.5  # above this, nuclei of the real size would no longer fit
MAX_SWELLING = 1.5  # nuclei do not grow to fill the room that others leave
SAMPLED_FRAMES = 96


def given_radius(tracks: Tracks, reference: ReferenceTracks) -> np.ndarray | None:
    """Return the median of the radii that the tracks give, if they give any."""
    if "radius" not in tracks.attributes:
        return None
    radii = tracks.attributes["radius"].to_numpy(float)

    def median(index: int) -> float:
        rows = reference.rows(index)
        given = radii[rows[rows < len(radii)]]
        return float(np.median(given[given > 0])) if (given > 0).any() else np.nan

    return _curve(reference, median)


def spacing(
    reference: ReferenceTracks, given: np.ndarray | None, settings: EmbryoSettings
) -> np.ndarray:
    """Return the distance between neighbours; for a lone nucleus, from its `given` radius."""
    if settings.spacing is not None:
        return np.full(len(reference.times), settings.spacing)
    measured = _curve(reference, lambda index: median_spacing(reference.positions(index)))
    if measured is not None:
        return measured
    return np.full(len(reference.times), (LONE_RADIUS if given is None else given) / LONE_PACKING)


def radius(
    reference: ReferenceTracks, given: np.ndarray | None, room: np.ndarray, settings: EmbryoSettings
) -> np.ndarray:
    """Return the mean radius: the `given` one or that of the stage, as far as there is `room`."""
    if settings.radius is not None:
        return np.full(len(reference.times), settings.radius)
    if settings.packing is None and given is not None:
        return np.minimum(given, MAX_PACKING * room)
    room = np.minimum(room, MAX_SWELLING * np.minimum.accumulate(room))
    packed = (settings.packing or _packing(reference)) * room
    return packed if given is None else np.minimum(packed, given)


def _packing(reference: ReferenceTracks) -> np.ndarray | float:
    """Return radius over spacing, which rises as cleavage divides the cytoplasm among more nuclei.

    The curve passes through a worm's values from 2 to 374 nuclei, and ends at packed tissue's.
    """
    counts = _curve(reference, lambda index: reference.counts[index])
    if counts is None or counts.max() < 1.01:
        return LONE_PACKING
    return 0.5 / (1 + (7.5 / np.maximum.accumulate(counts)) ** 0.55)


def _curve(reference: ReferenceTracks, measure: Callable[[int], float]) -> np.ndarray | None:
    """Return a smooth curve through a positive measure of some frames, unless it is always NaN."""
    sampled = evenly(len(reference.times), SAMPLED_FRAMES)
    values = np.array([measure(index) for index in sampled], float)
    if not (known := np.isfinite(values)).any():
        return None
    logs = median_filter(np.log(values[known]), 7, mode="nearest")
    logs = gaussian_filter1d(logs, 2.5, mode="nearest")
    return np.exp(np.interp(reference.times, reference.times[sampled[known]], logs))

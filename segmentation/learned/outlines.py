"""Turn chosen ellipsoids into labels that are free in shape.

A voxel belongs to the nearest rim, and stays if the network speaks for it.
"""

from collections.abc import Sequence
from typing import Final

import numpy as np

from embryosim.agents.support.filters import resampled
from embryosim.agents.support.kernels import fast, subroutine
from embryosim.agents.support.threads import in_slabs, in_threads
from embryosim.segmentation.geometry import bounded, inside_and_outside, length, times
from embryosim.segmentation.learned.answers import Answers
from embryosim.segmentation.profile import ImageProfile
from embryosim.segmentation.scheduler import Rows
from embryosim.segmentation.trails import DRAWN_HEIGHT, drawn_levels
from embryosim.segmentation.volume import Volume

REACH, CORE = 1.5, 0.55
"""In radii: the farthest that a nucleus reaches, and the part that it always holds."""
LOGITS_OF_CONTRAST = 12.0
"""What a voxel gains for being brighter by its nucleus's whole contrast."""
DETAIL = 0.35
"""In radii: the image's finer detail sharpens the network's outline, but does not move it."""
PULL = 3.0
"""The further logits that a voxel needs with each radius from the centre."""
DOUBT: Final = {2: 0.0, 3: 0.5}
"""The logits that are taken from the network's answer, which in 3D includes some of the blur."""
NOISE_LEFT, BLUR = 0.01, 0.03
"""Smoothing leaves this fraction of the contrast as noise, and is at least this many radii."""

_OTHER, _DIM, _BRIGHT, _BODY = np.arange(4, dtype=np.uint8)


def outline(
    image: Volume, rows: Rows, scales: Sequence[Answers], profile: ImageProfile, level: float | None
) -> np.ndarray:
    """Return labels in which row `i` is `i + 1`.

    With a `level`, outlines lie where the image has that fraction of each nucleus's contrast.
    """
    labels = np.zeros(image.values.shape, np.int32)
    if not (count := len(rows["center"])):
        return labels
    axes, is_trailing = rows["axes"], level is None and profile.trail > 0
    if is_trailing:
        axes = axes * np.array(
            [[DRAWN_HEIGHT * max(profile.trail, profile.radii[1]) / profile.radii[0]], [1], [1]]
        )
    shapes = bounded(image, rows["center"], axes, REACH)
    in_slabs(_divide, (*shapes, rows["radius"], REACH), labels)
    smooth = image.smoothed(profile.sigmas(image, least=BLUR * profile.radius, noise=NOISE_LEFT))
    inside, outside = inside_and_outside(smooth, rows["center"], axes)
    contrast, values = np.maximum(inside - outside, 1e-3 * profile.contrast), smooth.values
    nuclei = (np.arange(count) + 1, *shapes, LOGITS_OF_CONTRAST / contrast)
    if level or is_trailing:
        thresholds = outside + (level or drawn_levels(contrast / profile.contrast)) * contrast
        in_threads(_trim, (labels, np.zeros_like(values), values), (*nuclei, thresholds))
        return labels
    steps = np.maximum(DETAIL * profile.radii / image.spacing * image.spatial, 1)
    values -= resampled(resampled(values, steps), 1 / steps, values.shape)
    for index in np.unique(rows["scale"]):
        own = [column[rows["scale"] == index] for column in (*nuclei, np.zeros(count))]
        in_threads(_trim, (labels, scales[index].foreground() - DOUBT[image.ndim], values), own)
    return labels


@fast
def _divide(
    centers: np.ndarray,
    inverses: np.ndarray,
    bounds: np.ndarray,
    radii: np.ndarray,
    reach: float,
    planes: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Give each voxel within `reach` radii of a centre to the nearest rim."""
    nearest = np.empty(labels.shape[1:], np.float32)
    for n, k in enumerate(planes):
        for row in range(len(centers)):
            if not bounds[row, 0, 0] <= k < bounds[row, 1, 0]:
                continue
            (z, y, x), inverse, radius = centers[row], inverses[row], radii[row]
            for j in range(bounds[row, 0, 1], bounds[row, 1, 1]):
                # Along a line, the squared distance in radii is a parabola.
                u, v = times(inverse, k - z, j - y, 0.0), times(inverse, 0.0, 0.0, 1.0)
                steepness = length(v) ** 2
                offset = (u[0] * v[0] + u[1] * v[1] + u[2] * v[2]) / steepness
                least, middle = max(length(u) ** 2 - steepness * offset**2, 0.0), x - offset
                if least >= reach**2:
                    continue
                half = np.sqrt((reach**2 - least) / steepness)
                first, last = int(np.ceil(middle - half)), int(np.floor(middle + half))
                for i in range(max(first, 0), min(last + 1, labels.shape[2])):
                    beyond = (np.sqrt(least + steepness * (i - middle) ** 2) - 1) * radius
                    if not labels[n, j, i] or beyond < nearest[j, i]:
                        nearest[j, i], labels[n, j, i] = beyond, row + 1


@fast
def _trim(
    labels: np.ndarray,
    logits: np.ndarray,
    values: np.ndarray,
    numbers: np.ndarray,
    centers: np.ndarray,
    inverses: np.ndarray,
    bounds: np.ndarray,
    gains: np.ndarray,
    thresholds: np.ndarray,
) -> None:
    """Keep of each label the bright voxels that hang on to its core, and the holes among them."""
    for row, label in enumerate(numbers):
        (z, y, x), inverse = centers[row], inverses[row]
        (k0, j0, i0), (k1, j1, i1) = bounds[row, 0], bounds[row, 1]
        state = np.zeros((k1 - k0, j1 - j0, i1 - i0), np.uint8)
        for k in range(k0, k1):
            for j in range(j0, j1):
                for i in range(i0, i1):
                    if labels[k, j, i] == label:
                        rho = length(times(inverse, k - z, j - y, i - x))
                        brightness = gains[row] * (values[k, j, i] - thresholds[row])
                        bright = logits[k, j, i] + brightness > PULL * (rho - 1)
                        body = rho < (0.8 if bright else CORE)
                        state[k - k0, j - j0, i - i0] = _BODY if body else _DIM + bright
        _flood(state, _BODY, _BRIGHT)
        _flood(state, _OTHER, _DIM)
        for k in range(k0, k1):
            for j in range(j0, j1):
                for i in range(i0, i1):
                    if labels[k, j, i] == label and state[k - k0, j - j0, i - i0] == _OTHER:
                        labels[k, j, i] = 0


@subroutine
def _flood(state: np.ndarray, source: int, lowest: int) -> None:
    """Spread `source` across faces into the states from `lowest` to `_BRIGHT`.

    Sweeps back and forth until nothing changes, which for round shapes takes two or three.
    """
    depth, height, width = state.shape
    changed, step = True, 1
    while changed:
        changed = False
        for k in range(depth) if step > 0 else range(depth - 1, -1, -1):
            for j in range(height) if step > 0 else range(height - 1, -1, -1):
                for i in range(width) if step > 0 else range(width - 1, -1, -1):
                    if lowest <= state[k, j, i] <= _BRIGHT and (
                        state[k, j, max(i - 1, 0)] == source
                        or state[k, j, min(i + 1, width - 1)] == source
                        or state[k, max(j - 1, 0), i] == source
                        or state[k, min(j + 1, height - 1), i] == source
                        or state[max(k - 1, 0), j, i] == source
                        or state[min(k + 1, depth - 1), j, i] == source
                    ):
                        state[k, j, i], changed = source, True
        step = -step

"""A synthetic zebrafish: a cap of nuclei that divides, spreads over the yolk and converges.

Each nucleus has tissue coordinates: its part of the cap's area from the animal pole, its angle
from the dorsal midline and its height in the layer. A smooth map that changes with the stage takes
them to space, where nuclei jostle and push each other apart. The tissue's volume is constant.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from embryosim.agents.support.guards import MAX_POINTS
from embryosim.models.guidance.divisions import typical_offsets
from embryosim.models.rules.contacts import separate
from embryosim.models.tracks.tracks import Tracks

VOLUME = 1.2  # of the tissue, in cubed yolk radii
MARGIN = np.radians([62, 172])  # from the animal pole, before and after epiboly
NARROWEST = 0.12  # of its width, that the tissue at the dorsal midline keeps
PACKING = 0.43  # half the distance that nuclei keep, over the cube root of the volume of each
NEWBORN = 0.6  # of that distance, in the frame of a birth
UNEVENNESS = 0.45  # of that distance from one nucleus to another, as in real tissue's closest pairs


def zebrafish(
    *,
    frames: int = 30,
    first_count: int = 250,
    last_count: int = 650,
    yolk_radius: float = 110.0,
    epiboly: float = 0.55,
    convergence: float = 0.55,
    seed: int = 0,
) -> Tracks:
    """Return the tracks of a synthetic embryo; by default a small one, quick to render.

    Its nuclei divide and pack as those of real embryos do. The animal pole is at low y, and the
    dorsal side at low z.

    Parameters
    ----------
    frames : int
        The number of frames.
    first_count, last_count : int
        The number of nuclei in the first and in the last frame.
    yolk_radius : float
        In µm.
    epiboly, convergence : float
        How far each gets, from 0 to 1; both are 1 after 14 hours.
    seed : int
        Decides the lineage.

    Returns
    -------
    Tracks
        Points in µm, with links.

    Examples
    --------
    >>> from embryosim.models import zebrafish
    >>> zebrafish(frames=10, first_count=50, last_count=80).divisions
    30
    """
    if not (frames >= 1 and 1 <= first_count <= last_count <= MAX_POINTS / frames):
        raise ValueError(
            f"need 1 <= first_count <= last_count and 1 <= frames <= {MAX_POINTS:,} / last_count, "
            f"got {first_count}, {last_count} and {frames}"
        )
    if not (yolk_radius > 0 and 0 <= epiboly <= 1 and 0 <= convergence <= 1):
        raise ValueError(
            "need yolk_radius > 0, and epiboly and convergence from 0 to 1, "
            f"got {yolk_radius}, {epiboly} and {convergence}"
        )
    rng = np.random.default_rng(seed)
    progress = np.linspace(0, 1, frames)
    doublings = np.log2(last_count / first_count) * progress * (1.3 - 0.3 * progress)
    counts = np.round(first_count * 2**doublings).astype(int)
    tissue = rng.uniform([0, -np.pi, 0], [1, np.pi, 1], (first_count, 3))
    due, wander = rng.random(first_count), np.zeros((first_count, 3))
    sizes = rng.uniform(1 - UNEVENNESS, 1 + UNEVENNESS, last_count)
    starts = np.concatenate([[0], np.cumsum(counts)])
    points, links = np.empty((starts[-1], 3)), np.empty((starts[-1] - first_count, 2), np.int64)
    links[:, 1] = np.arange(first_count, starts[-1])
    jostle = 0.08 / max(frames, 40) ** 0.5
    for t, count in enumerate(counts):
        shape = _Shape(
            epiboly * _ease(progress[t], -0.35, 0.9), convergence * _ease(progress[t], 0.15, 1.2)
        )
        size = (VOLUME / count) ** (1 / 3)
        mothers = np.argsort(due, kind="stable")[: count - len(due)]
        mothers = np.resize(mothers, count - len(due))
        before = np.concatenate([np.arange(len(due)), mothers])
        daughters = np.concatenate([mothers, np.arange(len(due), count)])
        due = due[before]
        due[daughters] = doublings[t] + rng.uniform(0.75, 1.25, len(daughters))
        wander = 0.8 * wander[before] + rng.normal(0, jostle * size, (count, 3))
        positions = shape.place(tissue)[before]
        normals = positions[mothers] / np.linalg.norm(positions[mothers], axis=1, keepdims=True)
        offsets = typical_offsets(normals, None, rng).transpose(1, 0, 2).reshape(-1, 3)
        positions[daughters] += 2 * PACKING * size * offsets
        positions += wander
        radii = PACKING * size * sizes[:count]
        radii[daughters] *= NEWBORN
        for _ in range(1 if t else 10):
            separate(positions, radii, rounds=1)
            tissue = shape.locate(positions)
            positions = positions if t else shape.place(tissue)
        points[starts[t] : starts[t + 1]] = positions
        if t:
            links[starts[t] - first_count : starts[t + 1] - first_count, 0] = starts[t - 1] + before
    points += 1.5
    points *= yolk_radius
    return Tracks(np.repeat(np.arange(frames), counts), points, links, name="synthetic zebrafish")


@dataclass(frozen=True)
class _Shape:
    """The map between tissue coordinates and space, in yolk radii, at one stage."""

    epiboly: float
    convergence: float

    def place(self, tissue: np.ndarray) -> np.ndarray:
        """Return the (n, 3) z, y, x of tissue coordinates."""
        area, angle, height = tissue.T
        cosine = 1 - area * self._cap
        sine = np.sqrt(1 - cosine**2)
        narrowing = self._narrowing(sine)
        azimuth = 2 * np.arctan(narrowing * np.tan(angle / 2))
        floor, volume = self._layer(area, azimuth, narrowing)
        radius = np.cbrt(floor + height * volume)
        across = radius * sine
        return np.column_stack(
            [-across * np.cos(azimuth), -radius * cosine, across * np.sin(azimuth)]
        )

    def locate(self, positions: np.ndarray) -> np.ndarray:
        """Return the tissue coordinates of the nearest places within the tissue."""
        z, y, x = positions.T
        radius = np.sqrt(z * z + y * y + x * x)
        area = np.clip((1 + y / radius) / self._cap, 0, 1)
        azimuth = np.arctan2(x, -z)
        narrowing = self._narrowing(np.sqrt(1 - (1 - area * self._cap) ** 2))
        floor, volume = self._layer(area, azimuth, narrowing)
        angle = 2 * np.arctan(np.tan(azimuth / 2) / narrowing)
        return np.column_stack([area, angle, np.clip((radius**3 - floor) / volume, 0, 1)])

    @property
    def _cap(self) -> float:
        """The area that the tissue covers, over 2π."""
        return 1 - np.cos(MARGIN[0] + np.ptp(MARGIN) * self.epiboly)

    def _narrowing(self, sine: np.ndarray) -> np.ndarray:
        return NARROWEST ** (self.convergence * np.sqrt(sine))

    def _layer(
        self, area: np.ndarray, azimuth: np.ndarray, narrowing: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the layer's inner radius cubed, and its outer radius cubed less that."""
        crowding = 2 * narrowing / (1 + narrowing**2 - (1 - narrowing**2) * np.cos(azimuth))
        volume = 3 * VOLUME / (2 * np.pi * self._cap) * crowding
        return 1 / (1 + 0.5 * volume), volume


def _ease(progress: float, start: float, end: float) -> float:
    """Rise from 0 to 1 over the movie, along the part that it holds of a smooth step."""
    parts = np.clip((np.array([0, progress, 1]) - start) / (end - start), 0, 1)
    first, now, last = parts**2 * (3 - 2 * parts)
    return float((now - first) / (last - first))


BUILT_IN: dict[str, Callable[[], Tracks]] = {
    "zebrafish": cache(zebrafish),
    "zebrafish-full": partial(
        zebrafish,
        frames=1000,
        first_count=1000,
        last_count=20_000,
        yolk_radius=310,
        epiboly=1,
        convergence=1,
    ),
}
"""The small embryo, and the one at the paper's scale: 14 hours at its true size."""

"""What glows like a small nucleus but has no label: debris, beads and polar bodies."""

import numpy as np
from scipy.spatial import KDTree

from embryosim.renderers.randomness import key
from embryosim.renderers.scene.membranes import CELL_RADIUS
from embryosim.renderers.scene.specimen import Specimen
from embryosim.renderers.videos.cycle import Rows

_BEAD_BRIGHTNESS = 40.0


class Clutter:
    """The unlabelled bodies of a `specimen`. None has half the radius of a small nucleus."""

    def __init__(self, specimen: Specimen, pixel: float) -> None:
        self.specimen, self.settings = specimen, specimen.settings
        self._debris, self.beads = self._scatter_debris(), self._scatter_beads(pixel)
        self._polar_bodies = self._extrude_polar_bodies()

    def rows(self, t: int) -> list[Rows]:
        """Return each kind that frame `t` holds."""
        specimen, debris, polar = self.specimen, self._debris, self._polar_bodies
        age = t - specimen.frames.start
        sway = np.sin(debris["rate"] * age + debris["rotation"]) * 2 * specimen.small_radius
        kinds: list[Rows] = [
            self.beads | {"position": self.beads["position"] + specimen.drift[age]},
            debris | {"position": debris["position"] + sway + specimen.drift[age]},
        ]
        if self.settings.polar_bodies:
            kinds.append(polar | {"position": specimen.outline(t).exits(polar["direction"])})
        return [rows for rows in kinds if len(rows["radius"])]

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(key(self.specimen.seed, purpose))

    def _scatter_debris(self) -> dict[str, np.ndarray]:
        """Specks near the nuclei, each of which sways about its own place."""
        rng, count, radius = self._rng("debris"), self.settings.debris, self.specimen.small_radius
        near = self.specimen.undrifted(rng.integers(len(self.specimen.t), size=count))
        return _random_looks(rng, count) | {
            "position": near + rng.normal(size=(count, 3)) * 3 * radius,
            "radius": rng.uniform(0.12, 0.4, count) * radius,
            "brightness": rng.lognormal(0.7, 0.5, count),
            "rate": rng.uniform(0.02, 0.2, (count, 3)),
        }

    def _scatter_beads(self, pixel: float) -> dict[str, np.ndarray]:
        """Beads clear of the cells, a little smaller than two pixels of `pixel` µm across."""
        rng, count, specimen = self._rng("beads"), self.settings.beads, self.specimen
        places = np.empty((0, 3))
        if count:
            embryo = specimen.undrifted(slice(None, None, len(specimen.t) // 200_000 + 1))
            reach = specimen.small_radius * np.array([not specimen.planar, 1, 1])
            places = rng.uniform(
                embryo.min(axis=0) - reach, embryo.max(axis=0) + reach, (8 * count, 3)
            )
            clearance = CELL_RADIUS * specimen.nuclei["radius"].mean()
            distance, _ = KDTree(embryo).query(places, distance_upper_bound=clearance)
            places = places[np.argsort(-distance, kind="stable")[:count]]
        return _random_looks(rng, count) | {
            "position": places,
            "radius": np.full(count, 0.8 * pixel),
            "brightness": np.full(count, _BEAD_BRIGHTNESS),
        }

    def _extrude_polar_bodies(self) -> dict[str, np.ndarray]:
        """Balls of condensed chromatin that stay together on the specimen's outline."""
        rng, count = self._rng("polar bodies"), self.settings.polar_bodies
        pole = rng.normal(size=3) * [0.3 * (not self.specimen.planar), 1, 1]
        directions = pole / np.linalg.norm(pole) + rng.normal(0, 0.12, (count, 3))
        return _random_looks(rng, count) | {
            "direction": directions * [not self.specimen.planar, 1, 1],
            "radius": rng.uniform(0.35, 0.48, count) * self.specimen.small_radius,
            "brightness": rng.uniform(1.5, 3, count),
            "speckles": np.full(count, 0.5),
        }


def _random_looks(rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    return {
        "rotation": rng.normal(size=(count, 3)) * 2,
        "video": rng.integers(2**16, size=count),
        "phase": rng.uniform(0.2, 0.8, count),
    }

"""Learn from the tracks what the paper sets by hand."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from embryosim.agents.support.keywords import takes_settings
from embryosim.models.guidance import cycles, sizes
from embryosim.models.guidance.counts import count_noise, steady_counts
from embryosim.models.guidance.crossings import Crossings
from embryosim.models.guidance.divisions import RealDivisions
from embryosim.models.guidance.motion import typical_motion
from embryosim.models.guidance.reference import ReferenceTracks
from embryosim.models.guidance.reshaping import reshaped
from embryosim.models.settings import EmbryoSettings, embryo_settings
from embryosim.models.tracks.tracks import Tracks

if TYPE_CHECKING:
    from embryosim.models.keywords import EmbryoKeywords

DENSITY_SPACINGS = 2.5


class Learned:
    """The model's parameters: each is the user's setting, or else comes from the tracks.

    Lengths are in µm and times in source frames. Curves have one value for each of
    `reference.times`; `at` reads them in between.
    """

    def __init__(self, tracks: Tracks, settings: EmbryoSettings) -> None:
        self.tracks, self.settings = tracks, settings
        self.reference = reference = ReferenceTracks(tracks)
        self.dimensions = 3 if reference.flat_axis is None else 2
        given_radius = sizes.given_radius(tracks, reference) if settings.source_radii else None
        self.spacing = sizes.spacing(reference, given_radius, settings)
        """The distance between neighbouring real nuclei."""
        self.crossings = crossings = Crossings(reference, self.spacing)

        tolerance = settings.count_tolerance
        self.count_tolerance = count_noise(reference, crossings) if tolerance is None else tolerance
        self.counts = steady_counts(reference, crossings.influx, self.count_tolerance)
        """The real count without its noise."""
        first = settings.initial_count
        self.fraction = settings.fraction if first is None else first / float(self.counts[0])
        self.crowding = min(1, 1 / self.fraction) ** (1 / self.dimensions)
        """The factor by which distances shrink, so that more nuclei than the real ones fit."""

        room = min(1, sizes.ROOMY_FRACTION / self.fraction) ** (1 / self.dimensions)
        self.radius = sizes.radius(reference, given_radius, room * self.spacing, settings)
        typical = float(np.average(self.spacing, weights=reference.counts))
        self.density_radius = settings.density_radius or DENSITY_SPACINGS * typical
        """One value for all frames, so that they can be compared."""

        self._cycles = cycles.RealCycles(tracks, reference.times, self.counts, crossings.influx)
        self.cycle_range = cycles.within(self._cycles.range(self.count_tolerance), settings)
        self.turnover, self.never_divides = self._cycles.turnover(), self._cycles.never_divides()

        motion = typical_motion(reference, settings.neighbours)
        self.neighbours, self.real_individual_motion, self.speed = motion
        chosen = settings.individual_motion
        self.individual_motion = self.real_individual_motion if chosen is None else chosen
        self._times = reference.times.astype(float)

    @cached_property
    def divisions(self) -> RealDivisions:
        """Where the real daughters appear, which only a simulation needs."""
        return RealDivisions(self.reference, self.spacing)

    def at(self, curve: np.ndarray, time: float) -> float:
        """Return a curve's value at `time`."""
        return float(np.interp(time, self._times, curve))

    def cycles_at(self, time: float) -> tuple[float, float]:
        """Return the shortest and the longest cycle at `time`."""
        return self.at(self.cycle_range[0], time), self.at(self.cycle_range[1], time)

    def summary(self) -> dict[str, Any]:
        """Return plain values for TOML or JSON. A curve is given by its first and last value."""
        return {
            "dimensions": self.dimensions,
            "spacing": _ends(self.spacing),
            "radius": _ends(self.radius),
            "cycle_min": _ends(self.cycle_range[0]),
            "cycle_max": _ends(self.cycle_range[1]),
            "completed_cycles": len(self._cycles.lengths),
            "turnover": round(self.turnover[-1]),
            "entering": int(self.crossings.entered[-1]),
            "leaving": int(self.crossings.left[-1]),
            "neighbours": self.neighbours,
            "density_radius": _short(self.density_radius),
            "speed": _short(self.speed),
            "individual_motion": _short(self.individual_motion),
            "count_tolerance": _short(self.count_tolerance),
        }


@takes_settings(EmbryoSettings)
def learned_values(tracks: Tracks, **settings: "Unpack[EmbryoKeywords]") -> dict[str, Any]:
    """Return what the model would learn from tracks.

    Parameters
    ----------
    tracks : Tracks
        The real tracks.

    Returns
    -------
    dict
        Plain values in µm and source frames, ready for JSON. Those that change over time are pairs,
        for the first and the last frame.

    Examples
    --------
    >>> from embryosim.models import learned_values, read_tracks
    >>> learned_values(read_tracks("zebrafish"), radius=6)["radius"]
    [6.0, 6.0]
    """
    chosen = embryo_settings(None, settings)
    return Learned(reshaped(tracks, chosen), chosen).summary()


def _short(number: float) -> float:
    return float(f"{number:.4g}")


def _ends(curve: np.ndarray) -> list[float]:
    return [_short(curve[0]), _short(curve[-1])]

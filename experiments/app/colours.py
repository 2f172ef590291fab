"""Colours that mean the same in the simulated and in the real embryo."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb, to_hex

from embryosim.experiments.app.embryo_run import Moment
from embryosim.models.guidance.learning import Learned
from embryosim.models.rules.neighbours import lengths, neighbour_counts
from embryosim.models.tracks.tracks import roots
from embryosim.renderers.plots.overlays import GOLDEN_RATIO

COLOURINGS = ("density", "cycle phase", "lineage", "origin")
UNKNOWN = (0.5, 0.52, 0.56)
_SAMPLE = 100_000


class Colours(NamedTuple):
    simulated: np.ndarray
    """(n, 3) from 0 to 1."""
    real: np.ndarray
    legend: dict[str, Any]


class Palette:
    """Colours the frames of one run."""

    def __init__(self, learned: Learned) -> None:
        self.learned, self.tracks = learned, learned.tracks
        points = self.tracks.positions[:: len(self.tracks) // _SAMPLE + 1]
        self.centre = np.quantile(points, [0.001, 0.999], axis=0).mean(axis=0)
        self.reach = float(np.quantile(lengths(points - self.centre), 0.999))
        """Nearly all real nuclei stay within this many µm of `centre`."""
        self._densest = 1

    def colours(self, moment: Moment, colouring: str) -> Colours:
        methods = self._density, self._phase, self._lineage, self._origin
        return methods[COLOURINGS.index(colouring)](moment)

    def _density(self, moment: Moment) -> Colours:
        reach, fraction = self.learned.density_radius, self.learned.fraction
        real = fraction * neighbour_counts(moment.real.positions, reach)
        if (high := np.quantile(real, 0.98)) > self._densest:  # a scale that seldom moves
            self._densest = int(1.2 * high) + 1
        text = f"neighbours within {reach:.3g} µm" + f" (real × {fraction:.3g})" * (fraction != 1)
        shares = moment.nuclei["density"] / self._densest, real / self._densest
        return _on_scale("viridis", *shares, low="0", high=str(self._densest), text=text)

    def _phase(self, moment: Moment) -> Colours:
        rows, known = self._real_rows(moment)
        track_ids, births, divisions = self._cycles
        age = moment.source_time - births[track_ids[rows]]
        left = divisions[track_ids[rows]] - moment.source_time
        # Where only one end of a cycle was seen, take it to be of the typical length.
        real = np.where(np.isnan(age), 1 - left / moment.typical_cycle, age / moment.typical_cycle)
        real = np.where(np.isnan(age + left), real, age / (age + left))
        own = moment.nuclei["cycle_state"] / moment.nuclei["cycle_length"]
        real[~known] = np.nan
        return _on_scale("plasma", own, real, low="born", high="due", text="grey: not known")

    def _lineage(self, moment: Moment) -> Colours:
        rows, known = self._real_rows(moment)
        real = np.where(known[:, None], _hues(self._roots[rows]), UNKNOWN)
        legend = {"text": "one colour for all descendants of a founder"}
        return Colours(_hues(moment.nuclei["founder"]), real, legend)

    def _origin(self, moment: Moment) -> Colours:
        rows, known = self._real_rows(moment)
        start = self.learned.reference.positions(0)
        half = np.ptp(start, axis=0) / 2
        middle, half = start.min(axis=0) + half, np.maximum(half, max(0.2 * self.reach, 1e-9))
        simulated, real = (
            (0.6 + 0.45 * (origins - middle) / half).clip(0.1, 1)[:, ::-1]
            for origins in (moment.nuclei["origin"], self.tracks.positions[self._roots[rows]])
        )
        legend = {"text": "where the founder began: red along x, green along y, blue along z"}
        return Colours(simulated, np.where(known[:, None], real, UNKNOWN), legend)

    def _real_rows(self, moment: Moment) -> tuple[np.ndarray, np.ndarray]:
        """Return each real nucleus's row in the tracks, and whether it has one: a gap has none."""
        reference, index = self.learned.reference, moment.source_index
        # The guide's frames and rows hold the same points in orders of their own.
        listed, shown = (
            np.argsort(z + np.e * y + np.pi * x)
            for z, y, x in (reference.positions(index).T, moment.source_positions.T)
        )
        rows = np.empty_like(listed)
        rows[shown] = reference.rows(index)[listed]
        known = rows < len(self.tracks)
        return np.where(known, rows, 0), known

    @cached_property
    def _roots(self) -> np.ndarray:
        before = self.tracks.predecessors
        return roots(before, before >= 0)

    @cached_property
    def _cycles(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's track, and when each track is born and divides, or NaN."""
        tracks = self.tracks
        track_ids = tracks.lineage()[0]
        births, divisions = np.full((2, track_ids.max() + 1), np.nan)
        mothers, daughters = tracks.links[tracks.successor_counts[tracks.links[:, 0]] > 1].T
        births[track_ids[daughters]] = tracks.t[mothers]
        divisions[track_ids[mothers]] = tracks.t[daughters]
        return track_ids, births, divisions


def _on_scale(name: str, simulated: np.ndarray, real: np.ndarray, **legend: str) -> Colours:
    def colour(shares: np.ndarray) -> np.ndarray:  # the darkest end would vanish on black
        return colormaps[name].with_extremes(bad=UNKNOWN)(0.15 + 0.85 * shares.clip(0, 1))[:, :3]

    stops = [to_hex(rgb) for rgb in colour(np.linspace(0, 1, 9))]
    return Colours(colour(simulated), colour(real), {**legend, "stops": stops})


def _hues(founders: np.ndarray) -> np.ndarray:
    saturation = 0.45 + 0.4 * (founders * 2**0.5 % 1)
    return hsv_to_rgb(np.column_stack([founders * GOLDEN_RATIO % 1, saturation, 0 * founders + 1]))

"""Colours that mean the same in the simulated and in the real embryo."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap, hsv_to_rgb, to_hex
from scipy.spatial import KDTree

from embryosim.experiments.app.embryo_run import EmbryoRun, Moment
from embryosim.experiments.app.parts.part import State
from embryosim.models.rules.neighbours import lengths, neighbour_counts
from embryosim.renderers.plots.overlays import GOLDEN_RATIO

COLOURINGS = ("density", "cycle phase", "lineage", "origin")
UNKNOWN = (0.5, 0.52, 0.56)
_MOST_POINTS, _MOST_KEYS = 100_000, 10


class Colours(NamedTuple):
    simulated: np.ndarray
    """(n, 3) from 0 to 1."""
    real: np.ndarray
    legend: list[State]
    """Items with a `text`, and perhaps the colour `stops` of a bar from `low` to `high`."""


class Palette:
    """Colours the frames of one run."""

    def __init__(self, run: EmbryoRun) -> None:
        model, self._lineages = run.model, run.real_lineages
        self.learned = model.learned
        points = model.tracks.positions[:: len(model.tracks) // _MOST_POINTS + 1]
        self.centre = np.quantile(points, [0.001, 0.999], axis=0).mean(axis=0)
        self.reach = float(np.quantile(lengths(points - self.centre), 0.999))
        """Nearly all real nuclei stay within this many µm of `centre`."""
        self._is_replay, self._densest = model.mode == "replay", 1
        self._ranges: dict[str, tuple[float, float]] = {}
        self._categories: dict[tuple[str, str], int] = {}

    def colours(self, moment: Moment, colouring: str) -> Colours:
        """`colouring` is one of `COLOURINGS`, or a column of the user's class."""
        if colouring not in COLOURINGS:
            return self._own(moment, colouring)
        methods = self._density, self._phase, self._lineage, self._origin
        colours = methods[COLOURINGS.index(colouring)](moment)
        return colours._replace(real=self.as_replayed(moment, colours.simulated, colours.real))

    def as_replayed(self, moment: Moment, simulated: np.ndarray, real: np.ndarray) -> np.ndarray:
        """Return the `real` nuclei's values. In a replay these are the `simulated` nuclei's."""
        if not (self._is_replay and len(simulated)):
            return real
        return simulated[KDTree(moment.nuclei["position"]).query(moment.real.positions)[1]]

    def _density(self, moment: Moment) -> Colours:
        reach, fraction = self.learned.density_radius, self.learned.fraction
        real = fraction * neighbour_counts(moment.real.positions, reach)
        if (high := np.quantile(real, 0.98)) > self._densest:  # a scale that seldom moves
            self._densest = int(1.2 * high) + 1
        text = f"neighbours within {reach:.3g} µm" + f" (real × {fraction:.3g})" * (fraction != 1)
        levels = moment.nuclei["density"] / self._densest, real / self._densest
        return _on_scale("viridis", *levels, low="0", high=str(self._densest), text=text)

    def _phase(self, moment: Moment) -> Colours:
        births, divisions = self._lineages.cycles[:, self._lineages.tracks[moment.real.rows]]
        age, left = moment.source_time - births, divisions - moment.source_time
        # Where only one end of a cycle was seen, take it to be of the typical length.
        real = np.where(np.isnan(age), 1 - left / moment.typical_cycle, age / moment.typical_cycle)
        real = np.where(np.isnan(age + left), real, age / (age + left))
        own = moment.nuclei["cycle_state"] / moment.nuclei["cycle_length"]
        colours = _on_scale("plasma", own, real, low="born", high="due")
        return colours._replace(legend=[*colours.legend, _key("not known", UNKNOWN)])

    def _lineage(self, moment: Moment) -> Colours:
        legend = [{"text": "one colour for all descendants of a founder"}]
        real = self._lineages.founders[moment.real.rows]
        return Colours(_hues(moment.nuclei["founder"]), _hues(real), legend)

    def _origin(self, moment: Moment) -> Colours:
        reference = self.learned.reference
        start = reference.positions(0)
        half = np.ptp(start, axis=0) / 2
        middle, half = start.min(axis=0) + half, np.maximum(half, max(0.2 * self.reach, 1e-9))

        def colour(origins: np.ndarray) -> np.ndarray:
            return (0.6 + 0.45 * (origins - middle) / half).clip(0.1, 1)[:, ::-1]

        legend: list[State] = [{"text": "founder at, in µm:"}]
        for axis in (axis for axis in (2, 1, 0) if axis != reference.flat_axis):
            ends = middle + np.outer([-1, 1], half * (np.arange(3) == axis))
            low, high = (f"{end:,.0f}" for end in ends[:, axis])
            stops = [to_hex(rgb) for rgb in colour(ends)]
            legend.append({"low": f"{'zyx'[axis]} {low}", "stops": stops, "high": high})
        real = reference.points[self._lineages.founders[moment.real.rows]]
        return Colours(colour(moment.nuclei["origin"]), colour(real), legend)

    def _own(self, moment: Moment, name: str) -> Colours:
        values, unknown = moment.own[name], np.full(len(moment.real.rows), np.nan)
        if values.dtype.kind in "iuf":
            seen = np.r_[self._ranges.get(name, ()), values[np.isfinite(values)]]
            low, high = self._ranges[name] = (seen.min(), seen.max()) if len(seen) else (0, 0)
            levels, ends = (values - low) / (high - low or 1), (f"{low:.3g}", f"{high:.3g}")
            return _on_scale("viridis", levels, unknown, low=ends[0], high=ends[1], text=name)
        codes, texts = pd.factorize(values.astype(str), sort=True)
        known = self._categories  # so that a category keeps its colour
        hues = _hues(np.array([known.setdefault((name, text), len(known)) for text in texts], int))
        legend = [{"text": f"{name}:"}, *map(_key, texts[:_MOST_KEYS], hues)]
        return Colours(hues[codes], np.tile(UNKNOWN, (len(unknown), 1)), legend)


def _on_scale(name: str, simulated: np.ndarray, real: np.ndarray, **legend: str) -> Colours:
    scale, stops = _scale(name)
    return Colours(scale(simulated)[:, :3], scale(real)[:, :3], [{**legend, "stops": stops}])


@cache
def _scale(name: str) -> tuple[Colormap, list[str]]:
    """Return a colour map without its darkest end, which would vanish on black, and its stops."""
    scale = ListedColormap(colormaps[name](np.linspace(0.15, 1, 256))).with_extremes(bad=UNKNOWN)
    return scale, [to_hex(rgb) for rgb in scale(np.linspace(0, 1, 9))]


def _key(text: str, rgb: tuple[float, float, float]) -> State:
    return {"text": str(text), "stops": [to_hex(rgb)]}


def _hues(numbers: np.ndarray) -> np.ndarray:
    saturation = 0.45 + 0.4 * (numbers * 2**0.5 % 1)
    return hsv_to_rgb(np.column_stack([numbers * GOLDEN_RATIO % 1, saturation, 0 * numbers + 1]))

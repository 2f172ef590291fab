"""The plots of an evaluation and of a comparison. No two measures share their axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from embryosim.experiments.evaluation.breakdown import FACTORS
from embryosim.experiments.reports.page import Picture

ERROR_COLOURS = {
    "missed": "#d55e00",
    "merged": "#e69f00",
    "split": "#56b4e9",
    "misshapen": "#999999",
    "false": "#cc79a7",
}
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS, _ACROSS = "osD^vP", 4


def errors_by_factor(table: pd.DataFrame) -> Picture:
    """Stack each bin's errors, for every 100 of its nuclei."""
    factors = _varying(table)
    figure, panels = _panels(len(factors), "Errors per 100 nuclei")
    for axes, factor in zip(panels, factors, strict=True):
        bins = table[table["factor"] == factor]
        places, bottom = _bin_places(axes, bins, factor), np.zeros(len(bins))
        for kind, colour in ERROR_COLOURS.items():
            if table[kind].any():
                heights = 100 * (bins[kind] / bins["nuclei"]).to_numpy()
                bars = axes.bar(places, heights, 0.9, bottom=bottom, color=colour, label=kind)
                bottom += heights
                for bar in bars:  # or the tallest stack would touch the top
                    bar.sticky_edges.y[:] = [0]
    return _with_legend(figure)


def measure_by_factor(tables: Mapping[str, pd.DataFrame], measure: str, label: str) -> Picture:
    """Plot one column of each result's breakdown against every factor."""
    factors = _varying(next(iter(tables.values())).dropna(subset=measure))
    figure, panels = _panels(len(factors), label)
    for axes, factor in zip(panels, factors, strict=True):
        for i, (name, table) in enumerate(tables.items()):
            bins = table[table["factor"] == factor]
            x = _bin_places(axes, bins, factor) + _shift(i, len(tables))
            axes.plot(x, bins[measure], label=name, **_style(i))
    return _with_legend(figure) if len(tables) > 1 else Picture(figure)


def curves(tables: Mapping[str, pd.DataFrame], titles: Mapping[str, str], label: str) -> Picture:
    """Give each column that has a title and values a panel, with a curve for each result."""
    columns = [c for c in titles if any(table[c].notna().any() for table in tables.values())]
    figure, panels = _panels(len(columns), "")
    for axes, column in zip(panels, columns, strict=True):
        for i, (name, table) in enumerate(tables.items()):
            x, every = table.index + _shift(i, len(tables)), 1 + len(table) // 40
            axes.plot(x, table[column].to_numpy(float), label=name, markevery=every, **_style(i))
        axes.set(xlabel=label, title=titles[column])
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        axes.ticklabel_format(useOffset=False)
    return _with_legend(figure) if len(tables) > 1 else Picture(figure)


def intervals(scores: pd.DataFrame, names: Sequence[str]) -> Picture:
    """Give each score a panel, with each result's value and confidence interval."""
    figure, panels = _panels(len(names), "", height=0.8 + 0.25 * scores["result"].nunique())
    for place, (axes, name) in enumerate(zip(panels, names, strict=True)):
        rows = scores[scores["score"] == name]
        for y, row in enumerate(rows.itertuples()):
            style = _style(y)
            axes.plot([row.low, row.high], [y, y], color=style["color"])
            axes.plot(row.value, y, style["marker"], color=style["color"])
        labels = map(_literal, rows["result"]) if place % _ACROSS == 0 else [""] * len(rows)
        axes.set_yticks(range(len(rows)), list(labels))
        axes.set(title=name, ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.ticklabel_format(axis="x", useOffset=False)
    return Picture(figure)


def _varying(table: pd.DataFrame) -> list[str]:
    """Return the factors that have several bins, or all if none has."""
    bins = table["factor"].value_counts(sort=False)
    return list(bins.index[bins > 1]) or list(bins.index)


def _panels(count: int, label: str, height: float = 2.3) -> tuple[Figure, list[Axes]]:
    """Return a grid of panels, which share their y axis if it has a `label`."""
    rows = -(-count // _ACROSS)
    figure = Figure((12, 0.3 + height * rows), layout="constrained")
    panels = list(figure.subplots(rows, _ACROSS, sharey=bool(label), squeeze=False).flat)
    for place, axes in enumerate(panels):
        axes.set(visible=place < count, ylabel="" if place % _ACROSS else label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return figure, panels[:count]


def _bin_places(axes: Axes, bins: pd.DataFrame, factor: str) -> np.ndarray:
    """Label an axis with the edges of the bins, equally spaced, and return their middles."""
    edges = np.r_[np.union1d(bins["low"], bins["high"][:-1]), bins["high"].iloc[-1]]
    axes.set_xticks(range(len(edges)), [f"{e:.2g}" if e < 1 else f"{e:.3g}" for e in edges])
    axes.set(xlabel=FACTORS[factor], xlim=(0, len(edges) - 1))
    return edges[:-1].searchsorted(bins["low"]) + 0.5


def _shift(place: int, count: int) -> float:
    """Return how far one of several curves moves sideways, so that equal curves stay visible."""
    return 0.6 * ((place + 0.5) / count - 0.5)


def _style(place: int) -> dict[str, Any]:
    colour, marker = _COLOURS[place % len(_COLOURS)], _MARKERS[place % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.2}


def _with_legend(figure: Figure) -> Picture:
    handles: dict[object, Any] = {
        part.get_label(): part for axes in figure.axes for part in axes.containers or axes.lines
    }
    labels = list(map(_literal, handles))
    figure.legend(handles.values(), labels, loc="outside upper center", ncols=5, frameon=False)
    return Picture(figure)


def _literal(name: object) -> str:
    """Keep Matplotlib from reading a user's name as mathematics, or as hidden."""
    return " " + str(name).replace("$", r"\$")

"""Charts of nuclei over time. They are made without pyplot, so any thread may draw."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from embryosim.agents.table import FATES, check_columns

Tables: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
"""One table, or several by their labels."""

_FATE_COLOURS = dict(zip(FATES, ["0.25", "0.25", "C3", "C1", "C4", "C3", "0.25"], strict=True))


def plot_counts(counts: pd.DataFrame, *, fraction: float = 1.0) -> Figure:
    """Plot the simulated and the real number of nuclei against the frame.

    Parameters
    ----------
    counts : DataFrame
        `t`, `nucleus_count` and `real_count`, as in the model's `get_model_vars_dataframe()`.
    fraction : float
        The setting of that name; unless it is 1, the wanted count is drawn too.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.

    Examples
    --------
    >>> import pandas as pd
    >>> from embryosim.renderers import plot_counts
    >>> table = pd.DataFrame({"t": [0, 1], "nucleus_count": [2, 4], "real_count": [4, 8]})
    >>> figure = plot_counts(table, fraction=0.5)
    """
    check_columns(counts, "t", "nucleus_count", "real_count")
    figure, axes = _chart("Frame", "Nuclei")
    marker = "o" if len(counts) == 1 else None
    axes.plot(counts["t"], counts["real_count"], c="0.65", lw=3.5, marker=marker, label="Real")
    if fraction != 1:
        wanted = fraction * counts["real_count"]
        axes.plot(counts["t"], wanted, c="0.8", lw=3.5, label=f"{100 * fraction:.3g}% of real")
    axes.plot(counts["t"], counts["nucleus_count"], c="C0", marker=marker, label="Simulated")
    return _finished(figure, axes)


def plot_lineage(tree: pd.DataFrame, *, max_leaves: int = 300) -> Figure:
    """Draw a lineage tree, with time running downwards.

    Parameters
    ----------
    tree : DataFrame
        The table of `embryosim.models.lineage_tree`.
    max_leaves : int
        The first lineages are drawn, up to about this many leaves.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.

    Examples
    --------
    >>> from embryosim.models import lineage_tree, read_tracks, track_table
    >>> from embryosim.renderers import plot_lineage
    >>> figure = plot_lineage(lineage_tree(track_table(read_tracks("zebrafish"))))
    """
    check_columns(tree, "track_id", "parent_track_id", "first", "last", "root", "place")
    starts = tree.groupby("root")["place"].transform("min")
    whole, tree = tree["root"].nunique(), tree[starts < max_leaves].set_index("track_id")
    figure, axes = _chart(f"{tree['root'].nunique():,} of {whole:,} lineages", "Frame", width=10)
    place, first, last = (tree[name].to_numpy(float) for name in ("place", "first", "last"))
    fates = tree["fate"].astype(str) if "fate" in tree else pd.Series("survived", tree.index)
    stems = np.stack([place, first, place, last + 1], axis=1).reshape(-1, 2, 2)
    mothers = tree["place"].reindex(tree["parent_track_id"]).to_numpy()
    bars = np.stack([mothers, first, place, first], axis=1)[np.isfinite(mothers)].reshape(-1, 2, 2)
    width = float(np.clip(200 / max(len(tree), 1), 0.5, 1.5))
    axes.add_collection(LineCollection(list(bars), colors="0.25", linewidths=width))
    colours = [_FATE_COLOURS.get(fate, "0.25") for fate in fates]
    axes.add_collection(LineCollection(list(stems), colors=colours, linewidths=width))
    if ends := [fate for fate in fates.unique() if _FATE_COLOURS.get(fate, "0.25") != "0.25"]:
        keys = [Line2D([], [], color=_FATE_COLOURS[fate]) for fate in ends]
        figure.legend(keys, ends, frameon=False, loc="outside right upper")
    axes.autoscale()
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    return figure


def plot_cycle_lengths(cycles: Tables) -> Figure:
    """Plot the length of each cycle against its frame of birth.

    Parameters
    ----------
    cycles : DataFrame or mapping of str to DataFrame
        One table of `embryosim.models.cycle_lengths`, or several by their labels.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.

    Examples
    --------
    >>> import pandas as pd
    >>> from embryosim.renderers import plot_cycle_lengths
    >>> table = pd.DataFrame({"birth": [0, 20], "cycle_length": [20, 24]})
    >>> figure = plot_cycle_lengths(table)
    """
    figure, axes = _chart("Frame of birth", "Cycle length (frames)")
    for label, table in labelled(cycles, "birth", "cycle_length").items():
        axes.scatter(table["birth"], table["cycle_length"], 12, alpha=0.5, lw=0, label=label)
    return _finished(figure, axes)


def plot_speeds(speeds: Tables) -> Figure:
    """Plot the median and the quartiles of the speed in each frame.

    Parameters
    ----------
    speeds : DataFrame or mapping of str to DataFrame
        One table of `embryosim.models.speeds`, or several by their labels.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.

    Examples
    --------
    >>> import pandas as pd
    >>> from embryosim.renderers import plot_speeds
    >>> table = pd.DataFrame({"t": [0, 0, 1, 1], "speed": [1.0, 2.0, 2.0, 3.0]})
    >>> figure = plot_speeds(table)
    """
    figure, axes = _chart("Frame", "Speed (µm per frame)")
    for label, table in labelled(speeds, "t", "speed").items():
        low, median, high = (table.groupby("t")["speed"].quantile(q) for q in (0.25, 0.5, 0.75))
        (line,) = axes.plot(median.index, median, label=label)
        axes.fill_between(median.index, low, high, color=line.get_color(), alpha=0.2, lw=0)
    return _finished(figure, axes)


def plot_mean_squared_displacement(displacements: Tables) -> Figure:
    """Plot mean squared displacements on log axes, where diffusion has slope 1.

    Parameters
    ----------
    displacements : DataFrame or mapping of str to DataFrame
        One table of `embryosim.models.mean_squared_displacement`, or several by their labels.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.

    Examples
    --------
    >>> import pandas as pd
    >>> from embryosim.renderers import plot_mean_squared_displacement
    >>> table = pd.DataFrame({"lag": [1, 2, 4], "msd": [1.0, 4.0, 16.0]})
    >>> figure = plot_mean_squared_displacement(table)
    """
    figure, axes = _chart("Lag (frames)", "Mean squared displacement (µm²)")
    for label, table in labelled(displacements, "lag", "msd").items():
        moving = table[table["msd"] > 0]
        axes.loglog(moving["lag"], moving["msd"], ".-", label=label)
    return _finished(figure, axes)


def labelled(tables: Tables, *columns: str) -> Mapping[str, pd.DataFrame]:
    """Return tables with these columns by their labels. A lone table has an empty one."""
    by_label = tables if isinstance(tables, Mapping) else {"": tables}
    for table in by_label.values():
        check_columns(table, *columns)
    return by_label


def _chart(x_label: str, y_label: str, *, width: float = 6) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    return figure, axes


def _finished(figure: Figure, axes: Axes) -> Figure:
    """Add the legend, and let a linear scale run from 0 to a little above the highest value."""
    if axes.get_yscale() == "linear":
        axes.set_ylim(0, 1.08 * max(axes.dataLim.y1, 0) or 1)
    if axes.get_legend_handles_labels()[0]:
        for text in axes.legend(frameon=False).get_texts():
            text.set_parse_math(False)
    return figure

"""Matplotlib figures of nuclei tables. They are made without pyplot, so any thread may draw."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from embryosim.agents.support.sampling import evenly
from embryosim.agents.table import FATES, POSITION

Tables: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
"""One table, or several by their labels."""

_FATE_COLOURS = dict(zip(FATES, ["0.25", "0.25", "C3", "C1", "C4", "C3", "0.25"], strict=True))
_PANEL_INCHES = 2.3


def plot_density(
    nuclei: Tables,
    *,
    frames: Sequence[int] | None = None,
    along: str = "z",
    smoothing: float | None = None,
) -> Figure:
    """Project each table (a row) at each of a few frames (a column), coloured by density.

    Nuclei are dots, coloured by `density` over their frame's count, as in Eq. 2. A column has
    one scale of colours.

    Parameters
    ----------
    nuclei : DataFrame or mapping of str to DataFrame
        One table with `t, z, y, x, density`, or several by their labels.
    frames : sequence of int, optional
        By default, four from the first to the last.
    along : {"z", "y", "x"}
        The axis of projection.
    smoothing : float, optional
        Draw maps of the nuclei per area instead, blurred by this many µm.

    Returns
    -------
    Figure
        A Matplotlib figure, made without pyplot.

    Examples
    --------
    >>> import pandas as pd
    >>> from embryosim.renderers import plot_density
    >>> table = pd.DataFrame({"t": 0, "z": 0, "y": [0, 5], "x": [0, 9], "density": 1})
    >>> figure = plot_density(table)
    """
    if along not in POSITION:
        raise ValueError(f"`along` must be z, y or x, got {along!r}")
    tables = _labelled(nuclei)
    if frames is None:
        times = np.unique(next(iter(tables.values()))["t"])
        frames = times[evenly(len(times), 4)].tolist()
    panels = [[table[table["t"] == t] for t in frames] for table in tables.values()]
    plane = [axis for axis in POSITION if axis != along]
    points = np.concatenate([panel[plane].to_numpy(float) for row in panels for panel in row])
    if not len(points):
        raise ValueError(f"no nucleus is in the frames {list(frames)}")
    margin = 0.06 * np.ptp(points, axis=0).max() or 1.0
    box = np.column_stack([points.min(axis=0) - margin, points.max(axis=0) + margin])
    height, width = np.ptp(box, axis=1)

    size = _PANEL_INCHES * np.array([len(frames), len(tables) * np.clip(height / width, 0.4, 1.5)])
    figure = Figure(figsize=size + np.array([1.1, 0.6]), layout="constrained")
    grid = figure.subplots(len(tables), len(frames), squeeze=False)
    for column, t in enumerate(frames):
        shown = [row[column] for row in panels]
        if smoothing:
            _maps(grid[:, column], [panel[plane] for panel in shown], box, smoothing)
        else:
            _dots(grid[:, column], shown, plane, along)
        grid[0, column].set_title(f"t = {t}")
        for axes, panel in zip(grid[:, column], shown, strict=True):
            axes.set(xlim=box[1], ylim=box[0, ::-1], xticks=[], yticks=[], facecolor="black")
            axes.set_aspect("equal")
            axes.text(0.03, 0.97, f"{len(panel):,}", c="white", va="top", transform=axes.transAxes)
    for axes, label in zip(grid[:, 0], tables, strict=True):
        axes.set_ylabel(label, parse_math=False)
    figure.supxlabel(f"Along {along}, {width:.3g} µm wide, with the number of nuclei", size=10)
    colours = ScalarMappable(Normalize(0, 1), "inferno" if smoothing else "viridis")
    meaning = "Nuclei per area" if smoothing else "Relative density"
    figure.colorbar(colours, ax=grid, shrink=0.7, aspect=30, label=f"{meaning}, over the peak")
    return figure


def _dots(column: np.ndarray, panels: list[pd.DataFrame], plane: list[str], along: str) -> None:
    panels = [panel.sort_values(along, ascending=False) for panel in panels]
    parts = [panel["density"].to_numpy() / max(len(panel) - 1, 1) for panel in panels]
    peak = max((np.quantile(part, 0.99) for part in parts if len(part)), default=0) or 1
    size = np.clip(6000 / max(1, *map(len, panels)), 0.8, 30)
    for axes, panel, part in zip(column, panels, parts, strict=True):
        x, y = panel[plane[1]], panel[plane[0]]
        axes.scatter(x, y, size, part / peak, vmin=0, vmax=1, linewidths=0, rasterized=True)


def _maps(column: np.ndarray, panels: list[pd.DataFrame], box: np.ndarray, sigma: float) -> None:
    extent = np.ptp(box, axis=1)
    bins = np.ceil(160 * extent / extent.max()).astype(int)
    blur = np.minimum(sigma * bins / extent, bins)
    maps = [
        gaussian_filter(np.histogramdd(panel.to_numpy(float), bins, box.tolist())[0], blur)
        / max(len(panel), 1)
        for panel in panels
    ]
    peak = np.max(maps) or 1
    for axes, image in zip(column, maps, strict=True):
        axes.imshow(image / peak, "inferno", vmin=0, vmax=1, extent=(*box[1], *box[0, ::-1]))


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
    figure, axes = _chart("Frame", "Nuclei")
    marker = "o" if len(counts) == 1 else None
    axes.plot(counts["t"], counts["real_count"], c="0.65", lw=3.5, marker=marker, label="Real")
    if fraction != 1:
        wanted = fraction * counts["real_count"]
        axes.plot(counts["t"], wanted, c="0.8", lw=3.5, label=f"{100 * fraction:.3g}% of real")
    axes.plot(counts["t"], counts["nucleus_count"], c="C0", marker=marker, label="Simulated")
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    return figure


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
    starts = tree.groupby("root")["place"].transform("min")
    tree = tree[starts < max_leaves].set_index("track_id")
    figure, axes = _chart("", "Frame", width=10)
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
    for label, table in _labelled(cycles).items():
        axes.scatter(table["birth"], table["cycle_length"], 12, alpha=0.5, lw=0, label=label)
    axes.set_ylim(bottom=0)
    return _with_legend(figure, axes)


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
    for label, table in _labelled(speeds).items():
        low, median, high = (table.groupby("t")["speed"].quantile(q) for q in (0.25, 0.5, 0.75))
        (line,) = axes.plot(median.index, median, label=label)
        axes.fill_between(median.index, low, high, color=line.get_color(), alpha=0.2, lw=0)
    axes.set_ylim(bottom=0)
    return _with_legend(figure, axes)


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
    for label, table in _labelled(displacements).items():
        moving = table[table["msd"] > 0]
        axes.loglog(moving["lag"], moving["msd"], ".-", label=label)
    return _with_legend(figure, axes)


def _labelled(tables: Tables) -> Mapping[str, pd.DataFrame]:
    return {"": tables} if isinstance(tables, pd.DataFrame) else tables


def _chart(x_label: str, y_label: str, *, width: float = 6) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    return figure, axes


def _with_legend(figure: Figure, axes: Axes) -> Figure:
    if axes.get_legend_handles_labels()[0]:
        for text in axes.legend(frameon=False).get_texts():
            text.set_parse_math(False)
    return figure

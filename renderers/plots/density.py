"""The density of nuclei in projections of a few frames, as in the paper's Figure 2."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from embryosim.agents.support.sampling import evenly
from embryosim.agents.table import POSITION
from embryosim.renderers.plots.charts import Tables, labelled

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
    tables = labelled(nuclei, "t") if smoothing else labelled(nuclei, "t", "density")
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
    meaning = "Nuclei per area" if smoothing else "Density"
    figure.colorbar(colours, ax=grid, shrink=0.7, aspect=30, label=f"{meaning} (1 is the peak)")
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

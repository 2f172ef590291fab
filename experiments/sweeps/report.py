"""A sweep's table as plots in a page."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from embryosim.experiments.reports.page import Picture, Section, write_page
from embryosim.experiments.sweeps.outcomes import LOG, TABLE

_OF_TRACKING = ("TRA", "link_recall", "BC(1)", "CT", "DET", "SEG", "f1", "seconds")
_OF_SEGMENTATION = ("f1", "recall", "precision", "SEG", "DET", "seconds")
_OF_EMBRYO = ("count_error", "shape", "speed", "flow", "cycle", "exits", "radius", "wrong_link")
_MOST_ROWS, _MOST_LINES = 200, 10


def varied(table: pd.DataFrame) -> list[str]:
    """Return the columns of the grid's settings."""
    return list(table.columns[: list(table).index("replicate")])


def main_scores(table: pd.DataFrame) -> list[str]:
    kind = _OF_TRACKING if "TRA" in table else _OF_SEGMENTATION if "f1" in table else _OF_EMBRYO
    return [name for name in kind if name in table and table[name].notna().any()]


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Return, as text, the mean and standard deviation of the main scores at each point."""
    rows, names = [], varied(table)
    for _, runs in table.groupby(names, sort=False, dropna=False) if names else [((), table)]:
        row = {name: str(runs[name].iloc[0]) for name in names}
        row["runs"] = str((runs["error"] == "").sum())
        for name in main_scores(table):
            spread = f" ± {runs[name].std():.3f}" if runs[name].count() > 1 else ""
            row[name] = f"{runs[name].mean():.3f}{spread}" if runs[name].count() else ""
        rows.append(row)
    return pd.DataFrame(rows)


def write_report(path: Path, title: str, table: pd.DataFrame) -> None:
    names, failed = varied(table), table[table["error"] != ""]
    text = f"{len(table):,} runs, of which {len(failed):,} failed. {TABLE} has every score of each."
    sections = [Section(text=text)]
    if "voxel" in table and table["voxel"].nunique() > 1 and "voxel_size" not in " ".join(names):
        text = "Note: the derived voxel size differs between runs. Set voxel_size to hold it."
        sections.append(Section(text=text))
    scored = table.drop(index=failed.index)
    changing = [name for name in names if scored[name].nunique() > 1]
    for name in changing if main_scores(table) else ():
        others = [other for other in changing if other != name]
        hue = next((other for other in others if table[other].nunique() <= _MOST_LINES), None)
        pooled = ["replicates", *(other for other in others if other != hue)]
        plots = [Picture(_plot(scored, name, hue, score)) for score in main_scores(table)]
        text = f"Mean and standard deviation over {' and '.join(pooled)}."
        sections.append(Section(f"Against {name}", text, pictures=plots, across=3))
    sections.append(_listing("Each point", "", summary(table)))
    if len(failed):
        text = f"The same command tries them again. {LOG} has the details."
        sections.append(_listing("Failed runs", text, failed[[*names, "seed", "error"]]))
    write_page(path, title, sections)


def _listing(heading: str, text: str, table: pd.DataFrame) -> Section:
    if len(table) > _MOST_ROWS:
        text = f"The first {_MOST_ROWS} of {len(table):,}. {text}"
    return Section(heading, text, list(table), list(table[:_MOST_ROWS].itertuples(index=False)))


def _plot(table: pd.DataFrame, name: str, hue: str | None, score: str) -> Figure:
    figure = Figure((4.4, 3.3), layout="constrained")
    axes = figure.subplots()
    numeric = table[name].dtype.kind in "iuf"
    places, values = (table[name], table[name].unique()) if numeric else table[name].factorize()
    lines = list(table.assign(_x=places).groupby(hue or (lambda _: ""), sort=False))
    drawn = []
    for i, (_, runs) in enumerate(lines):
        points = runs.groupby("_x")[score].agg(["mean", "std"])
        x = points.index + (0 if numeric else 0.4 * (i - (len(lines) - 1) / 2) / len(lines))
        style = "o-" if numeric else "o"
        drawn.append(
            axes.errorbar(x, points["mean"], points["std"].fillna(0), fmt=style, capsize=3)
        )
    if not numeric:
        labels = [_plain(value) for value in values]
        axes.set_xticks(range(len(values)), labels)
        if sum(map(len, labels)) > 36:
            axes.set_xticklabels(labels, rotation=25, ha="right")
        axes.set_xlim(-0.5, len(values) - 0.5)
    elif values.min() > 0 and values.max() >= 8 * values.min():
        axes.set_xscale("log")
        if len(values) <= _MOST_LINES:
            axes.set_xticks(values, [f"{value:g}" for value in values])
            axes.minorticks_off()
    axes.set(xlabel=_plain(name), ylabel=score)
    axes.spines[["top", "right"]].set_visible(False)
    if hue:
        labels = [_plain(label) for label, _ in lines]
        axes.legend(drawn, labels, title=_plain(hue), fontsize=8, title_fontsize=8, frameon=False)
    return figure


def _plain(value: object) -> str:
    """Return a short label that Matplotlib does not read as mathematics."""
    text = str(value)
    return (text if len(text) <= 24 else f"…{text[-23:]}").replace("$", r"\$")

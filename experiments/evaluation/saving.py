"""Write a page, alone or in a folder with its scores and tables. Every task saves this way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from embryosim.agents.support.atomic import atomic

if TYPE_CHECKING:
    import pandas as pd

    from embryosim.experiments.reports.page import Section

PAGE, SCORES = "evaluation.html", "scores.json"


def check_output(path: Path, tables: Iterable[str] = (), *, overwrite: bool) -> dict[str, Path]:
    """Return the files that `path` stands for, and refuse it if one of them is in the way."""
    files = {name: path / name for name in (PAGE, SCORES, *(f"{name}.csv" for name in tables))}
    if path.suffix.lower() in (".html", ".htm"):
        files = {PAGE: path}
    elif path.is_file():
        raise ValueError(f"{path} is a file: give a name that ends in .html, or a folder")
    for file in files.values():
        if file.is_dir():
            raise ValueError(f"{file} is a folder: choose another name")
        if file.exists() and not overwrite:
            raise ValueError(f"{file} exists: choose another name, or replace it with --overwrite")
    return files


def save_page(
    path: str | PathLike[str],
    title: str,
    sections: Callable[[], Sequence["Section"]],
    *,
    scores: str,
    tables: Mapping[str, "pd.DataFrame"],
    overwrite: bool,
) -> Path:
    """Write the page and, into a folder, the JSON of the `scores` and the `tables` too. Return the
    page's path. `sections` is called only once the place is known to be free."""
    from embryosim.experiments.reports.page import write_page
    from embryosim.models.tracks.formats.table import write_csv

    files = check_output(Path(path), tables, overwrite=overwrite)
    page = files.pop(PAGE)
    write_page(page, title, sections())
    for name, file in files.items():
        with atomic(file) as staged:
            if name == SCORES:
                staged.write_text(scores, encoding="utf-8")
            else:
                write_csv(tables[file.stem], staged)
    return page

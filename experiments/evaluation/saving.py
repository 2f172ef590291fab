"""What every task returns: findings that print, and that save as JSON, tables and a page."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from embryosim.agents.support.atomic import atomic
from embryosim.experiments.reports.page import Section, write_page
from embryosim.models.tracks.formats.table import write_csv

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


class Report(ABC):
    """Its `notes` say what had to be assumed."""

    notes: list[str]

    @property
    @abstractmethod
    def title(self) -> str:
        """Of the page."""

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """Return what the JSON holds."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that are saved as CSV, by name."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """Return the parts of the page."""

    def note_sections(self) -> list[Section]:
        return [Section(text=f"Note: {note}") for note in self.notes]

    def to_json(self) -> str:
        """Return the scores, the main tables as lists of rows, and the notes; NaN becomes null."""
        text = json.dumps(self.content(), default=lambda table: table.to_dict("records"))
        return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the page to a path that ends in .html, or else the page, scores.json and the tables
        into that folder. Return the page's path."""
        tables = self.tables()
        files = check_output(Path(path), tables, overwrite=overwrite)
        page = files.pop(PAGE)
        write_page(page, self.title, self.sections())
        for name, file in files.items():
            with atomic(file) as staged:
                if name == SCORES:
                    staged.write_text(self.to_json(), encoding="utf-8")
                else:
                    write_csv(tables[file.stem], staged)
        return page

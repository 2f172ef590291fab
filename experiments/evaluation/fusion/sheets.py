"""What the sheets of a fusion and of a registration share."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from embryosim.experiments.evaluation.sheets import Sheet
from embryosim.experiments.evaluation.tally import Scores
from embryosim.experiments.reports.page import Section


@dataclass(eq=False, repr=False, kw_only=True)
class ViewsSheet(Sheet):
    """Printing it shows the scores and the first of its tables, which is also part of the JSON."""

    CAPTION: ClassVar[str]
    """Of that first table."""

    name: str
    summary: str
    """A sentence on what the result was scored against."""
    samples: Scores
    notes: list[str]

    @staticmethod
    @abstractmethod
    def details(sheets: Mapping[str, Any]) -> list[Section]:
        """Return what a page shows of these results below their scores."""

    @property
    def title(self) -> str:
        return f"Scores of {self.name}"

    def __repr__(self) -> str:
        lines = [self.summary, "", *("{:<20}{:>9}  {}".format(*row) for row in self._rows())]
        if len(table := getattr(self, self.TABLES[0]).dropna(axis=1, how="all")):
            lines += ["", self.CAPTION, table.to_string(index=False, float_format="{:.3f}".format)]
        return "\n".join(lines)

    def content(self) -> dict[str, Any]:
        return self.scores | {self.TABLES[0]: getattr(self, self.TABLES[0]), "notes": self.notes}

    def sections(self) -> list[Section]:
        scores = Section("Scores", self.summary, table=self._rows())
        return [*self.note_sections(), scores, *self.details({self.name: self})]

    def _rows(self) -> list[tuple[str, str, str]]:
        return [
            (name, measure.text(self.scores[name]), measure.meaning)
            for name, measure in self.MEASURES.items()
            if not np.isnan(self.scores[name])
        ]

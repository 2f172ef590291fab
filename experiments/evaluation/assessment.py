"""What an evaluation found, as scores and tables."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation import breakdown, findings
from embryosim.experiments.evaluation.lineage_scores import error_free_table
from embryosim.experiments.evaluation.lineages import mothers
from embryosim.experiments.evaluation.matching import Matching
from embryosim.experiments.evaluation.scoring import all_scores, frame_measures
from embryosim.experiments.evaluation.sheets import Sheet
from embryosim.experiments.evaluation.sides import Side
from embryosim.experiments.evaluation.summary import MAIN_SCORES, score_groups, size_line
from embryosim.experiments.evaluation.tally import Scores, Tally


class Assessment(Sheet):
    """All of an `Evaluation` but its page, which is drawn from this."""

    MEASURES = MAIN_SCORES
    TABLES = ("frames", "nuclei", "false_objects", "breakdown", "lineages")

    def __init__(self, matching: Matching, truth: Side, result: Side, notes: list[str]) -> None:
        self.matching, self.truth, self.result, self.notes = matching, truth, result, notes

    def __repr__(self) -> str:
        return f"{type(self).__name__}(scores={self.scores}, notes={self.notes})"

    def __str__(self) -> str:
        """The main scores and the findings, as the command prints them."""
        groups = [
            "\n".join(
                [f"{rule}.", *(f"{name:<20}{value:>7}  {text}" for name, value, text in rows)]
            )
            for rule, rows in score_groups(self.scores).items()
        ]
        return "\n\n".join([size_line(self.scores), *groups, "\n".join(self.findings)]).strip()

    @property
    def title(self) -> str:
        return f"{self.result.name} against {self.truth.name}"

    @cached_property
    def samples(self) -> Scores:  # type: ignore[override]
        return all_scores(self.matching, Tally())

    @cached_property
    def frames(self) -> pd.DataFrame:
        """The measures of each frame."""
        matching, (true, found) = self.matching, self.matching.detections
        names = [frame.name for frame in self.truth.labels or self.result.labels]
        table = pd.DataFrame({"t": matching.frames})
        table["name"] = names or [f"frame {t}" for t in matching.frames]
        border = true[true["outcome"] == "border"]
        for name, objects in (("true", true), ("found", found), ("border", border)):
            table[name] = np.bincount(objects["t"], minlength=len(table))
        measures, weights = frame_measures(matching, Tally())
        for name, values in measures.items():
            table[name] = np.where(weights[0] > 0, values[0], np.nan)
        outlines = matching.outlines
        return table.join(outlines.frames) if outlines and matching.outlined else table

    @cached_property
    def nuclei(self) -> pd.DataFrame:
        """Each true nucleus in each frame: what makes it hard, and what became of it."""
        matching, true, found = self.matching, self.matching.true, self.matching.found
        table = self._numbered(true.filter(["t", "label", "track_id", *POSITION]))
        table = table.join(breakdown.factors(true, matching.frames))
        table["result_label"] = np.append(found["label"].to_numpy(), 0)[matching.cover]
        table = table.join(true.filter(["iou", "distance", "outcome"]))
        table["false_beside"] = breakdown.false_beside(true, found[found["outcome"] == "false"])
        if matching.tracked:
            divisions = [matching.divisions[1], mothers(true)]
            table["link"] = pd.Categorical(matching.links)
            table["division"] = pd.Categorical(np.select(divisions, ["found", "missed"], "none"))
        return table

    @cached_property
    def false_objects(self) -> pd.DataFrame:
        """The result's objects that stand for no nucleus."""
        false = self.matching.found.query("outcome == 'false'")
        return self._numbered(false.filter(["t", "label", *POSITION, "radius"]))

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """The errors in bins of depth, signal-to-noise ratio, crowding, speed, phase and more."""
        return breakdown.breakdown(self.nuclei)

    @cached_property
    def lineages(self) -> pd.DataFrame:
        """For each number of `frames`, the `lineages` that last so long from some nucleus on, and
        the fraction of them that stay `error_free`. Without tracks, it is empty."""
        if not self.matching.tracked:
            return pd.DataFrame(columns=["frames", "lineages", "error_free"])
        return error_free_table(self.matching)

    @cached_property
    def findings(self) -> list[str]:
        """Where the result is worst, in a few sentences."""
        return findings.findings(self.nuclei, self.individuals)

    @property
    def individuals(self) -> np.ndarray:
        """A number for each row of `nuclei` that is the same for one nucleus in all its frames."""
        return np.asarray(self.matching.true.get("track", self.matching.true.index))

    def content(self) -> dict[str, Any]:
        names = ("breakdown", "lineages", "findings", "notes")
        return self.scores | {name: getattr(self, name) for name in names}

    def _numbered(self, objects: pd.DataFrame) -> pd.DataFrame:
        return objects.assign(t=self.matching.frames[objects["t"]])

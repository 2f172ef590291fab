"""The one form that every truth and result take: two tables of objects, and which is which."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.masks import Field, MaskOverlaps
from embryosim.segmentation.metrics.label_overlaps import TOUCHING_IOU

ERRORS = ("missed", "merged", "split", "misshapen")
"""The outcomes of a nucleus beside `matched` and `border`."""
JUDGED_LINKS = ("right", "wrong", "missing")


@dataclass(frozen=True)
class Matching:
    true: pd.DataFrame
    """Each object's `t`, `label`, position and `outcome`; `before` and `track` if it is tracked;
    and what the simulation knows of it. `t` counts the frames that are scored, from 0."""
    found: pd.DataFrame
    cover: np.ndarray
    """The found row that stands for each true object, or -1."""
    frames: np.ndarray
    """The number of each frame that is scored."""
    fields: Sequence[Field]
    """Of each frame, if there are images."""
    outlines: MaskOverlaps | None = None
    """The truth's outlines, wherever it has them, with the result's."""
    outlined: bool = False
    """Whether the truth's outlines cover all frames, so that matches go by their IoU."""

    @property
    def tracked(self) -> bool:
        return "before" in self.true and "before" in self.found

    @property
    def detections(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The true and the found objects that recall and precision count."""
        source = self.outlines if self.outlines and self.outlined else self
        return source.true, source.found

    @cached_property
    def partner(self) -> np.ndarray:
        """The found row that stands for each true object and for no other, or -1."""
        alone = np.bincount(self.cover + 1, minlength=1)[self.cover + 1] == 1
        return np.where(alone, self.cover, -1)

    @cached_property
    def links(self) -> np.ndarray:
        """What became of the link that leads to each true object.

        It is `right`; `wrong` (it comes from another object); `missing`; `undetected` (one of its
        ends has no partner); or there is `none`.
        """
        before, partner = self.true["before"].to_numpy(), self.partner
        chosen = np.append(self.found["before"].to_numpy(), -1)[partner]
        outcomes = {
            "none": before < 0,
            "undetected": (partner < 0) | (partner[before] < 0),
            "missing": chosen < 0,
            "right": chosen == partner[before],
        }
        return np.select(list(outcomes.values()), list(outcomes), "wrong")


def with_outcomes(
    true: pd.DataFrame,
    found: pd.DataFrame,
    cover: np.ndarray,
    outlines: MaskOverlaps | None,
    margin: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add each object's `outcome`, by the `outlines` of both tables or else by the `cover`.

    A nucleus whose centre lies less than `margin` µm inside the field is at the `border`. So is an
    object that stands for such a nucleus, or lies in the margin and matches none. Other objects of
    the result are `matched`, `false`, or `flawed` if they stand for a nucleus without matching it.
    """
    border = _edges(true) < margin
    nucleus, covers = np.full(len(found), -1), np.isin(np.arange(len(found)), cover)
    if outlines:
        pairs = outlines.pairs.sort_values("iou", kind="stable")
        nucleus[pairs["found"]] = pairs["true"]
        true, outcome = true.assign(iou=outlines.best_iou("true")), outlines.outcomes()
        false = (outlines.best_iou("found") < TOUCHING_IOU) & ~covers
    else:
        for rows in (np.flatnonzero((cover >= 0) & side) for side in (border, ~border)):
            nucleus[cover[rows]] = rows
        shared = np.bincount(cover[~border] + 1, minlength=len(found) + 1)[cover + 1] > 1
        outcome, false = np.select([cover < 0, shared], ["missed", "merged"], "matched"), ~covers
    outcomes = {
        "matched": np.isin(np.arange(len(found)), cover[(outcome == "matched") & ~border]),
        "border": np.append(border, False)[nucleus] | (_edges(found).clip(0) < margin),
        "false": false,
    }
    return (
        true.assign(outcome=pd.Categorical(np.where(border, "border", outcome))),
        found.assign(
            outcome=pd.Categorical(np.select(list(outcomes.values()), list(outcomes), "flawed"))
        ),
    )


def _edges(objects: pd.DataFrame) -> np.ndarray:
    return np.broadcast_to(objects.get("edge", np.inf), len(objects))

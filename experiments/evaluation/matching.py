"""The one form that every truth and result take: two tables of objects, and which is which."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.lineages import track_table
from embryosim.experiments.evaluation.masks import Field, MaskOverlaps
from embryosim.segmentation.metrics.label_overlaps import TOUCHING_IOU

ERRORS = ("missed", "merged", "split", "misshapen")
"""The outcomes of a nucleus beside `matched` and `border`."""
JUDGED_LINKS = ("right", "wrong", "missing")
TOLERANCES = range(4)
"""Frames by which a division may be early or late: the i of BC(i)."""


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

    @cached_property
    def tracks(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `track_table` of the truth and of the result."""
        return track_table(self.true), track_table(self.found)

    @cached_property
    def divisions(self) -> np.ndarray:
        """Whether each true object divides and the result agrees, for each of the `TOLERANCES`.

        The mothers must be partners in the last frame that they share, and each daughter with
        another in the first that they share. Their ends and starts may differ by the tolerance.
        """
        ours, theirs = self.tracks
        rows = np.flatnonzero(self.partner >= 0)
        t = self.true["t"].to_numpy()[rows]
        a = ours.loc[self.true["track"].to_numpy()[rows]].reset_index()
        b = theirs.loc[self.found["track"].to_numpy()[self.partner[rows]]].reset_index()
        lags = abs(a[["start", "end"]] - b[["start", "end"]])
        pairs = a.join(b.add_suffix("_found")).join(lags.add_suffix("_lag"))
        alike = (a["children"] > 1) & (a["children"] == b["children"])
        families = pairs[alike & (t == np.minimum(a["end"], b["end"]))].merge(
            pairs[t == np.maximum(a["start"], b["start"])],
            left_on=["track", "track_found"],
            right_on=["parent", "parent_found"],
            suffixes=("", "_child"),
        )
        hits = np.zeros((len(TOLERANCES), len(self.true)), bool)
        for i in TOLERANCES:
            near = families[(families["end_lag"] <= i) & (families["start_lag_child"] <= i)]
            near = near.drop_duplicates(["track_found", "track_child"])
            daughters = near.groupby(["track", "track_found"])["track_found_child"]
            hits[i, near["last_row"][daughters.transform("nunique") == near["children"]]] = True
        return hits


def judged_by_outlines(masks: MaskOverlaps, margin: float) -> MaskOverlaps:
    """Give the objects their `outcome` by how they overlap, and the true ones their `iou`."""
    pairs, cover = masks.pairs.sort_values("iou", kind="stable"), masks.cover()
    nucleus = np.full(len(masks.found), -1)
    nucleus[pairs["found"]] = pairs["true"]
    touching = (masks.best_iou("found") >= TOUCHING_IOU) | masks.found.index.isin(cover)
    true = masks.true.assign(iou=masks.best_iou("true"), outcome=masks.outcomes())
    true, found = _with_border(true, masks.found, cover, nucleus, ~touching, margin)
    return replace(masks, true=true, found=found)


def judged_by_cover(
    true: pd.DataFrame, found: pd.DataFrame, cover: np.ndarray, margin: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give points or markers and the result's objects their `outcome` by the `cover` alone."""
    border, nucleus = _edges(true) < margin, np.full(len(found), -1)
    for rows in (np.flatnonzero((cover >= 0) & side) for side in (border, ~border)):
        nucleus[cover[rows]] = rows
    shared = np.bincount(cover[~border] + 1, minlength=len(found) + 1)[cover + 1] > 1
    true = true.assign(outcome=np.select([cover < 0, shared], ["missed", "merged"], "matched"))
    return _with_border(true, found, cover, nucleus, nucleus < 0, margin)


def _with_border(
    true: pd.DataFrame,
    found: pd.DataFrame,
    cover: np.ndarray,
    nucleus: np.ndarray,
    false: np.ndarray,
    margin: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Complete the outcomes. Each found object stands for a `nucleus`, or -1, and may be `false`.

    A nucleus whose centre lies less than `margin` µm inside the field is at the `border`. So is an
    object that stands for such a nucleus, or lies in the margin and matches none. Other objects of
    the result are `matched`, `false`, or `flawed` if they stand for a nucleus without matching it.
    """
    border = _edges(true) < margin
    ours = pd.Categorical(true["outcome"].mask(border, "border"))
    outcomes = {
        "matched": found.index.isin(cover[ours == "matched"]),
        "border": np.append(border, False)[nucleus] | (_edges(found).clip(0) < margin),
        "false": false,
    }
    theirs = pd.Categorical(np.select(list(outcomes.values()), list(outcomes), "flawed"))
    return true.assign(outcome=ours), found.assign(outcome=theirs)


def _edges(objects: pd.DataFrame) -> np.ndarray:
    return np.broadcast_to(objects.get("edge", np.inf), len(objects))

"""Scores of whole tracks and lineages.

CT, TF and CCA are the Cell Tracking Challenge's (Ulman et al. 2017). CHOTA (Kaiser et al. 2024) and
identity switches follow a nucleus from division to division, across gaps.
"""

import numpy as np
import pandas as pd

from embryosim.agents.support.kernels import kernel
from embryosim.experiments.evaluation.lineages import child_counts, identities, track_table
from embryosim.experiments.evaluation.matching import Matching
from embryosim.experiments.evaluation.tally import Scores, Tally, ratio

SPANS = (5, 10, 20, 50, 100)
"""The N of the scores `error_free(N)`, as far as a lineage lasts that long."""


def lineage_scores(matching: Matching, tally: Tally) -> Scores:
    ours, theirs = track_table(matching.true), track_table(matching.found)
    scores = _complete_tracks(matching, ours, theirs, tally)
    scores["CCA"] = _cycle_accuracy(matching, ours, theirs, tally)
    return scores | _identity_scores(matching, tally) | _error_free_scores(matching, tally)


def _complete_tracks(
    matching: Matching, ours: pd.DataFrame, theirs: pd.DataFrame, tally: Tally
) -> Scores:
    """CT is the F1 of tracks that are right from their first frame to their last. TF is the longest
    part of a true track that one found track follows, averaged over those that are followed."""
    true, found = matching.true, matching.found
    others = np.append(found["track"].to_numpy(), -1)[matching.partner]
    steps = true[["track", "t"]].assign(other=others).sort_values(["track", "t"])
    run = (steps[["track", "other"]].diff() != 0).any(axis=1).cumsum()
    runs = steps.groupby([run, "track", "other"]).size().reset_index(["track", "other"], name="n")
    runs = runs[runs["other"] >= 0]
    runs["fraction"] = runs["n"] / ours["length"].loc[runs["track"]].to_numpy()
    whole = runs[runs["fraction"] == 1]
    complete = whole["track"][whole["n"] == theirs["length"].loc[whole["other"]].to_numpy()]
    # The Challenge credits a found track with nothing after the first true one that it completes.
    completed = runs["other"].map(whole.groupby("other")["track"].min())
    fractions = runs[~(runs["track"] > completed)].groupby("track")["fraction"].max()

    starts = true.iloc[ours["first_row"]]
    real, claimed = tally(starts), tally(found.iloc[theirs["first_row"]])
    followed = ours.index.isin(fractions.index)
    summed = tally(starts, fractions.reindex(ours.index, fill_value=0.0).astype(float))
    return {
        "CT": ratio(2 * tally(starts, ours.index.isin(complete)), (real > 0) * (real + claimed)),
        "TF": ratio(summed, np.maximum(tally(starts, followed), real > 0)),
    }


def _cycle_accuracy(
    matching: Matching, ours: pd.DataFrame, theirs: pd.DataFrame, tally: Tally
) -> np.ndarray:
    """CCA is 1 minus the largest gap between the two distributions of complete cycles' lengths."""
    curves = []
    for objects, tracks in ((matching.true, ours), (matching.found, theirs)):
        dividing = tracks[tracks["children"] > 1]
        cycles = dividing[dividing["parent"].isin(dividing.index)]
        starts, longest = objects.iloc[cycles["first_row"]], len(matching.frames)
        counts = tally.by(starts, cycles["length"], longest + 1).cumsum(axis=1)
        curves.append(ratio(counts, counts[:, -1:]))
    accuracy = np.nan_to_num(1 - abs(curves[0] - curves[1]).max(axis=1))
    return np.where(np.isnan(curves[0][:, 0]), np.nan, accuracy)


def _identity_scores(matching: Matching, tally: Tally) -> Scores:
    """CHOTA is the root of the mean overlap of a covered nucleus's true and found lineage, where a
    lineage is a nucleus's ancestors and descendants. False and uncovered objects count as 0."""
    true, found, cover = matching.true, matching.found, matching.cover
    (ours, our_parents), (theirs, their_parents) = identities(true), identities(found)
    rows = np.flatnonzero(cover >= 0)
    rows = rows[np.lexsort((true["t"].to_numpy()[rows], ours[rows]))]
    a, b = ours[rows], theirs[cover[rows]]
    switches = np.zeros(len(true), bool)
    switches[rows[1:]] = (a[1:] == a[:-1]) & (b[1:] != b[:-1])

    covered = np.bincount(cover[rows], minlength=len(found))
    width = max(len(their_parents), 1)
    keys, pair, counts = np.unique(a * width + b, return_inverse=True, return_counts=True)
    i, j = np.divmod(keys, width)
    common = _common_objects(i, j, counts, our_parents, their_parents)
    our_sizes = _lineage_sums(our_parents, np.bincount(ours))
    their_sizes = _lineage_sums(their_parents, np.bincount(theirs.repeat(np.maximum(covered, 1))))
    overlap = np.zeros(len(true))
    overlap[rows] = (common / (our_sizes[i] + their_sizes[j] - common))[pair]
    real = tally(true)
    mean = ratio(tally(true, overlap), (real > 0) * (real + tally(found, covered == 0)))
    return {"CHOTA": np.sqrt(mean), "identity_switches": tally(true, switches)}


@kernel
def _lineage_sums(parents: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Add up `values` over each identity's lineage. Parents come before their children."""
    below, above = values.copy(), np.zeros_like(values)
    for child in range(len(parents) - 1, -1, -1):
        if parents[child] >= 0:
            below[parents[child]] += below[child]
    for child, parent in enumerate(parents):
        if parent >= 0:
            above[child] = above[parent] + values[parent]
    return below + above


@kernel
def _common_objects(
    ours: np.ndarray,
    theirs: np.ndarray,
    counts: np.ndarray,
    our_parents: np.ndarray,
    their_parents: np.ndarray,
) -> np.ndarray:
    """Return, for each pair of a true and a found identity, the `counts` of all pairs that lie in
    both their lineages. The pairs are sorted."""
    enters, leaves = _nested_spans(their_parents)
    starts = np.searchsorted(ours, np.arange(len(our_parents) + 1))
    common = np.zeros_like(counts)
    for p in range(len(ours)):
        ancestor = ours[p]
        while ancestor >= 0:
            for q in range(starts[ancestor], starts[ancestor + 1]):
                if enters[theirs[p]] < leaves[theirs[q]] and enters[theirs[q]] < leaves[theirs[p]]:
                    common[p] += counts[q]
                    common[q] += counts[p] * (ancestor != ours[p])
            ancestor = our_parents[ancestor]
    return common


@kernel
def _nested_spans(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each identity a span of numbers, which overlaps just those of its lineage."""
    sizes = np.ones_like(parents)
    for child in range(len(parents) - 1, -1, -1):
        if parents[child] >= 0:
            sizes[parents[child]] += sizes[child]
    starts, free = np.empty_like(parents), np.zeros(len(parents) + 1, np.int64)
    for child, parent in enumerate(parents):  # the last entry of `free` serves the roots
        starts[child] = free[parent]
        free[parent] += sizes[child]
        free[child] = starts[child] + 1
    return starts, starts + sizes


def _error_free_scores(matching: Matching, tally: Tally) -> Scores:
    true, (lasts, clean, judged) = matching.true, _spans(matching)
    roots, flawless = (true["before"].to_numpy() < 0) & judged, clean > lasts
    shares = error_free_curve(matching, tally)[1]
    return {
        "error_free_lineages": ratio(tally(true, roots & flawless), tally(true, roots)),
        **{f"error_free({n})": shares[:, n] for n in SPANS if n < shares.shape[1]},
    }


def error_free_curve(matching: Matching, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
    """Return, for N = 0, 1 and so on, the nuclei whose lineage lasts N more frames, and the
    fraction of these lineages that have no error for so long. Both are (samples, N)."""
    true, (lasts, clean, _) = matching.true, _spans(matching)
    inside, count = true["outcome"].to_numpy() != "border", lasts.max(initial=0) + 1

    def reaching(spans: np.ndarray) -> np.ndarray:
        ending = tally.by(true, spans.clip(0), count, inside & (spans >= 0))
        return ending[:, ::-1].cumsum(axis=1)[:, ::-1]

    lineages = reaching(lasts)
    return lineages, ratio(reaching(np.minimum(lasts, clean - 1)), lineages)


def _spans(matching: Matching) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, for each true object, the frames until its lineage ends, the frames until its first
    error, and whether any of it lies within the border.

    An error is a nucleus without a partner, a link that is not right, or a false division. What
    happens to a nucleus at the border, or to its links, is none.
    """
    true, partner = matching.true, matching.partner
    t, before = true["t"].to_numpy(), true["before"].to_numpy()
    inside = true["outcome"].to_numpy() != "border"
    extra = np.append(child_counts(matching.found), 0)[partner] > child_counts(true)
    broken = (before >= 0) & inside & inside[before] & ((matching.links != "right") | extra[before])
    last, error = t.copy(), np.where(inside & (partner < 0), t, np.iinfo(np.int32).max)
    for _, rows in sorted(true.groupby("t").indices.items(), reverse=True):
        rows = rows[before[rows] >= 0]
        np.maximum.at(last, before[rows], last[rows])
        np.minimum.at(error, before[rows], np.where(broken[rows], t[rows], error[rows]))
        np.logical_or.at(inside, before[rows], inside[rows])
    return last - t, error - t, inside

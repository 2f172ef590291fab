"""Scores of whole tracks and lineages.

CT, TF and CCA are the Cell Tracking Challenge's (Ulman et al. 2017). CHOTA (Kaiser et al. 2024) and
identity switches follow a nucleus from division to division, across gaps.
"""

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.lineages import child_counts, identities
from embryosim.experiments.evaluation.matching import Matching
from embryosim.experiments.evaluation.tally import Scores, Tally, ratio

SPANS = (5, 10, 20, 50, 100)
"""The N of the scores `error_free(N)`, as far as a lineage lasts that long."""


def lineage_scores(matching: Matching, tally: Tally) -> Scores:
    parts = _complete_tracks, _cycle_accuracy, _identity_scores, _error_free_scores
    return {name: score for part in parts for name, score in part(matching, tally).items()}


def _complete_tracks(matching: Matching, tally: Tally) -> Scores:
    """CT is the F1 of tracks that are right from their first frame to their last. TF is the longest
    part of a true track that one found track follows, averaged over those that are followed."""
    true, found, (ours, theirs) = matching.true, matching.found, matching.tracks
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


def _cycle_accuracy(matching: Matching, tally: Tally) -> Scores:
    """CCA is 1 minus the largest gap between the two distributions of complete cycles' lengths."""
    curves = []
    for objects, tracks in zip((matching.true, matching.found), matching.tracks, strict=True):
        dividing = tracks[tracks["children"] > 1]
        cycles = dividing[dividing["parent"].isin(dividing.index)]
        starts, longest = objects.iloc[cycles["first_row"]], len(matching.frames)
        counts = tally.by(starts, cycles["length"], longest + 1).cumsum(axis=1)
        curves.append(ratio(counts, counts[:, -1:]))
    accuracy = np.nan_to_num(1 - abs(curves[0] - curves[1]).max(axis=1))
    return {"CCA": np.where(np.isnan(curves[0][:, 0]), np.nan, accuracy)}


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
    spans = [ends[j] for ends in _nested_spans(their_parents)]
    common = _common_objects(i, our_parents, spans, counts)
    our_sizes = _lineage_sums(our_parents, np.bincount(ours))
    their_sizes = _lineage_sums(their_parents, np.bincount(theirs.repeat(np.maximum(covered, 1))))
    overlap = np.zeros(len(true))
    overlap[rows] = (common / (our_sizes[i] + their_sizes[j] - common))[pair]
    real = tally(true)
    mean = ratio(tally(true, overlap), (real > 0) * (real + tally(found, covered == 0)))
    return {"CHOTA": np.sqrt(mean), "identity_switches": tally(true, switches)}


def _tree_sums(parents: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the `values` of each identity with those of its ancestors, and of its descendants.
    Each round doubles the generations that the sums reach."""
    upward = downward = values
    while (linked := parents >= 0).any():
        upward = upward + np.append(upward, 0)[parents]
        downward = downward + np.bincount(parents[linked], downward[linked], len(values))
        parents = np.append(parents, -1)[parents]
    return upward, downward


def _lineage_sums(parents: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.add(*_tree_sums(parents, values)) - values


def _nested_spans(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each identity a span of numbers, which overlaps just those of its lineage."""
    sizes = _tree_sums(parents, np.ones_like(parents))[1].astype(np.int64)
    elder_siblings = pd.Series(sizes).groupby(parents).cumsum().to_numpy() - sizes
    starts = _tree_sums(parents, elder_siblings + 1)[0] - 1
    return starts, starts + sizes


def _common_objects(
    ours: np.ndarray, parents: np.ndarray, spans: list[np.ndarray], counts: np.ndarray
) -> np.ndarray:
    """Return, for each pair of a true identity (`ours`) and a found one (with its nested `spans`),
    the `counts` of all pairs that lie in both their lineages."""
    starts, stops = spans
    width = stops.max(initial=0) + 1

    def counts_below(keys: np.ndarray, limits: np.ndarray) -> np.ndarray:
        order = np.argsort(keys)
        return np.r_[0, counts[order].cumsum()][keys[order].searchsorted(limits)]

    def overlapping(own: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Count the pairs whose span overlaps a pair's, among the `others` that equal its `own`."""
        begun = counts_below(others * width + starts, own * width + stops)
        return begun - counts_below(others * width + stops, own * width + starts + 1)

    common, ancestors = overlapping(ours, ours), parents[ours]
    while (ancestors >= 0).any():
        common += overlapping(ancestors, ours) + overlapping(ours, ancestors)
        ancestors = np.append(parents, -1)[ancestors]
    return common


def _error_free_scores(matching: Matching, tally: Tally) -> Scores:
    true, (lasts, clean, judged) = matching.true, _spans(matching)
    roots, shares = (true["before"].to_numpy() < 0) & judged, _curve(true, lasts, clean, tally)[1]
    return {
        "error_free_lineages": ratio(tally(true, roots & (clean > lasts)), tally(true, roots)),
        **{f"error_free({n})": shares[:, n] for n in SPANS if n < shares.shape[1]},
    }


def error_free_table(matching: Matching) -> pd.DataFrame:
    """Return the `lineages` that last each number of `frames`, and the `error_free` fraction."""
    lineages, shares = _curve(matching.true, *_spans(matching)[:2], Tally())
    table = pd.DataFrame({"lineages": lineages[0], "error_free": shares[0]})
    return table[table["lineages"] > 0].reset_index(names="frames")


def _curve(
    true: pd.DataFrame, lasts: np.ndarray, clean: np.ndarray, tally: Tally
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for N = 0, 1 and so on, the nuclei whose lineage lasts N more frames, and the
    fraction of these lineages that have no error for so long. Both are (samples, N)."""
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

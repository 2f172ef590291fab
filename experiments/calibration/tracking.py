"""Follow nuclei from sample to sample. Each keeps its own brightness, so a change shows fading."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.table import POSITION
from embryosim.experiments.calibration.samples import Survey

_FURTHEST = 2.0
"""Radii that a nucleus usually moves in a frame, at most."""
_FEWEST_LINKS = 30
_AGREEMENT = 0.6
"""Share of the nuclei that must find a partner, and of the links that must join equal labels."""


def follow(nuclei: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Number each nucleus's `run` of successive frames, and its `track`.

    Within a run, nuclei that are each other's nearest are one. Labels that agree with these links
    are taken for tracks, and so bridge the frames that were not read.
    """
    frames = [(survey.samples[number], group) for number, group in nuclei.groupby("sample")]
    runs, tracks = nuclei["sample"].to_numpy().copy(), np.arange(len(nuclei))
    given, agreeing = np.zeros(len(nuclei), np.int64), []
    for sample, group in frames:
        given[group.index] = 0 if sample.given is None else sample.given[group["label"]]
    for (first, before), (second, after) in pairwise(frames):
        if first.frame + 1 != second.frame or first.image.shape != second.image.shape:
            continue
        old = (before[POSITION].to_numpy() + first.start) * survey.voxel_size
        new = (after[POSITION].to_numpy() + second.start) * survey.voxel_size
        (steps, forwards), (_, backwards) = KDTree(new).query(old), KDTree(old).query(new)
        mutual = backwards[forwards] == np.arange(len(old))
        near = mutual & (steps < _FURTHEST * before["radius"].median())
        if near.sum() < _AGREEMENT * max(len(old), len(new)):
            continue
        sources, targets = before.index[mutual], after.index[forwards[mutual]]
        runs[after.index], tracks[targets] = runs[before.index[0]], tracks[sources]
        agreeing += list(given[sources] == given[targets])
    named = len(agreeing) >= _FEWEST_LINKS and np.mean(agreeing) > _AGREEMENT and given.all()
    return nuclei.assign(run=runs, track=given if named else tracks)

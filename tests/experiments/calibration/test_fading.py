"""Following nuclei, and the two ways to tell how fast they dim."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from embryosim.experiments.calibration.dimming import Dimming
from embryosim.experiments.calibration.samples import Sample, Survey
from embryosim.experiments.calibration.tracking import follow

RATE, COUNT = 0.01, 400


def two_frames(rng, *, lineage=0.0, map_error=0.0, followed=True):
    """Return nuclei and their paths. With `lineage`, the deep ones are dim by descent as well."""
    depth = rng.uniform(0, 60, COUNT)
    own = rng.normal(0, 0.2, COUNT) - lineage * RATE * depth
    paths = np.append(depth, depth + rng.normal(0, 2, COUNT))
    logs = np.tile(own, 2) - RATE * paths + rng.normal(0, 0.005, 2 * COUNT)
    sample = np.repeat([0, 1], COUNT)
    nuclei = pd.DataFrame(
        {"sample": sample, "radius": 4.0, "brightness": np.exp(logs - sample / 9)}
    )
    nuclei["track"] = nuclei.index % COUNT if followed else nuclei.index
    return nuclei, pd.Series(paths + rng.normal(0, map_error, 2 * COUNT))


@pytest.mark.parametrize(("followed", "expected"), [(False, 1.8 * RATE), (True, RATE)])
def test_following_nuclei_tells_fading_from_descent(followed, expected):
    nuclei, paths = two_frames(np.random.default_rng(0), lineage=0.8, followed=followed)
    assert Dimming(nuclei).rate(paths).value == approx(expected, rel=0.08)


def test_nuclei_that_stand_still_tell_as_much_as_one_frame():
    nuclei, paths = two_frames(np.random.default_rng(0))
    once, twice = nuclei[:COUNT], np.tile(np.arange(COUNT), 2)
    nuclei["brightness"], still = nuclei["brightness"][twice].to_numpy(), paths[twice].to_numpy()
    assert Dimming(nuclei).rate(pd.Series(still)) == approx(Dimming(once).rate(paths), rel=0.01)


def test_a_poor_map_of_tissue_does_not_flatten_the_rate():
    nuclei, paths = two_frames(np.random.default_rng(0), map_error=3)
    assert Dimming(nuclei).rate(paths).value == approx(RATE, rel=0.15)


@pytest.mark.parametrize("followed", [False, True])
def test_the_stated_error_covers_the_real_one(followed):
    rng = np.random.default_rng(1)
    scenes = (two_frames(rng, followed=followed) for _ in range(15))
    values, errors = np.transpose([Dimming(nuclei).rate(paths) for nuclei, paths in scenes])
    assert 0.3 < np.sqrt(np.mean(((values - RATE) / errors) ** 2)) < 1.3


def followed(frames, *, step=0.5, named=False):
    """Return what `follow` makes of 64 nuclei, in a new order in each frame, and who they are."""
    rng, grid = np.random.default_rng(0), np.indices((4, 4, 4)).reshape(3, -1).T * 10.0
    samples, tables, blank = [], [], np.zeros((1, 1, 1))
    for number, frame in enumerate(frames):
        who = rng.permutation(64)
        places = pd.DataFrame(grid[who] + rng.normal(0, step, (64, 3)), columns=["z", "y", "x"])
        tables.append(places.assign(sample=number, label=np.arange(64) + 1, radius=2.0, who=who))
        given = np.append(0, who + 1) if named else np.arange(65)
        samples.append(Sample("", blank, blank, blank, frame, given=given))
    return follow(pd.concat(tables, ignore_index=True), Survey(samples, (1, 1, 1), []))


@pytest.mark.parametrize(("named", "tracks"), [(False, 128), (True, 64)])
def test_only_labels_that_are_tracks_bridge_a_gap(named, tracks):
    nuclei = followed([0, 1, 7, 8], named=named)
    assert (nuclei["run"].nunique(), nuclei["track"].nunique()) == (2, tracks)
    assert (nuclei.groupby("track")["who"].nunique() == 1).all()


def test_unrelated_images_are_not_linked():
    assert followed([0, 1, 2], step=20)["track"].is_unique

import importlib

import numpy as np
import pytest

from embryosim.agents.table import COLUMNS, POSITION
from embryosim.models import EmbryoModel, Tracks, track_summary, zebrafish


@pytest.fixture(scope="session")
def fish():
    """A tiny embryo that divides about twice."""
    return zebrafish(frames=30, first_count=40, last_count=160, epiboly=0.3, convergence=0.2)


@pytest.fixture
def referee(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "tools")
    return importlib.import_module("score_dynamics")


@pytest.fixture
def linking_referee(referee):
    return importlib.import_module("score_linking")


@pytest.fixture(scope="session")
def run():
    """Run a model to its end, and check all that a finished table promises."""

    def finished(tracks, **options):
        model = EmbryoModel(tracks, **{"random_seed": 0, **options})
        model.run_model()
        check_table(model.nuclei, simulated=model.mode == "simulate")
        return model

    return finished


@pytest.fixture(scope="session")
def drifting():
    """Make tracks of points that all move alike; only the first `counts[t]` are in frame t."""

    def make(points, velocity=(0, 0, 0), *, counts):
        points, starts = np.asarray(points, float), np.cumsum([0, *counts])
        links = [
            (starts[t] + row, starts[t + 1] + row)
            for t in range(len(counts) - 1)
            for row in range(min(counts[t : t + 2]))
        ]
        positions = [points[:count] + t * np.array(velocity) for t, count in enumerate(counts)]
        t = np.repeat(np.arange(len(counts)), counts)
        return Tracks(t, np.concatenate(positions), np.array(links, int).reshape(-1, 2))

    return make


def check_table(nuclei, *, simulated):
    assert nuclei.dtypes.astype(str).head(len(COLUMNS)).to_dict() == COLUMNS
    assert nuclei.t.is_monotonic_increasing
    assert np.isfinite(nuclei[list(COLUMNS)].to_numpy(float)).all()
    assert np.isfinite(nuclei[POSITION]).all(axis=None) and (nuclei.radius > 0).all()
    assert nuclei.cycle_state.between(1, nuclei.cycle_length).all()
    tracks = track_summary(nuclei).set_index("track_id")
    by_track = nuclei.groupby("track_id")
    assert (by_track.size() == tracks["last"] - tracks["first"] + 1).all()
    assert (by_track.cycle_state.diff().dropna() == 1).all()
    if not simulated:
        return
    children = tracks[tracks.parent_track_id > 0]
    assert (children["first"].to_numpy() == tracks["last"][children.parent_track_id] + 1).all()
    divided = tracks.fate == "divided"
    assert (tracks.children == 2 * divided).all()
    assert ((tracks.fate == "survived") <= (tracks["last"] == nuclei.t.max())).all()
    first, last, length = (
        *by_track.cycle_state.agg(["min", "max"]).T.values,
        by_track.cycle_length.max(),
    )
    assert (last == length)[divided].all() and (last <= 0.8 * length + 1e-9)[~divided].all()
    born = tracks.parent_track_id > 0
    assert (first[born] == 1).all() and (first > 0.2 * length)[~born].all()

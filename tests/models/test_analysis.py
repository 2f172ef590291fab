import pandas as pd
import pytest

from embryosim.models import cycle_lengths, density, lineage_tree, mean_squared_displacement, speeds


@pytest.fixture
def family():
    """Track 1 divides into 2 and 3, and 2 into 4 and 5. Track n moves n µm a frame."""
    tracks = {1: (0, 0, 2), 2: (1, 2, 5), 3: (1, 2, 7), 4: (2, 5, 7), 5: (2, 5, 7)}
    rows = [
        {"track_id": n, "t": t, "z": 0.0, "y": 0.0, "x": n * t, "parent_track_id": parent}
        for n, (parent, start, stop) in tracks.items()
        for t in range(start, stop)
    ]
    return pd.DataFrame(rows).sample(frac=1, random_state=0)


def test_lineage_tree(family):
    tree = lineage_tree(family)
    assert tree.generation.tolist() == [0, 1, 1, 2, 2] and (tree.root == 1).all()
    assert tree.place.tolist() == [1, 0.5, 2, 0, 1]


def test_only_whole_cycles_count(family):
    assert cycle_lengths(family).to_numpy().tolist() == [[2, 2, 3]]


def test_speeds_even_across_a_gap(family):
    found = speeds(family[family.t != 3])
    assert len(found) == 7 and (found.speed == found.track_id).all()


def test_straight_motion_has_a_quadratic_displacement(family):
    found = mean_squared_displacement(family.query("track_id == 3 and t != 4"), max_lag=3)
    assert found.to_numpy().tolist() == [[1, 9, 2], [2, 36, 1], [3, 81, 2]]


def test_density(family):
    found = family.assign(density=density(family, radius=5)).query("t == 5")
    assert found.sort_values("track_id").density.tolist() == [1, 2, 1]


def test_a_missing_column_is_named(family):
    with pytest.raises(ValueError, match="`x`"):
        speeds(family.drop(columns="x"))
    with pytest.raises(TypeError, match="DataFrame is needed, not str; `track_table`"):
        speeds("tracks.csv")

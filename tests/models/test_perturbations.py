"""What a user's code does to agents lasts, and all else happens as in the control."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from embryosim.agents import Nucleus
from embryosim.agents.table import POSITION
from embryosim.models import EmbryoModel, cycle_lengths, lineage_tree


def perturbed(tracks, change, **options):
    """Return the table of a run in which `change` meets the model in frame 5."""
    model = EmbryoModel(tracks, random_seed=0, **options)
    while model.running:
        if model.t == 5:
            change(model)
        model.step()
    return model.nuclei


def upper_half(model):
    middle = np.median(model.columns["position"][:, 2])
    return model.agents.select(lambda nucleus: nucleus.position[2] > middle)


def descendants(nuclei, ids):
    while len(further := set(nuclei.track_id[nuclei.parent_track_id.isin(ids)]) - set(ids)):
        ids = [*ids, *further]
    return nuclei.track_id.isin(ids)


@pytest.fixture(scope="module")
def control(fish):
    return perturbed(fish, lambda model: None)


@pytest.fixture(scope="module")
def upper(control):
    frame = control[control.t == 5]
    return frame.track_id[frame.x > frame.x.median()].tolist()


def test_an_ablation_takes_its_lineages_and_changes_nothing_else(fish, control, upper):
    nuclei = perturbed(fish, lambda model: upper_half(model).do("remove"))
    expected = control[~descendants(control, upper) | (control.t <= 5)]
    columns = ["track_id", "t", *POSITION, "parent_track_id", "radius", "video_id"]
    pd.testing.assert_frame_equal(nuclei[columns], expected[columns].reset_index(drop=True))
    assert set(nuclei.track_id[nuclei.fate == "removed"]) == set(upper)


def test_regulation_makes_up_for_an_ablation(fish):
    nuclei = perturbed(fish, lambda model: upper_half(model).do("remove"), regulation=True)
    assert (nuclei.t == 29).sum() == 160 and (lineage_tree(nuclei).generation == 0).sum() == 40


def test_a_slow_mutant_stays_slow_and_the_others_divide_as_ever(fish, control, upper):
    nuclei = perturbed(fish, lambda model: upper_half(model).set("cycle_length", 200))
    mutants = nuclei[descendants(nuclei, upper)]
    assert (mutants.fate == "survived").all() and (mutants.cycle_length == 200).all()
    others = control[~descendants(control, upper)]
    assert set(nuclei.track_id) - set(upper) == set(others.track_id)
    last = mutants.loc[mutants.t == 29, POSITION]
    assert KDTree(fish.positions[fish.t == 29]).query(last)[0].max() < 35  # 1.5 spacings


def test_daughters_inherit_a_cycle_that_was_set(fish):
    nuclei = perturbed(fish, lambda model: setattr(model.columns.agents[0], "cycle_length", 6))
    cycles = cycle_lengths(nuclei).query("track_id >= 10_000")
    assert len(cycles) >= 6 and cycles.cycle_length.between(5, 8).all()


def test_a_nucleus_that_is_moved_or_enlarged_stays_so(fish, control):
    def change(model):
        nucleus = model.columns.agents[-1]
        nucleus.position[0] += 500
        nucleus.radius *= 2

    nuclei = perturbed(fish, change)
    lineage = descendants(control, [control.track_id[control.t == 5].iloc[-1]]) & (control.t > 5)
    assert nuclei.track_id[lineage].nunique() > 1
    assert ((nuclei.z - control.z)[lineage] > 400).all()
    assert np.allclose(nuclei.radius[lineage], 2 * control.radius[lineage])
    assert nuclei.loc[~lineage, POSITION].equals(control.loc[~lineage, POSITION])


def test_an_added_nucleus_makes_room_and_founds_a_lineage(fish, control):
    def graft(model):
        Nucleus(model, model.columns["position"][0], radius=9, cycle_length=10)
        assert len(model.agents) == model.nucleus_count == (control.t == 5).sum() + 1

    nuclei = perturbed(fish, graft)
    last = nuclei[nuclei.t == 29]
    assert set(control.track_id) < set(nuclei.track_id) and len(last) == 160 + 4
    first = nuclei.loc[nuclei.t == 6, POSITION]
    assert KDTree(first).query(first.iloc[-1:], 2)[0][0, 1] > 10


def test_an_added_nucleus_outlives_an_embryo_that_has_left(drifting):
    tracks = drifting(np.eye(3) * 10, (0, 0, 100), counts=[3] * 9)
    options = {"entries": False, "flow_weight": 0, "share_weight": 0}
    nuclei = perturbed(tracks, lambda model: Nucleus(model, (0, 0, 0), cycle_length=99), **options)
    assert nuclei.query("t > 3").groupby("t").size().to_dict() == {6: 1, 7: 1, 8: 1}


def test_a_turned_nucleus_divides_along_its_major_axis(fish):
    def turn(model):
        model.columns.agents[0].rotation = [0, 0, 0]
        model.columns.agents[0].divide()

    one, other = perturbed(fish, turn).query("t == 6 and track_id >= 10_000")[POSITION].to_numpy()
    assert abs(one - other)[0] > 0.95 * np.linalg.norm(one - other)


def test_an_own_rule_gets_the_rate_of_the_nuclei_that_are_left(fish):
    def oldest(model, count):
        return np.argsort(-model.columns["cycle_state"])[:count]

    whole, half = (
        (perturbed(fish, change, division_rule=oldest).t == 29).sum()
        for change in (lambda model: None, lambda model: upper_half(model).do("remove"))
    )
    assert whole == 160 and half == pytest.approx(80, abs=3)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.columns.agents[0].remove(),
        lambda model: model.columns.agents[0].divide(),
        lambda model: model.agents.set("cycle_length", 200),
        lambda model: Nucleus(model, (0, 0, 0)),
    ],
)
def test_a_replay_refuses_to_be_changed(fish, change):
    with pytest.raises(ValueError, match='mode="simulate"'):
        perturbed(fish, change, mode="replay")


@pytest.mark.parametrize("name", ["position", "radius", "cycle_length", "rotation"])
def test_a_bad_value_is_named(fish, name):
    with pytest.raises(ValueError, match=name):
        perturbed(fish, lambda model: model.agents.set(name, np.nan))

import gc
import weakref

import mesa
import pandas as pd
import pytest

from embryosim.models import EmbryoModel, track_table


def sweep(parameters, **options):
    rows = mesa.batch_run(EmbryoModel, parameters, display_progress=False, **options)
    return pd.DataFrame(rows).sort_values(["RunId", "Step", "AgentID"], ignore_index=True)


@pytest.fixture
def path(fish, tmp_path):
    track_table(fish).to_csv(tmp_path / "fish.csv", index=False)
    return str(tmp_path / "fish.csv")


@pytest.mark.parametrize("mode", ["simulate", "replay"])
def test_rows_are_the_whole_nuclei_table(run, path, mode):
    rows = sweep({"tracks": path, "random_seed": 0, "mode": mode}, data_collection_period=1)
    model = run(path, mode=mode)
    expected = model.nuclei.astype({"fate": str})
    pd.testing.assert_frame_equal(rows[expected.columns], expected, check_dtype=False)
    collected = model.datacollector.get_agent_vars_dataframe()
    assert collected.index.tolist() == list(zip(rows.Step, rows.AgentID, strict=True))
    totals = model.datacollector.get_model_vars_dataframe()
    assert totals.nucleus_count.tolist() == rows.groupby("t").size().tolist()


def test_processes_do_not_change_the_results(path):
    parameters = {"tracks": path, "fraction": [0.25, 0.5], "random_seed": [1, 2]}
    one = sweep(parameters)
    assert (one.t == 29).all() and one.groupby("RunId").size().tolist() == [40, 40, 80, 80]
    pd.testing.assert_frame_equal(one, sweep(parameters, number_processes=2))


def test_runs_without_a_seed_differ_and_report_theirs(run, path):
    rows = sweep({"tracks": [path, path]})
    seeds = rows.groupby("RunId").random_seed.first()
    assert seeds.nunique() == 2
    again = run(path, random_seed=seeds[1]).nuclei.query("t == 29")
    assert again.x.tolist() == rows.x[rows.RunId == 1].tolist()


@pytest.mark.parametrize("mode", ["simulate", "replay"])
def test_a_finished_model_is_freed(run, fish, mode):
    model = weakref.ref(run(fish, mode=mode))
    gc.collect()
    assert model() is None

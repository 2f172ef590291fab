"""Whole sweeps, in their own processes."""

import numba
import pandas as pd
import pytest

from embryosim.experiments import sweep
from embryosim.experiments.generation.cluster import cores_of_each

FILE = """
segmenter = "mine.py:threshold"
images = "images"
labels = "labels"
{top}
[grid]
{grid}
"""


def sweep_file(project, grid, top=""):
    (project / "sweep.toml").write_text(FILE.format(top=top, grid=grid))
    return project / "sweep.toml"


def test_processes_and_interruptions_change_nothing(project):
    file = sweep_file(project, "segmenter.level = [0.3, 0.5, 0.8]", "replicates = 2")
    wanted = sweep(file, project / "two", processes=2).drop(columns="seconds")
    assert wanted["SEG"].nunique() > 3 and not wanted["error"].any()

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(file, project / "one", progress=interrupt)
    records = sorted((project / "one/runs").glob("*.json"))
    assert pd.read_csv(project / "one/results.csv")["f1"].count() == len(records)
    for record in records[1:]:
        record.unlink()
    (project / "calls.txt").unlink()
    pd.testing.assert_frame_equal(sweep(file, project / "one").drop(columns="seconds"), wanted)
    assert len((project / "calls.txt").read_text()) == 5 * 2

    file = sweep_file(project, "segmenter.level = [0.3]")
    with pytest.raises(ValueError, match="holds 5 runs with other settings"):
        sweep(file, project / "one")
    assert len(sweep(file, project / "one", overwrite=True)) == 1
    with pytest.raises(ValueError, match="holds other data"):
        sweep(file, project / "images", overwrite=True)


def test_runs_that_fail_take_no_others_with_them(run, project):
    file = sweep_file(project, 'segmenter.fault = ["raise", "crash", "=$\\\\x$"]')
    assert run("sweep", file, "-o", project / "out")[0] == 0
    table = pd.read_csv(project / "out/results.csv")
    assert table["error"][0] == "RuntimeError: <b>on purpose</b>"
    assert "ended abruptly" in table["error"][1]
    assert (table["segmenter.fault"][2], table["f1"][2]) == ("'=$\\x$", 1)
    assert "&lt;b&gt;on purpose" in (project / "out/report.html").read_text()
    assert "Traceback" in (project / "out/log.txt").read_text()


def test_processes_share_the_cores_that_the_job_was_given(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 8)
    assert cores_of_each(4) == 2


def test_a_run_is_stopped_at_its_timeout(project):
    file = sweep_file(project, 'segmenter.fault = ["hang"]', "timeout = 0.3")
    assert "timeout of 0.3 s" in sweep(file, project / "out")["error"][0]

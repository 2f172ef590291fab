"""Whole sweeps, in their own processes."""

import subprocess
import sys
from contextlib import chdir, suppress

import numba
import numpy as np
import pandas as pd
import psutil
import pytest
import tomli_w
from distributed import LocalCluster

from embryosim.experiments import Workers, sweep
from embryosim.experiments.generation.cluster import cores_of_each
from embryosim.experiments.sweeps.measuring import Measurement
from embryosim.experiments.sweeps.plan import read_plan

FILE = """
segmenter = "{module}:threshold"
images = "images"
labels = "labels"
{top}
[grid]
{grid}
"""


def sweep_file(project, grid, top="", module="mine.py"):
    (project / "sweep.toml").write_text(FILE.format(top=top, grid=grid, module=module))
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


def test_a_cluster_that_is_joined_gives_the_scores_of_one_process(run, project, renderer):
    """The images are simulated, and the segmenter draws from NumPy's global generator."""
    content = {"segmenter": "mine.py:threshold", "replicates": 2, "grid": {"photons": [20, 200]}}
    (file := project / "sweep.toml").write_text(tomli_w.dumps(content | {"settings": renderer}))
    options = {"threads_per_worker": 2, "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=2, processes=False, host="127.0.0.1", **options) as cluster:
        address = cluster.scheduler_address
        assert run("sweep", file, "-o", project / "joined", "--scheduler", address)[0] == 0
    with chdir(project):
        wanted = []
        for each in read_plan(file).runs:
            np.random.seed(each.config.seed)  # noqa: NPY002
            wanted.append(Measurement(each, project).scores()["SEG"])
    assert len(set(wanted)) == 4
    assert pd.read_csv(project / "joined/results.csv")["SEG"].tolist() == pytest.approx(wanted)


def test_runs_that_fail_take_no_others_with_them(run, project):
    file = sweep_file(project, 'segmenter.fault = ["raise", "crash", "=$\\\\x$"]')
    assert run("sweep", file, "-o", project / "out")[0] == 0
    table = pd.read_csv(project / "out/results.csv")
    assert table["error"][0] == "RuntimeError: <b>on purpose</b>"
    assert "ended abruptly" in table["error"][1]
    assert (table["segmenter.fault"][2], table["f1"][2]) == ("'=$\\x$", 1)
    assert "&lt;b&gt;on purpose" in (project / "out/report.html").read_text()
    assert "Traceback" in (project / "out/log.txt").read_text()
    assert len((project / "calls.txt").read_text()) == 1 + 1 + 2  # no run is done twice


def test_processes_share_the_cores_that_the_job_was_given(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 8)
    assert cores_of_each(4) == 2


def test_a_script_stops_a_run_and_its_program_at_the_timeout(project):
    """The script has no main guard, as those in the docs have none."""
    program = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(600)"
    content = {"images": "images", "labels": "labels", "command": [sys.executable, "-c", program]}
    (project / "script.py").write_text(
        "from embryosim.experiments import sweep\n"
        f"print(sweep({content | {'timeout': 1.5}}, 'out')['error'][0])"
    )
    said = subprocess.check_output([sys.executable, "script.py"], cwd=project, text=True)
    assert said.strip() == "it took more than the timeout of 1.5 s"
    with suppress(psutil.NoSuchProcess, FileNotFoundError):
        assert psutil.Process(int((project / "pid").read_text())).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("module", ["mine.py", "mine"])
def test_a_cluster_that_outlives_a_sweep_runs_the_edited_code(project, module):
    file = sweep_file(project, "segmenter.level = [0.5]", module=module)
    options = {"processes": False, "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=1, host="127.0.0.1", **options) as cluster:
        workers = Workers(scheduler=cluster.scheduler_address)
        assert sweep(file, project / "out", workers=workers)["f1"][0] == 1
        (project / "mine.py").write_text("def threshold(image, level): return 0 * image")
        assert sweep(file, project / "out", workers=workers, overwrite=True)["f1"][0] == 0

"""The scripts of docs/examples, on small inputs."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


@pytest.fixture
def example(project, monkeypatch):
    monkeypatch.chdir(project)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run


def test_the_density_study(example):
    example("density_study.py", "tracks.csv", "-o", "study")
    assert list(pd.read_csv("study/fidelity.csv")["fraction"]) == [0.25, 0.5, 0.75]
    assert Path("study/nuclei.png").stat().st_size > 10_000


def test_the_segmentation_table(example, capsys):
    example("segmentation_table.py", ".", "--methods", "otsu", "cover")
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["otsu", "cover"] in lines and ["Recall", "100.0%"] in [line[:2] for line in lines]


def test_the_tracker_gets_worse_with_fewer_frames(example):
    pytest.importorskip("laptrack")
    rng = np.random.default_rng(0)
    starts, steps = rng.uniform(0, 50, (60, 3)), rng.normal(size=(60, 3)) * 0.6
    rows = [(i, t, *(starts[i] + t * steps[i])) for i in range(60) for t in range(9)]
    pd.DataFrame(rows, columns=["track_id", "t", "z", "y", "x"]).to_csv("flow.csv", index=False)
    example(
        "tracker_frame_rate.py",
        "flow.csv",
        "-o",
        "out",
        "--rates",
        "1",
        "0.125",
        "--replicates",
        "1",
    )
    often, seldom = pd.read_csv("out/results.csv")["link_recall"]
    assert often > 0.95 > seldom

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from embryosim.experiments import Benchmark, Config, read_config
from embryosim.experiments.config.files import config_text
from embryosim.experiments.config.presets import PRESETS
from embryosim.experiments.config.settings import FIELDS
from embryosim.models import read_tracks


def test_short_names_sections_and_full_keys_mean_the_same():
    expected = Config(camera={"gain": 3}, embryo={"fraction": 0.5})
    assert (
        Config(gain=3, fraction=0.5)
        == Config(**{"camera.gain": 3, "embryo.fraction": 0.5})
        == expected
    )


def test_every_setting_has_a_short_name_of_its_own_and_a_meaning():
    assert len({key.rpartition(".")[2] for key in FIELDS}) == len(FIELDS)
    assert all(field.description for field in FIELDS.values())


@pytest.mark.parametrize("preset", [*PRESETS, "default"])
def test_a_config_comes_back_from_its_text(preset, tmp_path):
    config = Config(
        preset=preset, seed=3, views=(0, 90), columns={"x": 'odd "name"\n'}, frames="2:"
    )
    (tmp_path / "config.toml").write_text(
        config_text(config, {"field": {"shape": [1, 2, 3]}}), "utf-8"
    )
    assert read_config(tmp_path / "config.toml") == config


def test_a_name_that_looks_like_a_date_stays_text(run):
    assert 'tracks = "2024-01-05"' in run("config", "--set", "tracks=2024-01-05")[1]


def test_options_win_over_set_over_presets_over_the_file(run, tmp_path):
    (tmp_path / "mine.toml").write_text(
        "photons = 5\ngain = 5\nhaze = 0.5\n[field]\nshape = [1, 2, 3]"
    )
    status, text = run(
        "config",
        "--config",
        tmp_path / "mine.toml",
        "--preset",
        "paper",
        "--set",
        "dark=7",
        "--set",
        "shape=auto",
        "--set",
        "drift=0,1,0.5",
    )
    config = tomllib.loads(text)
    assert (
        status == 0
        and "shape" not in config["field"]
        and config["specimen"]["drift"] == [0, 1, 0.5]
    )
    assert (config["specimen"]["photons"], config["camera"]["gain"], config["camera"]["dark"]) == (
        5,
        1,
        7,
    )


def test_presets_run_from_easy_to_very_hard(small_tracks):
    names = ("easy", "medium", "hard", "very-hard")
    tables = (Benchmark(Config(tracks=small_tracks, preset=name)).nuclei for name in names)
    assert (np.diff(np.log([table["snr"].median() for table in tables])) < -0.4).all()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--set", "fracton=0.5"], "'fracton'; did you mean embryo.fraction"),
        (["--set", "camera.gain=-1"], "camera.gain cannot be -1"),
        (["--set", "gain=true"], "camera.gain cannot be true"),
        (["--set", "gain=3", "--set", "Camera.Gain=4"], "given twice"),
        (["--set", "gain"], "KEY=VALUE"),
        (["--fraction", "nan"], "embryo.fraction"),
        (["--preset", "papr"], "'papr'"),
        (["--voxel-size", "1"], "field.voxel_size"),
        (["--voxel-size", "1e-4,1e-4,1e-4"], "past the limit"),
        (["--shape", "1,a,1"], "field.shape cannot be 'a'"),
        (["--frames", "7"], "frames cannot be '7'"),
        (["--frames", "40:50"], "none of the run's 2:10"),
        (["--format", "png"], "'png'"),
        (["--psf", "absent.tif"], "absent.tif"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--config", "."], "is a folder"),
        (["--set", "numerical_aperture=1.4"], "refractive_index"),
        (["--workers", "0"], "workers"),
    ],
)
def test_a_bad_setting_gives_one_line_that_names_it(run, small_tracks, tmp_path, arguments, named):
    message, _ = run("generate", small_tracks, "-o", tmp_path / "out", *arguments)
    assert named in message and "\n" not in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda table: table.drop(columns="y"), " y"),
        (
            lambda table: table.assign(x=table["x"].astype(object).mask(table["id"] == 9, "oops")),
            "oops",
        ),
        (lambda table: table.replace({"parent_id": {40: 9999}}), "9999"),
        (None, "tracks.csv"),
    ],
)
def test_bad_tracks_give_one_line_that_names_the_cause(run, small_tracks, tmp_path, damage, named):
    if damage:
        damage(pd.read_csv(small_tracks)).to_csv(tmp_path / "tracks.csv", index=False)
    message, _ = run("generate", tmp_path / "tracks.csv", "-o", tmp_path / "out")
    assert named in message and "\n" not in message


def test_a_config_from_a_later_version_is_refused(tmp_path):
    (tmp_path / "later.toml").write_text("format_version = 3")
    with pytest.raises(ValueError, match="format_version 3"):
        read_config(tmp_path / "later.toml")


def test_the_version_is_that_of_the_newest_entry_in_the_changelog(run):
    newest = (Path(__file__).parents[2] / "CHANGELOG.md").read_text().split("## ")[1].strip()
    assert run("--version") == (0, f"embryosim {newest.split()[0]}\n")


def test_generate_says_what_it_chose(run, small_tracks, tmp_path):
    status, text = run(
        "generate", small_tracks, "-o", tmp_path / "out", "--frames", "4:5", "--preset", "paper"
    )
    assert status == 0 and "µm (derived)" in text and "MB as ctc" in text


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".geff", ".xml"])
def test_simulate_writes_the_table_and_keeps_what_is_there(run, small_tracks, tmp_path, suffix):
    arguments = "simulate", small_tracks, "-o", tmp_path / f"table{suffix}", "--frames", "3:6"
    assert run(*arguments)[0] == 0
    expected = Benchmark(Config(tracks=small_tracks, frames="3:6")).nuclei
    np.testing.assert_array_equal(
        read_tracks(tmp_path / f"table{suffix}").positions, expected[["z", "y", "x"]]
    )
    assert "--overwrite" in run(*arguments)[0]
    assert run(*arguments, "--overwrite")[0] == 0

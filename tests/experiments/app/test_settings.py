"""Entries, presets, settings without effect, and the words of messages."""

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("solara")

from embryosim.experiments import Benchmark, Config
from embryosim.experiments.app import changes
from embryosim.experiments.app.parts.notice import Notice
from embryosim.experiments.app.tabs import embryo, microscope
from embryosim.models import EmbryoModel


@pytest.mark.parametrize(
    ("label", "text"),
    [
        *(("Fraction", text) for text in ("0,3", "1,000", "1_0", "0.3x", "nan", "1e999", "-1")),
        *(("Seed", text) for text in ("4-2", "1.5", "1 2")),
        ("Scale", "1;2;3"),
        ("Division rule", "none"),
        ("Any setting", "gain"),
        ("Any setting", "psf=mine.tif"),
    ],
)
def test_a_refused_entry_changes_nothing_and_holds_up_what_depends_on_it(user, label, text):
    page = user()
    before = page.config
    assert page.enter(label, text)
    assert (page.config, page.control(label)["text"]) == (before, text)
    assert page.press("Download config") == {}
    assert label in page.error


def test_entries_are_taken_as_they_are_typed(user):
    page = user()
    assert not any(map(page.enter, ("Fraction", "Seed"), (" .5 ", str(2**60 + 1))))
    assert (page.config.embryo.fraction, page.config.seed) == (0.5, 2**60 + 1)
    assert page.control("Seed")["text"] == str(2**60 + 1)
    page.open_tab("Microscope")
    assert "three sizes" in page.enter("Voxel size", "1,5")
    assert not page.enter("Voxel size", "2, 1,1")
    assert page.config.field.voxel_size == (2, 1, 1)


def test_controls_change_only_what_they_stand_for():
    config = Config(initial_count=5, frames="1:2", scale=2, seed=3, debris=7, wavelength=0.6)
    assert changes.changed(config, "embryo.fraction", 0.5).embryo.initial_count is None
    assert changes.changed(config, "seed", None).seed == 0
    other = changes.changed(config, "tracks", "other.csv")
    assert (other.frames, other.reading.scale, other.seed) == (None, None, 3)
    easy = changes.changed(changes.changed(config, "imaging", "hard"), "imaging", "easy")
    assert easy == config.updated(preset="easy", debris=0)
    paper = changes.changed(config, "rules", "paper")
    assert paper != config == changes.changed(paper, "rules", "default")
    both = Config(preset=["dense", "hard"], photons=7)
    assert changes.changed(both, "imaging", None) == Config(preset="dense", photons=7)


def test_every_setting_that_differs_has_a_way_back(user):
    page = user(Config(preset="hard", fraction=0.1, voxel_size=(8, 4, 4), views=(0, 90)))
    for key in changes.differences(page.config).keys() - {"imaging"}:
        page.press(f"Reset {key}")
    page.press("Reset imaging")
    assert page.config == Config()


OTHER_VALUES = {
    "attenuation": "ramp",
    "detector": "emccd",
    "numerical_aperture": 0.05,
    "attenuation_length": 15,
    "haze": 1,
    "stripes": 1,
    "photons": 9,
    "autofluorescence": 9,
    "read_noise": 9,
}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"psf_sigma": (3, 2, 2), "noise": False},
        {"flatten": True},
        {"microscope": "confocal", "attenuation": "none"},
    ],
)
def test_a_control_of_the_microscope_is_greyed_just_when_it_does_nothing(user, settings):
    page = user()
    config = page.config.updated(settings, fraction=0.3, voxel_size=(8, 4, 4))
    page.session.experiment.adopt(config)
    _, run, _, preview = page.session.experiment.scene
    inert = changes.without_effect(config, run.model)

    def image(config):
        return preview.renderer(config).frame(0, 0).render().image

    before = image(config)
    for control in microscope.SETTINGS[2:-1]:
        name = control.name.partition(".")[2]
        is_same = np.array_equal(before, image(config.updated({name: OTHER_VALUES[name]})))
        assert is_same == (control.name in inert), name


def test_the_rules_of_motion_are_greyed_in_a_replay(tracks_file):
    config = Config(tracks=tracks_file, mode="replay", voxel_size=(8, 4, 4))
    inert = changes.without_effect(config, EmbryoModel(tracks_file, mode="replay"))
    assert [c.label for c in embryo.SETTINGS if c.name in inert] == [
        "Flow",
        "Pull to share",
        "Division rule",
    ]
    other = config.updated(flow_weight=2, share_weight=1, division_rule="oldest")
    pd.testing.assert_frame_equal(Benchmark(config).model.nuclei, Benchmark(other).model.nuclei)


def test_messages_use_the_words_of_the_page(tmp_path):
    notice = Notice(tmp_path)
    notice.controls = {"frame_rate": "“Frame rate”", "axes": "“Axes”"}
    said = {
        "lower `frame_rate`, or see --axes.": "lower “Frame rate”, or see “Axes”.",
        "embryo.frame_rate cannot be 0": "“Frame rate” cannot be 0",
        "no column `x`; try `--set a=b`": "no column “x”; try “a=b”",
        f"{tmp_path / 'a-2' / 'frame_rate.csv'}: empty": "frame_rate.csv: empty",
        f"{tmp_path / 'a-2'}: give --config": "The upload: give --config (on the command line)",
    }
    assert {text: notice.words(text) for text in said} == said


def test_tracks_that_were_refused_are_read_once_the_page_is_told_how(user, tracks_file, tmp_path):
    page, table = user(), pd.read_csv(tracks_file).rename(columns={"x": "east"})
    table.loc[len(table) - 1, "east"] = 99_999
    page.upload("Open tracks", {"mine.csv": table.to_csv(index=False).encode()})
    assert page.control("Tracks")["refusal"].startswith("mine.csv")
    page.enter("Any setting", "columns.x=east")
    assert "“stray_points” (in “Any setting”)" in page.control("Tracks")["refusal"]
    assert page.config.tracks == str(tracks_file)
    page.enter("Any setting", "stray_points=drop")
    assert page.view["clouds"][1]["title"].startswith("Real: mine.csv")
    page.upload("Open tracks", {"bad.csv": b"no,tracks\n1,2\n"})
    page.session.end()
    assert [path.name for path in tmp_path.glob("out/uploads/*/*")] == ["mine.csv"]


def test_files_that_belong_together_are_read_and_no_other_is_passed_over(user):
    spots = pd.DataFrame({"id": range(6), "t": [0, 0, 1, 1, 2, 2], "y": [0, 9] * 3, "x": range(6)})
    files = {
        "spots.csv": spots.to_csv(index=False).encode(),
        "edges.csv": b"source,target\n0,2\n1,3\n2,4\n3,5\n",
    }
    page = user()
    page.upload("Open tracks", files | {"notes.txt": b"mine"})
    assert "notes.txt is no part" in page.control("Tracks")["refusal"]
    for _ in range(2):
        page.upload("Open tracks", files)
    assert len(page.session.experiment.scene.run.tracks.links) == 4
    names = [name for _, name in page.control("Tracks")["choices"]]
    assert names[-2:] == ["edges.csv + spots.csv", "edges.csv + spots.csv (2)"]
    page.open_tab("Twin")
    page.upload("Open a video", {"t0.tif": b"", "notes.txt": b"mine"})
    assert "notes.txt is no image" in page.error

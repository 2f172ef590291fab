"""The job of each tab, without a browser."""

import io
import shlex
import tomllib
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

pytest.importorskip("solara")

from embryosim.agents.support.images.reading import read_image
from embryosim.experiments import Benchmark, Config, Dataset, read_config
from embryosim.experiments.app import preview
from embryosim.experiments.app.session import Sessions
from embryosim.experiments.app.tabs.embryo import history_plots
from embryosim.experiments.generation.sizes import dataset_bytes
from embryosim.models import read_tracks

OWN_CLASS = """
from embryosim.agents import Column, Nucleus

class Cell(Nucleus):
    side = Column(default="none")
    age = Column(default=0.0)

    def step(self):
        self.side, self.age = "left" if self.position[2] < 60 else "right", self.age + 1
        self.position = self.position + (0, 0, self.random.random())
"""


def click(page, cloud, ball):
    drawn = page.view["clouds"][cloud]
    position = np.frombuffer(drawn["balls"], "<f4").reshape(-1, 4)[ball, :3].tolist()
    number = int(np.frombuffer(drawn["ids"], "<f8")[ball])
    page.send(page.session.tab.view, cloud=cloud, id=number, position=position)
    return number


def assert_generates_what_is_on_screen(page):
    moment = page.session.run.moment
    page.open_tab("Microscope")
    renderer = page.session.experiment.scene.preview.renderer(page.config)
    page.open_tab("Dataset")
    page.enter("Frames", f"{moment.t}:{moment.t + 1}")
    page.press("Generate")
    dataset = Dataset(page.session.tab.job.report.state["facts"]["Folder"])
    np.testing.assert_array_equal(dataset.images()[0], renderer.frame(moment.t, 0).render().image)
    order = moment.nuclei["track_id"].argsort()
    # The dataset's own config gives the same embryo, and so does the one that is downloaded.
    saved = tomllib.loads(page.press("Download config")["content"].decode())
    assert saved["tracks"] == dataset.config.tracks
    for table in (dataset.nuclei, Benchmark(dataset.config).nuclei):
        np.testing.assert_array_equal(table["track_id"], moment.nuclei["track_id"][order])
        np.testing.assert_allclose(table[["z", "y", "x"]], moment.nuclei["position"][order])
    return dataset


@pytest.mark.parametrize("frame_rate", ["1", "2"])
def test_ablations_last_into_the_dataset_and_can_be_undone(user, frame_rate):
    page = user()
    page.enter("Frame rate", frame_rate)
    page.enter("Click to", "ablate")
    page.step(2)
    control = page.session.run.moment.nuclei["track_id"]
    first = click(page, 0, 3)
    page.enter("Within", "999")
    click(page, 0, 0)
    page.step()
    assert " 0 nuclei" in page.view["clouds"][0]["title"]
    page.press("Undo ablation")
    page.step(2)
    run = page.session.run
    assert (run.moment.t, run.ablations) == (5, ((2, {first}),))
    assert len(control) - 1 == run.history[2]["nuclei"]
    assert first not in run.moment.nuclei["track_id"]
    click(page, 1, 0)
    assert "cannot be changed" in page.error
    assert_generates_what_is_on_screen(page)


def test_a_real_lineage_is_followed(user, tracks_file):
    page, tracks = user(), read_tracks(tracks_file)
    family = {click(page, 1, ball) for ball in range(9)}
    for earlier, later in tracks.links[tracks.t[tracks.links[:, 0]].argsort()].tolist():
        family |= {later} if earlier in family else set()
    page.step(11)
    alive = (tracks.t[list(family)] == 11).sum()
    assert alive > 9
    assert page.view["clouds"][1]["title"].endswith(f" {alive} followed")


def test_a_class_of_ones_own_runs_is_shown_and_is_generated(user, tmp_path):
    (tmp_path / "cells.py").write_text(OWN_CLASS)
    page = user(agent_class=f"{tmp_path / 'cells.py'}:Cell")
    page.step(3)
    page.enter("Colour by", "side")
    assert {"left", "right"} <= {item["text"] for item in page.view["legend"]}
    page.enter("Colour by", "age")
    assert page.view["legend"][0]["high"] == "3"
    assert assert_generates_what_is_on_screen(page).nuclei["age"].max() == 3


@pytest.mark.parametrize("frame_rate", [0.5, 1, 4])
def test_the_plots_count_what_is_drawn(user, tmp_path, frame_rate):
    starts = [0] * 12 + [2] * 6  # six tracks enter, and all move by 2 µm a frame
    rows = [(n + 1, t, 20.0 * n, 2.0 * t) for n, at in enumerate(starts) for t in range(at, 5)]
    pd.DataFrame(rows, columns=["track_id", "t", "y", "x"]).to_csv(tmp_path / "a.csv", index=False)
    page = user(Config(tracks=tmp_path / "a.csv", frame_rate=frame_rate, mode="replay"))
    drawn = [12]
    while page.session.run.running:
        page.step()
        drawn.append(len(page.view["clouds"][1]["ids"]) // 8)
    counts, events, speeds = (
        {line["name"]: [y for _, y in line["points"]] for line in chart["lines"]}
        for chart in history_plots(page.session.run)["charts"]
    )
    assert counts["real"] == drawn
    assert events["entries"][-1] == 6
    np.testing.assert_allclose(list(speeds.values()), 2 / frame_rate)


@pytest.mark.parametrize("frame_rate", [0.25, 1])
def test_the_real_speed_is_the_step_between_output_frames(user, tmp_path, frame_rate):
    rows = [(n + 1, t, 20.0 * n + 3 * (t % 2), 1.0 * t) for n in range(12) for t in range(9)]
    pd.DataFrame(rows, columns=["track_id", "t", "y", "x"]).to_csv(tmp_path / "a.csv", index=False)
    page = user(Config(tracks=tmp_path / "a.csv", frame_rate=frame_rate, mode="replay"))
    page.step(2)
    speeds = page.session.run.history[["speed", "real_speed"]][1:3].tolist()
    np.testing.assert_allclose(speeds, np.hypot(3, 1) if frame_rate == 1 else 4)


def test_a_long_run_is_previewed_frame_by_frame_and_its_size_estimated(user, monkeypatch):
    monkeypatch.setattr(preview, "MOST_ROWS", 100)
    page = user()
    page.open_tab("Microscope")
    for t in (1, 2):
        page.step()
        assert page.session.experiment.scene.preview.renderer(page.config).frames == range(t, t + 1)
    assert "will differ" in page.view["legend"][0]["text"]
    page.open_tab("Dataset")
    benchmark = Benchmark(page.config)
    size = dataset_bytes(page.config, benchmark.renderer, benchmark.frames)
    assert float(page.view["facts"]["Size"].split()[1]) == pytest.approx(size / 1e6, rel=0.3)


def test_a_stopped_dataset_is_finished_by_the_command_that_is_shown(user, run, tmp_path):
    page, datasets = user(), tmp_path / "out" / "datasets"
    (datasets / "dataset").mkdir(parents=True)
    (datasets / "dataset" / "mine.txt").write_text("kept")
    page.open_tab("Dataset")
    job, sessions = page.session.tab.job, Sessions(page.session.experiment.launch)
    sessions._sessions["closed"], taken_over = page.session, []

    def stop_midway(state):
        if state.get("text", "").startswith("Rendering") and state["percent"] and not taken_over:
            taken_over.append(sessions.open("new"))
            job.children[0].answer({"label": "Stop"}, [])

    job.report.watch(stop_midway)
    page.press("Generate")
    assert taken_over == [page.session]
    assert not (datasets / "dataset-2" / "report.html").exists()
    assert run(*shlex.split(job.report.state["text"].partition("embryosim ")[2]))[0] == 0
    assert len(list(datasets.glob("dataset-2/01/*.tif"))) == 12
    assert [path.read_text() for path in (datasets / "dataset").iterdir()] == ["kept"]


def test_the_chosen_channel_and_slice_are_segmented_and_saved(user, tmp_path):
    y, x = np.mgrid[:60, :120]
    centres = np.array([(20, 25), (40, 90)])
    light = np.zeros((3, 2, 60, 120))
    light[2, 1] = sum(100.0 * (np.hypot(y - row, x - column) < 9) for row, column in centres)
    stack, file = np.random.default_rng(0).poisson(10 + light).astype("u2"), io.BytesIO()
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 2}
    tifffile.imwrite(file, stack, imagej=True, resolution=(2, 2), metadata=metadata)
    page = user()
    page.open_tab("Segmentation")
    page.upload("Open an image", {"a.tif": file.getvalue()})
    assert page.view["error"].startswith("a.tif: it has 2 channels")
    page.enter("Channel", "1")
    page.enter("Slice", "2")
    page.step(page.session.run.model.rounds)
    chosen = page.view["pictures"][0]["rings"][-1]
    rims = np.frombuffer(chosen["rims"], "<f4").reshape(-1, chosen["points"], 2)
    found = rims.mean(axis=1) * y.shape - 0.5
    np.testing.assert_allclose(found[found[:, 0].argsort()], centres, atol=1)
    for label in ("Save labels", "Save image"):
        saved = page.press(label)
        (tmp_path / saved["name"]).write_bytes(saved["content"])
    labels = read_image(tmp_path / "a_labels.tif")
    assert (labels.spacing, sorted(labels.frames[0][*centres.T])) == ((0.5, 0.5), [1, 2])
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").frames[0], stack[2, 1])


def test_each_object_is_drawn_in_the_colour_of_its_outcome(user, tmp_path):
    truth = np.zeros((40, 120), np.uint16)
    truth[10:30, 10:30], truth[10:30, 50:70] = 1, 2
    result = 7 * (truth == 1).astype(np.uint16)
    result[10:30, 90:110] = 3
    for name, labels in (("truth.tif", truth), ("result.tif", result)):
        tifffile.imwrite(tmp_path / name, labels)
    page = user(truth=tmp_path / "truth.tif", result=tmp_path / "result.tif")
    page.press("Score")
    key = {item["text"]: item["stops"][0] for item in page.view["legend"]}
    assert list(key) == ["1 matched", "1 missed", "1 false"]
    drawn = [
        [f"#{bytes(pixels[:, x * pixels.shape[1] // 120].max(axis=0)).hex()}" for x in (20, 60, 99)]
        for pixels in (np.array(Image.open(io.BytesIO(p["png"]))) for p in page.view["pictures"])
    ]
    matched, missed, false = key.values()
    assert drawn == [[matched, missed, "#000000"], [matched, "#000000", false]]
    assert page.view["pictures"][0]["unit"] == "pixels"

    page.upload("Open a result", {"points.csv": b"t,y,x\n0,20,60\n"})
    assert "pictures" not in page.view
    page.enter("Coordinates", "voxels")
    page.press("Score")
    [ring] = [ring for ring in page.view["pictures"][1]["rings"] if ring["rims"]]
    centre = np.frombuffer(ring["rims"], "<f4").reshape(-1, 2).mean(axis=0) * truth.shape - 0.5
    assert (ring["colour"], centre.round().tolist()) == (matched, [20, 60])


def test_a_video_from_the_command_line_gets_a_twin_that_a_later_run_shows(user, video, tmp_path):
    page = user(Config(tracks=video.tracks), video=video.folder)
    page.press("Make the twin")
    assert [p["title"] for p in page.view["pictures"]] == ["Real: t004.tif", "Twin: frame 4"]
    later = user(read_config(tmp_path / "out/twins/images/config.toml"), video=video.folder)
    assert later.view["pictures"] == page.view["pictures"]
    later.open_tab("Microscope")
    assert later.control("Aperture")["inert"]


def test_the_twins_track_settings_add_to_those_of_the_command_line(user, video, monkeypatch):
    calibrate = Mock(side_effect=ValueError("only its tracks matter here"))
    monkeypatch.setattr("embryosim.experiments.calibration.calibrating.calibrate", calibrate)
    page = user(Config(tracks=video.tracks, scale=2), video=video.folder)
    page.enter("Track settings", "stray_points=drop")
    page.press("Make the twin")
    given = calibrate.call_args.kwargs["tracks"]
    np.testing.assert_allclose(given.positions, 2 * read_tracks(video.tracks).positions)

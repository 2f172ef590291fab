import os
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from distributed import LocalCluster
from scipy import ndimage
from skimage.io import imread, imsave

from embryosim.agents.support.images.reading import read_image
from embryosim.experiments.commands import cli
from embryosim.experiments.segmenting import job as segmenting
from embryosim.renderers.plots.overlays import outline_overlay
from embryosim.segmentation import SetCoverModel, segment


def balls(shape, centers):
    points = np.moveaxis(np.indices(shape), 0, -1)
    mask = np.any([np.linalg.norm(points - center, axis=-1) < 7 for center in centers], axis=0)
    light = 10 + ndimage.gaussian_filter(150.0 * mask, 0.8)
    return np.random.default_rng(0).poisson(light).astype(np.uint8)


PLANE = balls((60, 80), [(15, 15), (40, 30), (25, 60)])
VOLUME = balls((24, 40, 44), [(11, 10, 10), (13, 28, 30)])


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in a folder that holds in/a.png; return its error, if any."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    imsave("in/a.png", PLANE)

    def run(line):
        monkeypatch.setattr("sys.argv", ["embryosim", "segment", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or None

    return run


def test_a_folder_gives_labels_tables_and_overlays(run):
    sizes = {"resolution": (2, 2), "metadata": {"axes": "ZYX", "spacing": 0.6, "unit": "um"}}
    tifffile.imwrite("in/b.tif", VOLUME, imagej=True, **sizes)
    tifffile.imwrite("in/blank.tif", np.zeros_like(PLANE))
    assert run("in -o out --overlays") is None
    assert np.array_equal(tifffile.imread("out/a.tif"), segment(PLANE))
    assert [len(pd.read_csv(f"out/{stem}.csv")) for stem in ("a", "b", "blank")] == [3, 2, 0]
    assert read_image("out/b.tif").spacing == (0.6, 0.5, 0.5)
    assert sorted(pd.read_csv("out/b.csv")["x"]) == pytest.approx([5, 15], abs=0.2)
    assert np.array_equal(imread("out/overlays/a.png"), outline_overlay(PLANE, segment(PLANE)))
    assert np.ptp(imread("out/overlays/b.png"), axis=2).any()


@pytest.mark.parametrize(("frame", "axes"), [(PLANE, "TYX"), (VOLUME, "TZYX")])
def test_a_time_series_stays_one(run, frame, axes):
    tifffile.imwrite(
        "movie.tif", np.stack([frame, 0 * frame]), imagej=True, metadata={"axes": axes}
    )
    assert run("movie.tif -o out") is None
    first, second = read_image("out/movie.tif").frames
    assert np.array_equal(first, segment(frame)) and not second.any()
    assert set(pd.read_csv("out/movie.csv")["t"]) == {0}


def test_blocks_and_wide_labels_are_written(run, monkeypatch, tmp_path):
    tifffile.imwrite("b.tif", VOLUME)
    monkeypatch.setattr(segmenting, "label_type", lambda count: np.uint32)
    assert run("b.tif -o out --set block_voxels=25000 --voxel-size 2,2,2") is None
    labels = read_image("out/b.tif")
    assert labels.frames[0].dtype == np.uint32 and labels.frames[0].max() == 2
    assert labels.spacing == (2, 2, 2)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {".embryosim", "b.csv", "b.tif"}


def test_an_unreadable_file_does_not_lose_the_others(run, tmp_path, capsys):
    (tmp_path / "in/0.tif").write_text("no image")
    assert run("in -o out") == "Error: 1 of 2 images could not be segmented"
    assert "0.tif" in capsys.readouterr().err
    assert tifffile.imread("out/a.tif").max() == 3


def test_a_second_run_carries_on_and_another_needs_overwrite(run, monkeypatch):
    run("in -o out")
    with monkeypatch.context() as patch:
        patch.delattr(segmenting, "segment_and_measure")
        assert run("in -o out") is None
    assert "--overwrite" in run("in -o out --radius 20:30")
    assert tifffile.imread("out/a.tif").max() == 3
    assert run("in -o out --radius 20:30 --overwrite") is None
    assert tifffile.imread("out/a.tif").max() == 0


def test_images_are_never_replaced(run):
    tifffile.imwrite("b.tif", PLANE)
    assert "would replace" in run("b.tif -o . --overwrite")
    assert np.array_equal(tifffile.imread("b.tif"), PLANE)


def test_a_file_of_the_user_is_never_replaced(run, tmp_path):
    (tmp_path / "a.csv").write_text("mine")
    assert "a.csv, which is yours" in run("in -o . --overwrite")
    assert (tmp_path / "a.csv").read_text() == "mine"


def test_images_of_one_name_get_a_result_each(run, tmp_path):
    tifffile.imwrite("in/a.tif", PLANE[:, :45])
    assert run("in -o out") is None
    assert [len(pd.read_csv(f"out/a_{kind}.csv")) for kind in ("png", "tif")] == [3, 2]


def test_other_pixels_of_the_same_size_and_date_are_not_taken_for_done(run):
    for image in (PLANE, PLANE[::-1]):
        tifffile.imwrite("b.tif", image)
        os.utime("b.tif", (1e9, 1e9))
        message = run("b.tif -o out")
    assert "other settings or inputs" in message


def test_results_without_a_record_are_replaced_only_when_asked(run, tmp_path):
    run("in -o out --overlays")
    shutil.rmtree("out/.embryosim")
    assert "--overwrite" in run("in -o out")
    assert run("in -o out --overwrite") is None and not (tmp_path / "out/overlays").exists()


def test_overlays_can_be_added_later(run, tmp_path):
    run("in -o out")
    assert run("in -o out --overlays") is None and (tmp_path / "out/overlays/a.png").exists()


def test_axes_make_a_movie_of_a_plain_stack_and_blank_frames_are_named(run, capsys):
    tifffile.imwrite("movie.tif", np.stack([PLANE] * 4 + [0 * PLANE]))
    assert run("movie.tif -o out --axes TYX --voxel-size 2,2") is None
    assert pd.read_csv("out/movie.csv")["t"].value_counts().tolist() == [3] * 4
    assert "No nucleus was found in 1 of 5 frames (t = 4)" in capsys.readouterr().err


def test_a_path_in_python_brings_its_voxel_size(run):
    sizes = {"resolution": (2, 2), "metadata": {"axes": "ZYX", "spacing": 0.6, "unit": "um"}}
    tifffile.imwrite("b.tif", VOLUME, imagej=True, **sizes)
    model = SetCoverModel("b.tif", random_seed=0)
    model.run_model()
    assert sorted(model.measurements["x"]) == pytest.approx([5, 15], abs=0.2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nowhere", "nowhere"),
        (".", "holds no TIFF"),
        ("in --radius 5", "MIN:MAX"),
        ("in --radius 9:3", "above max_radius"),
        ("in --method best", "mbsc"),
        ("in --voxel-size a,b", "Z,Y,X"),
        ("in --voxel-size 1,0,1", "positive"),
        ("in --set colour=1", "colour"),
    ],
)
def test_bad_input_gives_one_line(run, line, cause):
    message = run(f"{line} -o out")
    assert cause in message and "\n" not in message


def test_workers_write_the_same_files_and_report_the_same_failures(run, contents, tmp_path):
    series = np.stack([VOLUME, np.zeros_like(VOLUME), VOLUME[::-1]])
    tifffile.imwrite("in/b.tif", series, imagej=True, metadata={"axes": "TZYX"})
    (tmp_path / "in/broken.tif").write_bytes(b"II*\0")
    tifffile.imwrite("in/c.tif", PLANE.T)
    options = {"processes": False, "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, host="127.0.0.1", **options) as cluster:
        places = ("one", "two --workers 2", f"three --scheduler {cluster.scheduler_address}")
        errors = [run(f"in -o {out} --overlays") for out in places]
    assert errors == ["Error: 1 of 4 images could not be segmented"] * 3
    assert "overlays/b_t002.png" in contents(tmp_path / "two")
    assert contents(tmp_path / "one") == contents(tmp_path / "two") == contents(tmp_path / "three")

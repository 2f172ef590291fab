import pickle
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage.measure import regionprops

from embryosim.agents.support.images.reading import read_image
from embryosim.experiments import Benchmark, Config, TrainingSet
from embryosim.experiments.commands import cli
from embryosim.experiments.training.batches import PATCH, random_batch
from embryosim.experiments.training.degrading import degraded
from embryosim.experiments.training.recording import through_long_psf
from embryosim.experiments.training.scenes import random_scene
from embryosim.experiments.training.targets import targets_of
from embryosim.segmentation import score, segment
from embryosim.segmentation.learned.inputs import RADIUS, as_cells
from embryosim.segmentation.learned.network import load_network, shipped_model


@pytest.fixture
def config(small_tracks):
    return Config(tracks=small_tracks, frames="3:6", voxel_size=(1, 0.4, 0.4), shape=(20, 64, 64))


@pytest.fixture
def run(tmp_path, monkeypatch, small_tracks):
    """Run a command in a folder that holds config.toml; return its error, if any."""
    monkeypatch.chdir(tmp_path)
    text = f"tracks = '{small_tracks}'\nvoxel_size = [1, 0.4, 0.4]\nshape = [20, 64, 64]\n"
    (tmp_path / "config.toml").write_text("format_version = 2\n" + text)

    def run(line):
        monkeypatch.setattr("sys.argv", ["embryosim", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or None

    return run


def test_an_item_is_a_part_of_the_benchmark_and_of_its_next_frame(config):
    config = config.updated(membrane_photons=50)
    data = TrainingSet(config, (20, 64, 64), length=3, extras=["raw", "membranes", "next"])
    benchmark, item = Benchmark(config), data[-1]
    (t,) = [t for t in range(2) if np.array_equal(benchmark.images[t, 0].compute(), item["image"])]
    for name in ("labels", "raw", "membranes", "cells"):
        assert np.array_equal(item[name], getattr(benchmark, name)[t, 0].compute())
    assert np.array_equal(item["next_image"], benchmark.images[t + 1, 0].compute())
    assert np.array_equal(item["next_labels"], benchmark.labels[t + 1, 0].compute())
    assert {name for name in item if item[name].dtype == np.int32} == {
        "labels",
        "cells",
        "next_labels",
    }
    assert {array.dtype.name for array in item.values()} == {"float32", "int32"}
    assert len(list(data)) == 3


def test_an_item_depends_on_its_seed_and_index_alone(config):
    make = partial(TrainingSet, shape=(16, 16), ranges={"photons": (10, 900)}, variants=2)
    data = make(config)
    first, second = data[0]["image"], data[5]["image"]
    assert np.array_equal(pickle.loads(pickle.dumps(make(config)))[5]["image"], second)
    assert not np.array_equal(first, second)
    assert not np.array_equal(make(config.updated(seed=1))[5]["image"], second)


def test_settings_are_drawn_from_their_ranges_and_show_in_the_image(config):
    ranges = {"offset": (1000, 9000), "debris": (0, 3), "detector": ["scmos", "pmt"]}
    data = TrainingSet(config, (16, 16), length=8, ranges=ranges)
    drawn = pd.DataFrame(map(data.settings, range(8)))
    assert drawn["camera.offset"].between(1000, 9000).all() and drawn["camera.offset"].is_unique
    assert drawn["specimen.debris"].dtype == int and drawn["camera.detector"].nunique() == 2
    darkest = [item["image"].min() for item in data]
    assert darkest == pytest.approx(drawn["camera.offset"].tolist(), abs=200)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"shape": (99, 99)}, "does not fit"),
        ({"ranges": {"photon": (1, 2)}}, "did you mean"),
        ({"ranges": {"photons": (2, 1)}}, r"\(low, high\)"),
        ({"ranges": {"photons": (-9, -1)}}, "photons cannot be"),
        ({"extras": ["membranes"]}, "membrane_photons"),
        ({"extras": ["flow"]}, "no extra 'flow'"),
    ],
)
def test_a_wrong_training_set_is_refused_at_once(config, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        TrainingSet(config, **{"shape": (16, 16)} | arguments)


@pytest.mark.parametrize(
    ("layout", "labels"), [("cellpose", "test/1_masks.tif"), ("stardist", "test/masks/1.tif")]
)
def test_splits_have_the_layouts_of_cellpose_and_stardist(run, tmp_path, layout, labels):
    line = f"patches config.toml -o set --layout {layout} --shape 32,32 --train 3 --test 2"
    assert run(line + " --vary photons=100:300") is None
    index = pd.read_csv("set/patches.csv")
    assert len(list(tmp_path.glob("set/**/*.tif"))) == 10 and index["labels"].iloc[-1] == labels
    assert index["specimen.photons"].between(100, 300).all()
    for row in index.itertuples():
        image, mask = read_image(f"set/{row.image}"), tifffile.imread(f"set/{row.labels}")
        assert image.spacing == (0.4, 0.4) and mask.max() == len(np.unique(mask[mask > 0])) > 0
        assert image.frames[0][mask > 0].mean() > image.frames[0][mask == 0].mean()
    assert "--overwrite" in run(line)


def test_targets_are_the_ellipses_of_scikit_image(scene_of_ellipses):
    labels = scene_of_ellipses
    targets = targets_of(labels[None], 2)
    places = 2 * np.argwhere(targets.inside)[:, 1:] + 0.5
    for region in regionprops(labels):
        centres = places + targets.offsets[:, 1:] * RADIUS[2][1:]
        (own,) = np.nonzero(np.hypot(*(centres - region.centroid).T) < 1e-3)
        assert len(own) == pytest.approx(region.area / 4, rel=0.2)
        axes = np.linalg.eigvalsh(np.linalg.inv(targets.inverses[own[0], 1:, 1:])) * RADIUS[2][1]
        lengths = region.axis_minor_length, region.axis_major_length
        assert 2 * axes == pytest.approx(lengths, rel=0.02)


@pytest.fixture
def scene_of_ellipses():
    y, x = np.indices((48, 64))
    return 3 * (np.hypot(y - 12, (x - y) / 2 - 3) < 7) + 8 * (np.hypot(y - 35, x - 60) < 9)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_shipped_network_knows_the_nuclei_of_its_own_recipe(ndim):
    rng = np.random.default_rng(1)
    pool = [random_scene(ndim, rng) for _ in range(6)]
    hits = total = 0
    for image, labels in random_batch(pool, ndim, degraded, rng):
        assert image.shape == tuple(PATCH[ndim]) and np.isfinite(image).all()
        found, true = load_network(ndim).predict(image)[-4:] > 0, as_cells(labels) > 0
        hits, total = hits + 2 * (found & true).sum(), total + found.sum() + true.sum()
    assert hits / total > 0.7


@pytest.mark.parametrize("seed", range(8))
def test_a_long_psf_keeps_an_even_light_and_leaves_a_point_brightest_in_its_place(seed):
    even, point = np.ones((32, 40, 40), np.float32), np.zeros((32, 40, 40), np.float32)
    point[15, 18, 21] = 1
    blurred = through_long_psf(even + point, np.random.default_rng(seed))
    assert np.unravel_index(blurred.argmax(), point.shape) == (15, 18, 21)
    assert np.median(blurred) == pytest.approx(1, abs=1e-3) and blurred.max() < 1.6


def test_the_variants_of_a_training_set_show_all_frames(config):
    still = config.updated(noise=False)
    data = TrainingSet(still, (20, 64, 64), length=30, ranges={"offset": (1, 9)}, variants=2)
    assert len({item["labels"].tobytes() for item in data}) == 3


def test_a_data_loader_takes_a_training_set(config):
    torch = pytest.importorskip("torch")
    batch = next(iter(torch.utils.data.DataLoader(TrainingSet(config, (16, 16)), 3, shuffle=True)))
    assert batch["image"].shape == (3, 16, 16) and batch["labels"].dtype == torch.int32


@pytest.mark.parametrize("ndim", [2, 3])
def test_onnx_runtime_answers_as_torch_does(ndim):
    torch = pytest.importorskip("torch")
    from embryosim.experiments.training.unet import TorchNetwork, onnx_model, read_weights

    network = TorchNetwork(ndim, read_weights(shipped_model(ndim)))
    assert onnx_model(network.weights(), ndim) == shipped_model(ndim).read_bytes()
    image = np.random.default_rng(0).standard_normal(PATCH[ndim], np.float32)
    expected = network(torch.tensor(as_cells(image)).squeeze(1)[None]).detach().squeeze()
    assert np.allclose(load_network(ndim).predict(image).squeeze(), expected, atol=1e-3)


def test_training_lowers_the_loss_and_carries_on_to_the_same_weights(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    from embryosim.experiments.training import fitting

    monkeypatch.setattr(fitting, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    rng, losses = np.random.default_rng(0), []
    batch = random_batch([random_scene(2, rng)], 2, degraded, rng)[:2]
    fit = partial(fitting.fit, 2, lambda _: batch, seed=0, rate=0.03)
    whole = fit(lambda step: step / 8, report=lambda _, loss: losses.append(loss))
    assert losses[-1] < 0.9 * losses[0]
    fit(lambda step: step / 8 if step < 3 else 1, checkpoint=tmp_path / "state")
    steps = []
    resumed = fit(lambda step: steps.append(step) or step / 8, checkpoint=tmp_path / "state")
    assert steps[0] == 3 and all(np.array_equal(whole[name], resumed[name]) for name in whole)


def test_a_trained_model_serves_segment(run, tmp_path, config, monkeypatch):
    pytest.importorskip("torch")
    ticks = iter(range(10**6))
    monkeypatch.setattr("embryosim.experiments.training.adapting.monotonic", lambda: next(ticks))
    assert run("train config.toml -o model.onnx --minutes 0.2") is None
    assert (tmp_path / "model.onnx").read_bytes() != shipped_model(3).read_bytes()
    image = TrainingSet(config, (20, 64, 64))[0]["image"]
    tifffile.imwrite("a.tif", image)
    assert run("segment a.tif -o seg --model model.onnx --voxel-size 1,0.4,0.4") is None
    shipped, own = segment(image, spacing=(1, 0.4, 0.4)), tifffile.imread("seg/a.tif")
    assert score(shipped, own)["f1"] > 0.7 and not np.array_equal(shipped, own)
    assert "--overwrite" in run("train config.toml -o model.onnx")
    assert "is for 3D images" in run("segment a.tif -o flat --model model.onnx --axes TYX")


def test_without_torch_train_says_what_to_install(run, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install '.[train]'" in run("train config.toml -o model.onnx")
    assert [path.name for path in tmp_path.glob("*onnx*")] == []


@pytest.mark.parametrize(
    ("model", "cause"), [("config.toml", "not a model"), ("no.onnx", "no.onnx")]
)
def test_a_wrong_model_is_refused(run, model, cause):
    tifffile.imwrite("a.tif", np.zeros((9, 9), np.uint8))
    assert cause in run(f"segment a.tif -o seg --model {model}")

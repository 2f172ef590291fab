"""What embryosim 0.1.0 stored still opens whole, and is never mixed with new bytes."""

import shutil

import numpy as np
import pandas as pd
import pytest

from embryosim.agents.support.images.reading import read_image
from embryosim.experiments import Benchmark, Config, Dataset, evaluate, generate, read_config, sweep
from embryosim.experiments.sweeps.plan import read_plan
from embryosim.models import read_tracks


@pytest.fixture
def released(shared, tmp_path):
    return shutil.copytree(
        shared / "data/released/0.1.0", tmp_path / "0.1.0", copy_function=shutil.copyfile
    )


@pytest.mark.parametrize("view", [0, 1])
def test_the_dataset_opens_in_all_its_formats(released, view):
    dataset, name = Dataset(released / "dataset"), f"0{view + 1}"
    assert (dataset.frames, dataset.voxel_size) == (range(3), (5, 2.5, 2.5))
    assert dataset.config.specimen.photons == 60 and dataset.config.field.views == (0, 180)
    store = read_image(dataset.folder / f"{name}.ome.zarr")
    assert store.spacing == dataset.voxel_size
    np.testing.assert_array_equal([frame[:] for frame in store.frames], dataset.images(view))
    raw = read_image(dataset.folder / f"{name}_RAW.ome.zarr").frames[2][:]
    np.testing.assert_array_equal(
        raw, read_image(dataset.folder / f"{name}_RAW/t002.tif").frames[0]
    )
    labels = dataset.nuclei["label_02" if view else "label"]
    assert set(np.unique(dataset.labels(view))) == {0, *labels}
    for ending in ("csv", "geff"):
        assert len(read_tracks(dataset.folder / f"{name}_tracks.{ending}")) == (labels > 0).sum()
    result = dataset.folder / f"{name}.ome.zarr/labels/nuclei"
    assert evaluate(dataset.folder, result, view=view).scores["SEG"] == 1


def test_its_table_gives_its_labels_again(released):
    dataset = Dataset(released / "dataset")
    again = Benchmark(dataset.config.updated(tracks=dataset.folder / "nuclei.parquet", fraction=1))
    kept = [name for name in dataset.nuclei if not name.startswith(("label", "voxel", "depth"))]
    kept = [name for name in kept if not name.startswith(("transmission", "snr"))]
    pd.testing.assert_frame_equal(again.nuclei[kept], dataset.nuclei[kept], check_categorical=False)


def test_the_dataset_is_replaced_only_on_request_and_the_users_files_stay(
    released, small_tracks, contents
):
    folder, config = released / "dataset", released / "dataset/config.toml"
    with pytest.raises(ValueError, match="another version"):
        generate(read_config(config), folder)
    mine = ["01/t003.tif", "01_tracks.xml", "dataset.xml", "inputs/psf.tif"]
    for name in mine:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    text = config.read_text("utf-8").replace('["ctc", "ome-zarr"]', '["bigstitcher"]')
    config.write_text(text.replace('["napari", "geff"]', '["trackmate"]'), "utf-8")
    new = Config(tracks=small_tracks, frames=":3", voxel_size=(2, 1, 1), track_formats=())
    with pytest.raises(ValueError, match=r"destroy .*01_tracks\.xml"):
        generate(new.updated(track_formats="trackmate"), folder, overwrite=True)
    generate(new, folder, overwrite=True)
    assert len(Dataset(folder).images()) == 1
    found, fresh = contents(folder), contents(generate(new, released / "fresh").folder)
    assert found == fresh | dict.fromkeys(mine, b"mine")


def test_the_calibration_renders_its_own_nuclei(released, small_tracks):
    config = read_config(released / "calibration/config.toml")
    benchmark = Benchmark(config.updated(tracks=small_tracks, shape=(16, 64, 64)))
    assert config.specimen.library == released / "calibration/library.npz"
    assert benchmark.voxel_size == config.field.voxel_size
    image, labels = next(benchmark.patches((8, 32, 32), rng=0))
    assert image[labels > 0].mean() > image[labels == 0].mean()


def test_the_sweep_is_read_and_its_runs_are_not_taken_as_done(released, contents):
    runs = read_plan(released / "sweep.toml").runs
    table = pd.read_csv(released / "sweep/results.csv")
    assert [run.config.specimen.photons for run in runs] == table["photons"].tolist()
    before = contents(released / "sweep")
    with pytest.raises(ValueError, match="another version"):
        sweep(released / "sweep.toml", released / "sweep")
    assert contents(released / "sweep") == before
    (released / "sweep/runs/notes.txt").write_text("mine")
    embryo = {"score": "embryo", "settings": {"fraction": 0.1}}
    assert not sweep(embryo, released / "sweep", overwrite=True)["error"].any()
    runs = {path.name for path in (released / "sweep/runs").iterdir()}
    assert len(runs) == 2 and "notes.txt" in runs

import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from operator import methodcaller
from xml.etree import ElementTree

import dask.array as da
import geff
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from ctc_metrics.scripts.validate import validate_sequence
from ome_zarr_models.v05 import Image, ImageLabel
from scipy.spatial.transform import Rotation
from skimage.measure import block_reduce
from traccuracy import run_metrics
from traccuracy.loaders import load_ctc_data
from traccuracy.matchers import CTCMatcher
from traccuracy.metrics import CTCMetrics

from embryosim.experiments import Benchmark, Config, Dataset, generate, read_config
from embryosim.models import EmbryoModel, read_tracks
from embryosim.renderers.exposure import Exposure

ALL_FORMATS = {
    "formats": ("ctc", "ome-zarr", "bigstitcher"),
    "track_formats": ("napari", "geff", "trackmate"),
}


@pytest.fixture(scope="module")
def made(small_tracks, tmp_path_factory):
    """Two views of a field that cuts the embryo, in several blocks and pyramid levels."""
    config = Config(
        tracks=small_tracks,
        frames="3:8",
        views=(0, 60),
        voxel_size=(0.3, 0.2, 0.15),
        shape=(67, 131, 259),
        **ALL_FORMATS,
    )
    benchmark = Benchmark(config)
    return benchmark, generate(benchmark, tmp_path_factory.mktemp("made") / "out")


def lineage(folder):
    return pd.read_csv(
        folder / "man_track.txt", sep=" ", names=["label", "first", "last", "parent"]
    )


def check_agreement(dataset, view=0):
    """Masks, lineage file and table must name the same nuclei in every frame."""
    tracks = lineage(dataset.folder / f"0{view + 1}_GT" / "TRA")
    column = "label_02" if view else "label"
    for index, (t, mask) in enumerate(zip(dataset.frames, dataset.labels(view), strict=True)):
        listed = tracks["label"][(tracks["first"] <= index) & (index <= tracks["last"])]
        in_table = dataset.nuclei.loc[dataset.nuclei["t"] == t, column]
        assert set(np.unique(mask)) - {0} == set(listed) == set(in_table) - {0}
    return tracks


def check_with_the_scorers(truth, scratch):
    result = scratch / "01_RES"
    result.mkdir()
    for path in truth.iterdir():
        shutil.copy(
            path,
            result
            / path.name.replace("man_track", "mask" if path.suffix == ".tif" else "res_track"),
        )
    assert validate_sequence(str(result), threads=1)["Valid"] == 1
    graphs = (load_ctc_data(str(folder), run_checks=True) for folder in (truth, result))
    scores = run_metrics(*graphs, CTCMatcher(), [CTCMetrics()])[0][0]["results"]
    assert scores["TRA"] == scores["DET"] == 1


def test_ground_truth_agrees_with_itself_and_satisfies_the_scorers(made, tmp_path):
    _, dataset = made
    assert (dataset.nuclei["label"] == 0).any() and sorted(set(dataset.nuclei["t"])) == [
        3,
        4,
        5,
        6,
        7,
    ]
    for view in (0, 1):
        assert check_agreement(dataset, view)["parent"].any()
    check_with_the_scorers(dataset.folder / "02_GT" / "TRA", tmp_path)


def test_hard_cases_of_ground_truth(tmp_path):
    """One leaves and returns; one is squeezed inside it; one is thinner than a slice."""
    rows = [(1, t, 0, 0, x, 0, 4) for t, x in enumerate([0, 0, 30, 0, 0])]
    rows += [(2, t, 0, 0.1, 0, 0, 0.5) for t in range(5)]
    rows += [(3, t, 1.4, 6, 6, 0, 0.3) for t in range(2)]
    rows += [
        (child, t, 1, y, -30 if child == 5 else 6, 3, 1)
        for child, y in ((4, -6), (5, 6))
        for t in (2, 3, 4)
    ]
    table = pd.DataFrame(
        rows, columns=["track_id", "t", "z", "y", "x", "parent_track_id", "radius"]
    )
    config = Config(voxel_size=(3, 0.5, 0.5), shape=(5, 40, 40))
    dataset = generate(Benchmark(config, nuclei=table.assign(embryosim_format=1)), tmp_path / "out")
    assert check_agreement(dataset).to_numpy().tolist() == [
        [1, 0, 1, 0],
        [2, 0, 4, 0],
        [3, 0, 1, 0],
        [4, 2, 4, 3],
        [5, 3, 4, 1],
    ]
    check_with_the_scorers(dataset.folder / "01_GT" / "TRA", tmp_path)


def test_lazy_arrays_equal_the_files(made):
    benchmark, dataset = made
    assert isinstance(benchmark.images, da.Array) and benchmark.images.shape == (5, 2, 67, 131, 259)
    for array, tiff, store in (
        (benchmark.images, "02/t003.tif", "02.ome.zarr/0"),
        (benchmark.raw, "02_RAW/t003.tif", "02_RAW.ome.zarr/0"),
        (benchmark.labels, "02_GT/SEG/man_seg003.tif", "02.ome.zarr/labels/nuclei/0"),
    ):
        stored = tifffile.imread(dataset.folder / tiff)
        np.testing.assert_array_equal(zarr.open_array(dataset.folder / store)[3], stored)
        for key in (
            np.s_[:, 7, -9:, ..., [4, 1], 3:3],
            np.s_[
                (5, 6, 7),
                (slice(None, None, -3), 4),
            ],
        ):
            for part in key:
                np.testing.assert_array_equal(array[3, 1][part], stored[part])
        np.testing.assert_array_equal((array + 0)[3, 1, 60:].compute(), stored[60:])


def test_frames_are_those_of_the_full_run(made):
    benchmark, _ = made
    full = Benchmark(benchmark.config.updated(frames=None))
    np.testing.assert_array_equal(full.images[2, 0, 30], benchmark.images[1, 0, 30])
    np.testing.assert_array_equal(full.labels[2, 0], benchmark.labels[1, 0])
    assert sorted(full.lineage().index) == list(range(1, len(full.lineage()) + 1))


def test_a_terabyte_renders_only_what_is_sliced(small_tracks, monkeypatch):
    benchmark = Benchmark(
        Config(tracks=small_tracks, voxel_size=(0.3, 0.3, 0.3), shape=(4000,) * 3)
    )
    regions, render = [], Exposure.render
    monkeypatch.setattr(
        Exposure, "render", lambda f, r, **o: regions.append(r.shape) or render(f, r, **o)
    )
    assert benchmark.images.nbytes > 1e12
    assert benchmark.images[4, 0][1990, 1900:2100, 1950:2050].compute().max() > 200
    assert regions == [(1, 200, 100)]


def test_patches_are_labelled_and_slices_work_in_other_processes(made):
    benchmark, _ = made
    for image, labels in islice(
        pickle.loads(pickle.dumps(benchmark)).patches((16, 32, 32), rng=1), 5
    ):
        assert image.shape == labels.shape == (16, 32, 32) and labels.any()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        elsewhere = pool.submit(methodcaller("compute"), benchmark.images[1, 1, 30:33]).result()
    np.testing.assert_array_equal(elsewhere, benchmark.images[1, 1, 30:33])


def test_tiffs_state_their_voxel_size(made):
    for name in ("01/t000.tif", "01_GT/TRA/man_track000.tif"):
        with tifffile.TiffFile(made[1].folder / name) as file:
            assert file.series[0].axes == "ZYX" and file.series[0].dtype == np.uint16
            assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (0.3, "um")
            np.testing.assert_allclose(file.pages[0].resolution, (1 / 0.15, 1 / 0.2))


def test_ome_zarr_is_valid_and_its_pyramids_align(made):
    root = zarr.open_group(made[1].folder / "01.ome.zarr", mode="r")
    image, labels = Image.from_zarr(root), ImageLabel.from_zarr(root["labels/nuclei"])
    assert image.labels.ome_attributes.labels == ["nuclei"]
    levels = [model.ome_attributes.multiscales[0].datasets[1] for model in (image, labels)]
    assert levels[0] == levels[1]
    scale, translation = levels[0].coordinateTransformations
    assert scale.scale == [1, 0.3, 0.4, 0.3] and translation.translation == [0, 0, 0.1, 0.075]
    means = block_reduce(root["0"][2, :, :130, :258], (1, 2, 2), np.mean)
    assert np.abs(root["1"][2, :, :65, :129] - means).max() <= 0.5
    np.testing.assert_array_equal(
        root["labels/nuclei/1"][2, :, :65, :129], root["labels/nuclei/0"][2, :, 1::2, 1::2]
    )


def test_affines_map_the_table_onto_each_view(made):
    _, dataset = made
    points = np.c_[dataset.nuclei[["z", "y", "x"]], np.ones(len(dataset.nuclei))]
    for affine, suffix in zip(dataset.affines, ("", "_02"), strict=True):
        voxels = dataset.nuclei[[f"voxel_{axis}{suffix}" for axis in "zyx"]]
        np.testing.assert_allclose((points @ affine.T)[:, :3], voxels)


def test_bigstitcher_brings_both_views_of_a_nucleus_together(made):
    _, dataset = made
    root, places = ElementTree.parse(dataset.folder / "dataset.xml"), []
    files = [dataset.folder / file.text for file in root.iterfind(".//FileMapping/file")]
    assert len(files) == 10 and all(file.is_file() for file in files)
    assert root.findtext(".//ViewSetup/size") == "259 131 67"
    for setup, suffix in enumerate(("", "_02")):
        points = dataset.nuclei[[f"voxel_{axis}{suffix}" for axis in "xyz"]].to_numpy()
        transforms = root.findall(f".//ViewRegistration[@setup='{setup}'][@timepoint='0']//affine")
        for transform in reversed(transforms):
            matrix = np.array(transform.text.split(), float).reshape(3, 4)
            points = points @ matrix[:, :3].T + matrix[:, 3]
        places.append(points)
    np.testing.assert_allclose(*places, atol=1e-6)
    assert root.find("SequenceDescription/MissingViews") is not None
    angle = root.findall(".//Attributes/Angle")[1]
    turn = np.array(angle.findtext("axis").split(), float) * float(angle.findtext("degrees"))
    np.testing.assert_allclose(
        Rotation.from_rotvec(turn, degrees=True).as_matrix(), matrix[:, :3], atol=1e-9
    )


@pytest.mark.parametrize("name", ["02_tracks.csv", "02_tracks.geff", "02_tracks.xml"])
def test_exported_tracks_lie_on_the_labels(made, name):
    _, dataset = made
    tracks, masks = read_tracks(dataset.folder / name), np.stack(dataset.labels(1))
    voxels = np.rint(tracks.positions / dataset.voxel_size).astype(int)
    inside = ((voxels >= 0) & (voxels < masks.shape[1:])).all(axis=1)
    assert len(tracks) == (dataset.nuclei["label_02"] > 0).sum() and inside.sum() > 50
    ids = tracks.attributes["track_id"][inside]
    np.testing.assert_array_equal(masks[tracks.t[inside], *voxels[inside].T], ids)
    if name.endswith("geff"):
        geff.validate_structure(dataset.folder / name)
    if name.endswith("xml"):
        image = ElementTree.parse(dataset.folder / name).find(".//ImageData").get("filename")
        np.testing.assert_array_equal(tifffile.imread(dataset.folder / image), dataset.images(1))


def test_the_config_and_the_table_each_regenerate_the_dataset(small_tracks, tmp_path, contents):
    tifffile.imwrite(tmp_path / "psf.tif", np.float32(np.pad(np.ones((5, 3, 3)), 2)))
    config = Config(
        tracks=small_tracks, seed=4, preset="hard", psf=tmp_path / "psf.tif", voxel_size=(2, 1, 1)
    )
    generate(config, tmp_path / "first")
    (tmp_path / "psf.tif").unlink()
    moved = Dataset((tmp_path / "first").rename(tmp_path / "moved"))
    generate(read_config(moved.folder / "config.toml"), tmp_path / "again")
    first, again = contents(moved.folder), contents(tmp_path / "again")
    assert [name for name in first if first[name] != again[name]] == [] and len(first) == len(again)
    rendered_again = Benchmark(moved.config.updated(tracks=moved.folder / "nuclei.parquet"))
    np.testing.assert_array_equal(rendered_again.images[:, 0], np.stack(moved.images()))


def test_a_table_is_rendered_as_it_is():
    table = pd.DataFrame(
        {
            "track_id": [7, 42] * 2,
            "t": [0, 0, 1, 1],
            "z": [0.0, 5] * 2,
            "y": 0.0,
            "x": [0.0, 12, 1, 13],
        }
    )
    table = table.assign(radius=8.0, brightness=[1.0, 5] * 2, video_id=3, gene=["a", "b"] * 2)
    drifting = Benchmark(Config(drift=(0, 1, 2), jitter=1), nuclei=table)
    assert drifting.nuclei[table.columns].to_numpy().tolist() == table.to_numpy().tolist()
    np.testing.assert_array_equal(Benchmark(nuclei=drifting.nuclei).images, drifting.images)
    with pytest.raises(ValueError, match="brightness"):
        Benchmark(nuclei=table.assign(brightness=-1))


def test_2d_tracks_and_membranes(small_tracks, tmp_path):
    flat = pd.read_csv(small_tracks).eval("y = y + 3 * z").drop(columns="z")
    flat.to_csv(tmp_path / "flat.csv", index=False)
    config = Config(tracks=tmp_path / "flat.csv", membrane_photons=80, frames=":4", **ALL_FORMATS)
    dataset = generate(config, tmp_path / "out")
    check_agreement(dataset)
    cells = tifffile.imread(dataset.folder / "01_MEM_GT/TRA/man_track001.tif")
    assert cells.ndim == 2 and (cells > 0).sum() > 2 * (dataset.labels()[1] > 0).sum()
    root = zarr.open_group(dataset.folder / "01_MEM.ome.zarr", mode="r")
    Image.from_zarr(root)
    np.testing.assert_array_equal(root["labels/cells/0"][1], cells)


def test_more_than_65535_tracks(nuclei_at, tmp_path):
    grid = np.indices((41, 40, 40)).reshape(3, -1).T * 3.0
    table = nuclei_at(grid, radius=1.0, rotation_y=0, embryosim_format=1)
    config = Config(voxel_size=(1.5, 1.5, 1.5), track_formats=())
    with pytest.raises(ValueError, match=r"65,600 tracks.*ome-zarr"):
        generate(Benchmark(config, nuclei=table), tmp_path / "out")
    assert not (tmp_path / "out").exists()
    generate(
        Benchmark(config.updated(formats=("ome-zarr", "bigstitcher")), nuclei=table),
        tmp_path / "out",
    )
    labels = zarr.open_array(tmp_path / "out/01.ome.zarr/labels/nuclei/0")[0]
    assert len(np.unique(labels)) == 65_601
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "out/01_GT/TRA/man_track000.tif"), labels
    )


def test_a_finished_table_needs_no_model_and_a_faulty_one_is_checked(made):
    benchmark, dataset = made
    table = benchmark.model.nuclei
    direct = Benchmark(benchmark.config, nuclei=table.sample(frac=1, random_state=0))
    assert direct.model is None
    np.testing.assert_array_equal(direct.images[1, 1, 30], dataset.images(1)[1][30])
    assert Benchmark(Config(tracks=dataset.folder / "nuclei.parquet")).model is None
    with_gap = Benchmark(nuclei=table.drop(table.index[table["track_id"] == 30][1]))
    assert with_gap.model and with_gap.nuclei["track_id"].nunique() > table["track_id"].nunique()
    with pytest.raises(ValueError, match="video_id"):
        Benchmark(nuclei=table.assign(video_id=0))


def test_a_finished_model_stands_in_for_the_simulation(small_tracks):
    config = Config(tracks=small_tracks, voxel_size=(4, 2, 2))
    model = EmbryoModel(small_tracks, random_seed=config.seed)
    with pytest.raises(ValueError, match="last frame"):
        Benchmark(config, model=model)
    model.run_model()
    pd.testing.assert_frame_equal(Benchmark(config, model=model).nuclei, Benchmark(config).nuclei)

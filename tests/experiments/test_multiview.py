from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from embryosim.agents import read_image
from embryosim.experiments import Benchmark, Config, generate
from embryosim.renderers import Renderer
from embryosim.renderers.settings import PLAIN

CLEAR = PLAIN | {"attenuation": "none", "sheet_thickening": False, "noise": False, "dark": 0}


def voxels(table, suffix=""):
    return table[[f"voxel_{axis}{suffix}" for axis in "zyx"]].to_numpy()


@pytest.fixture(scope="module")
def made(small_tracks, tmp_path_factory):
    config = Config(
        tracks=small_tracks,
        frames="3:5",
        views=(0, 90, 200),
        voxel_size=(2.5, 1, 1),
        angle_error=(0, 3, 0),
        shift_error=(0, 0, 2),
        drift=(0, 0.5, 0),
        beads=12,
        membrane_photons=50,
        fused_truth=True,
        formats=("bigstitcher", "ome-zarr"),
    )
    benchmark = Benchmark(config)
    return benchmark, generate(benchmark, tmp_path_factory.mktemp("multiview") / "out")


def test_the_stage_misses_by_as_much_as_it_is_told(made):
    benchmark, dataset = made
    np.testing.assert_array_equal(dataset.nominal_affines, benchmark.nominal_affines)
    exact = Benchmark(benchmark.config.updated(angle_error=0, shift_error=0))
    np.testing.assert_array_equal(exact.affines, dataset.nominal_affines)
    view = benchmark.renderer.views[0]
    errors = np.linalg.inv(dataset.nominal_affines) @ dataset.affines
    angles = np.degrees(Rotation.from_matrix(errors[:, :3, :3]).magnitude())
    shifts = np.linalg.norm((errors @ [*view.centre, 1])[:, :3] - view.centre, axis=1)
    np.testing.assert_allclose([angles, shifts], [[0, 3, 0], [0, 0, 2]], atol=1e-9)
    for view in benchmark.renderer.views:
        np.testing.assert_allclose(
            view.to_specimen(view.to_voxels(errors[:, 0, :3])), errors[:, 0, :3], atol=1e-9
        )


@pytest.mark.parametrize("project", ["dataset.xml", "dataset_true.xml"])
def test_only_the_true_project_brings_the_beads_together(made, project):
    _, dataset = made
    root, places = ElementTree.parse(dataset.folder / project), []
    for setup, suffix in ((0, ""), (4, "_03")):
        points = voxels(dataset.beads, suffix)[:, ::-1]
        for affine in reversed(root.findall(f".//*[@setup='{setup}'][@timepoint='1']//affine")):
            matrix = np.array(affine.text.split(), float).reshape(3, 4)
            points = points @ matrix[:, :3].T + matrix[:, 3]
        places.append(points)
    apart = np.linalg.norm(places[0] - places[1], axis=1)
    np.testing.assert_allclose(apart, 2 * (project == "dataset.xml"), atol=1e-6)
    corner = np.array(root.findtext("BoundingBoxes/*/max").split(), int)
    assert tuple(corner[::-1] + 1) == dataset.fused_raw[0].shape
    assert all((dataset.folder / "psf" / file.text).is_file() for file in root.iter("File"))


def test_a_block_of_the_fused_truth_is_the_same_alone(made):
    benchmark, dataset = made
    block = np.s_[7:19, 5:22, 13:40]
    np.testing.assert_array_equal(benchmark.fused_raw[1, *block], dataset.fused_raw[1][block])


def test_the_beads_lie_where_their_table_says(made):
    _, dataset = made
    beads = dataset.beads.query("t == 4")
    for view, suffix in enumerate(("", "_02", "_03")):
        raw, places = dataset.raw(view)[1], np.rint(voxels(beads, suffix)).astype(int)
        places = places[((places >= 0) & (places < raw.shape)).all(axis=1)]
        assert len(places) > 8 and (raw[*places.T] > 1000).all()


def test_the_fused_truth_is_the_first_views_scene_in_cubes(made):
    benchmark, dataset = made
    np.testing.assert_array_equal(dataset.fused_raw[:], benchmark.fused_raw)
    np.testing.assert_array_equal(dataset.fused_labels[:], benchmark.fused_labels)
    assert read_image(dataset.folder / "FUSED_RAW/t001.tif").spacing == (1, 1, 1)
    np.testing.assert_allclose(dataset.fused_affine, np.diag([2.5, 1, 1, 1]) @ dataset.affines[0])
    lists = (dataset.folder / name / "TRA/man_track.txt" for name in ("FUSED_GT", "01_GT"))
    assert len({path.read_text() for path in lists}) == 1
    labels, nuclei = dataset.fused_labels[1], dataset.nuclei.query("t == 4")
    assert set(np.unique(labels)) == {0, *nuclei["label"]}
    centres = ndimage.center_of_mass(labels > 0, labels, nuclei["label"])
    assert np.abs((centres - voxels(nuclei) * [2.5, 1, 1]).mean(axis=0)).max() < 0.15
    assert np.mean(labels[::5] == dataset.labels()[1][::2]) > 0.98
    assert (dataset.folder / "FUSED_MEM_GT/SEG/man_seg001.tif").is_file()


@pytest.mark.parametrize("psf", ["gaussian", "diffraction"])
def test_the_exported_psf_is_the_one_that_blurs(nuclei_at, psf):
    config = Config(
        **CLEAR, psf=psf, voxel_size=(1, 0.5, 0.5), shape=(24, 40, 40), gain=1, offset=0
    )
    benchmark = Benchmark(config, nuclei=nuclei_at([[0, 0, 0], [1, 5, 4]], radius=2.0))
    raw, image = (part[0, 0].compute().astype(float) for part in (benchmark.raw, benchmark.images))
    assert np.abs(raw - image).max() > 30
    np.testing.assert_allclose(ndimage.convolve(raw, benchmark.psf()), image, atol=1.5)


def test_a_late_view_sees_the_nuclei_on_their_way(nuclei_at):
    before, after = [[0, 0, 0], [4, 30, 0]], [[0, 8, 0], [0, 30, 12], [8, 38, 12]]
    table = pd.concat(
        [nuclei_at(before), nuclei_at(after, t=1, track_id=[1, 3, 4], parent_track_id=[0, 2, 2])]
    )
    config = Config(views=(0, 0, 0), voxel_size=(1, 1, 1), shape=(30, 70, 40), time_lag=0.25)
    renderer = Renderer(table, config)
    rows = renderer.table(range(2))
    steps = np.array([[0, 8, 0], [0, 4, 12], [0, 8, 0], [0, 0, 0], [0, 0, 0]])
    for lag, suffix in ((0.25, "_02"), (0.5, "_03")):
        np.testing.assert_allclose(voxels(rows, suffix) - voxels(rows), lag * steps, atol=1e-9)
    first, last = (renderer.frame(0, view).render(labels=True).labels for view in (0, 2))
    np.testing.assert_array_equal(np.roll(first == 1, 4, axis=1), last == 1)


def test_a_flat_specimen_stays_in_its_plane(nuclei_at):
    config = Config(views=(0, 180), angle_error=10, shift_error=3, voxel_size=(0.2, 1, 0.5))
    benchmark = Benchmark(config, nuclei=nuclei_at([[0, 0, 0], [0, 20, 9]]))
    np.testing.assert_allclose(benchmark.affines[1, 0], benchmark.nominal_affines[1, 0])
    _, height, width = benchmark.renderer.shape
    assert benchmark.fused_labels.shape == (1, 1, 2 * height - 1, width)
    assert benchmark.psf().shape[0] == 1


@pytest.mark.parametrize(
    "settings", [{"angle_error": (0, 1)}, {"shift_error": (1, 1, 1)}, {"time_lag": 0.6}]
)
def test_errors_that_do_not_fit_the_views_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Config(views=(0, 120, 240), **settings)

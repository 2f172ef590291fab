import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.registration import phase_cross_correlation

from embryosim.agents.support.region import Region
from embryosim.experiments import Config
from embryosim.experiments.config.presets import PRESETS
from embryosim.renderers import NucleusLibrary, Renderer
from embryosim.renderers.videos.procedural import procedural_library

FINE = {"voxel_size": (0.4, 0.4, 0.4), "shape": (40, 40, 40)}
EVERYTHING = {
    "attenuation": "tissue",
    "flatten_contacts": True,
    "sheet_thickening": True,
    "membrane_photons": 50,
    "beads": 20,
    "jitter": 1,
    "detector": "emccd",
    "shape": (30, 150, 170),
    "views": 30,
    "yolk": 1,
    "tissue_aspect": 1.5,
    "elongation": 1.3,
    "loose_chromosomes": 0.5,
    **PRESETS["very-hard"],
}


def scene(made, t=0, view=0, **options):
    return made.frame(t, view).render(image=False, raw=True, labels=True, **options)


def principal_axes(mask):
    return np.linalg.eigh(np.cov(np.argwhere(mask).T))


@pytest.fixture(scope="module", params=[{}, {"psf": "diffraction"}, {"halo": 0.3, "halo_sigma": 4}])
def busy_frame(request, renderer, ball_of_nuclei):
    frame = renderer(ball_of_nuclei, **request.param, **EVERYTHING).frame(0, 0)
    return frame, {
        c: frame.render(channel=c, raw=True, labels=True) for c in ("nuclei", "membranes")
    }


@given(data=st.data())
def test_any_region_equals_the_whole_frame(busy_frame, data):
    frame, wholes = busy_frame
    start = [data.draw(st.integers(0, side - 1)) for side in frame.view.shape]
    shape = [
        data.draw(st.integers(1, side - at))
        for side, at in zip(frame.view.shape, start, strict=True)
    ]
    channel, region = data.draw(st.sampled_from(list(wholes))), Region.of(shape, start)
    block = frame.render(region, channel=channel, raw=True, labels=True)
    for part, whole in zip(block, wholes[channel], strict=True):
        np.testing.assert_array_equal(part, whole[region.slices()])


def test_there_are_56_different_irregular_textured_nuclei(renderer, nuclei_at):
    table = nuclei_at([[k / 100, 0, 15 * k] for k in range(56)], rotation_y=0)
    _, raw, labels = scene(renderer(table, voxel_size=(0.4, 0.4, 0.4)))
    masks = [labels[box] == k + 1 for k, box in enumerate(ndimage.find_objects(labels))]
    assert len({mask.tobytes() for mask in masks}) == 56
    np.testing.assert_allclose(
        [mask.sum() * 0.4**3 for mask in masks], 4 / 3 * np.pi * 4**3, rtol=0.06
    )
    variances = np.array([principal_axes(mask)[0] for mask in masks])
    assert np.median(np.sqrt(variances[:, 2] / variances[:, 0])) > 1.2
    core = ndimage.binary_erosion(labels > 0, iterations=2)
    assert raw[labels > 0].mean() == pytest.approx(200, rel=0.08)
    assert raw[core].std() / raw[core].mean() > 0.15


@pytest.mark.parametrize("shift", [(0.3, 0, 0), (0, 0.11, -0.07), (0.9, 0.2, 0.3)])
def test_nuclei_move_by_fractions_of_anisotropic_voxels(renderer, nuclei_at, moments, shift):
    table = nuclei_at([[0, 0, 0], shift], t=[0, 1], track_id=1, video_id=3, rotation_y=0)
    made = renderer(table, voxel_size=(2, 0.5, 0.5), shape=(11, 40, 41))
    before, after = (moments(scene(made, t).raw)[0] for t in (0, 1))
    np.testing.assert_allclose((after - before) * made.voxel_size, shift, atol=0.04)
    assert (
        np.abs((before - rows(made).filter(like="voxel").to_numpy()[0]) * made.voxel_size).max()
        < 0.4
    )


def rows(made):
    return made.table(made.frames)


def test_texture_persists_while_the_shape_deforms(renderer, nuclei_at):
    table = nuclei_at(
        np.eye(4, 3) / 100,
        t=range(4),
        cycle_state=[12, 13, 30, 12],
        video_id=[5, 5, 5, 6],
        rotation_y=0,
    )
    first, following, later, other = (scene(renderer(table, **FINE), t) for t in range(4))
    core = ndimage.binary_erosion((first.labels > 0) & (other.labels > 0), iterations=2)
    assert np.corrcoef(first.raw[core], following.raw[core])[0, 1] > 0.97
    assert np.corrcoef(first.raw[core], other.raw[core])[0, 1] < 0.4
    changed = [((first.labels > 0) != (frame.labels > 0)).sum() for frame in (following, later)]
    assert 0 < changed[0] < changed[1] / 3


def test_mitosis_shows_a_plate_across_the_major_axis_and_compact_daughters(renderer, nuclei_at):
    table = nuclei_at(
        np.eye(3) / 100, t=range(3), cycle_state=[21, 41, 1], video_id=9, rotation_y=0.5
    )
    own_axes = Rotation.from_rotvec([0.3, 0.5, 1.0]).as_matrix().T
    resting, plate, daughter = (scene(renderer(table, **FINE), t) for t in range(3))
    assert abs(principal_axes(resting.labels)[1][:, 2] @ own_axes[0]) > 0.9
    for stage, axis in ((plate, 0), (daughter, 2)):
        variances, axes = principal_axes(stage.labels)
        assert abs(axes[:, 0] @ own_axes[axis]) > 0.97 and variances[0] < 0.45 * variances[1]
        assert (stage.labels > 0).sum() < 0.5 * (resting.labels > 0).sum()
        assert stage.raw[stage.labels > 0].mean() > 1.3 * resting.raw[resting.labels > 0].mean()


def test_a_nucleus_thinner_than_a_slice_keeps_its_light_and_its_outline(renderer, nuclei_at):
    table = nuclei_at(
        [[z, 0, 0] for z in range(10)], t=range(10), video_id=1, rotation_y=0, radius=2
    )
    made = renderer(table, voxel_size=(10, 0.5, 0.5), shape=(3, 20, 20))
    for t in range(10):
        _, raw, labels = scene(made, t)
        assert raw.sum() * 2.5 == pytest.approx(200 * 4 / 3 * np.pi * 8, rel=0.15)
        assert (labels > 0).sum() > 30


def test_nuclei_on_top_of_each_other_each_keep_a_voxel(renderer, nuclei_at):
    table = nuclei_at([[0, 0, 0]] * 30 + [[0.1, 0, 0]], radius=[0.1] * 30 + [5])
    assert set(np.unique(scene(renderer(table)).labels)) == set(range(32))
    with pytest.raises(ValueError, match="cannot each have a voxel"):
        renderer(table, shape=(2, 3, 4))


def test_a_nucleus_is_seen_just_when_its_body_reaches_into_the_field(renderer, nuclei_at):
    xs = np.r_[np.linspace(8, 17, 30), -17]
    table = nuclei_at([[0, 0, x] for x in xs], t=range(31), track_id=1, rotation_y=0, video_id=2)
    table.loc[30, "z"] = 1e-3
    narrow, wide = (renderer(table, shape=(21, 41, width)) for width in (41, 101))
    reaches = [scene(wide, t).labels[..., 30:71].any() for t in range(31)]
    assert 5 < sum(reaches) < 25
    assert (rows(narrow)["label"] > 0).tolist() == reaches
    assert [scene(narrow, t).labels.any() for t in range(31)] == reaches


def test_brightness_is_lognormal_and_inherited(renderer, nuclei_at):
    n = 4000
    mothers = nuclei_at(np.random.default_rng(0).uniform(0, 500, (n, 3)))
    daughters = mothers.assign(
        t=1, parent_track_id=mothers["track_id"], track_id=mothers["track_id"] + n
    )
    table = pd.concat([mothers, daughters])
    assert (rows(renderer(table))["brightness"] == 1).all()
    logs = np.log(
        rows(renderer(table, brightness_spread=0.4, brightness_inheritance=0.6))["brightness"]
    )
    assert logs[n:].std() == pytest.approx(0.4, rel=0.04)
    assert np.corrcoef(logs[:n], logs[n:])[0, 1] == pytest.approx(0.6, abs=0.04)


@pytest.fixture
def resting(nuclei_at):
    one = nuclei_at([[0, 0, 0], [3, 20, 20]])
    return pd.concat([one.assign(t=t) for t in range(5, 9)])


@pytest.mark.parametrize("bleaching", [0, 0.1])
def test_bleaching_is_exponential(renderer, resting, bleaching):
    made = renderer(resting, bleaching=bleaching)
    ratio = made.frame(8, 0).light().sum() / made.frame(5, 0).light().sum()
    assert ratio == pytest.approx((1 - bleaching) ** 3, rel=1e-4)


@pytest.mark.parametrize("drift", [(0, 0, 0), (0.5, -1, 0.25)])
def test_drift_moves_the_image_and_not_the_positions(renderer, resting, moments, drift):
    made = renderer(resting, drift=drift)
    moved = moments(scene(made, 8).raw)[0] - moments(scene(made, 5).raw)[0]
    np.testing.assert_allclose(moved * made.voxel_size, np.multiply(drift, 3), atol=0.03)
    table = rows(made)
    assert table["y"].tolist() == resting["y"].tolist()
    assert table["voxel_y"].iloc[-2] - table["voxel_y"].iloc[0] == pytest.approx(drift[1] * 6)


def test_jitter_has_its_spread(renderer, nuclei_at):
    table = nuclei_at([[t % 2, 0, 0] for t in range(300)], t=range(300), track_id=1)
    assert rows(renderer(table, jitter=2))["drift_x"].std() == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("kind", ["debris", "beads"])
def test_debris_and_beads_glow_without_labels(renderer, ball_of_nuclei, kind):
    clean, dirty = scene(renderer(ball_of_nuclei)), scene(renderer(ball_of_nuclei, **{kind: 30}))
    np.testing.assert_array_equal(clean.labels, dirty.labels)
    added = dirty.raw - clean.raw
    assert 15 <= ndimage.label(added > 0)[1] <= 30
    assert kind == "debris" or not added[clean.labels > 0].any()


def test_cells_are_voronoi_regions_with_membranes_on_their_walls(renderer, nuclei_at):
    centres = np.array([[0, 0, 0], [2.13, 11.07, 1.3], [-1.2, 4.41, 10.03]])
    made = renderer(nuclei_at(centres), membrane_photons=100, shape=(30, 80, 80))
    (_, raw, cells), nuclei = scene(made, channel="membranes"), scene(made).labels
    voxels = rows(made).filter(like="voxel").to_numpy()
    offsets = np.moveaxis(np.indices(made.shape), 0, -1)[..., None, :] - voxels
    distances = np.linalg.norm(offsets * made.voxel_size, axis=-1)
    expected = np.where(distances.min(axis=-1) < 2.2 * 4, distances.argmin(axis=-1) + 1, 0)
    assert (cells != expected)[nuclei == 0].mean() < 1e-4
    assert (cells[nuclei > 0] == nuclei[nuclei > 0]).all()
    walls = ndimage.maximum_filter(cells, 5) != ndimage.minimum_filter(cells, 5)
    assert not raw[~walls].any() and 80 < raw.max() <= 150


@pytest.mark.parametrize("angle", [35, 90, 180, -120])
def test_registration_recovers_a_views_transform(renderer, ball_of_nuclei, angle):
    made = renderer(ball_of_nuclei, views=(0, angle), attenuation="tissue", brightness_spread=0.3)
    first, second = (made.frame(0, view).render(labels=True) for view in (0, 1))
    mapping = made.views[1].affine @ np.linalg.inv(made.views[0].affine)
    mapping[:3, 3] += mapping[:3, :3] @ (2, -3, 4)
    turned = ndimage.affine_transform(second.image.astype(float), mapping, order=1, cval=102)
    shift = phase_cross_correlation(first.image, turned, upsample_factor=10, normalization=None)[0]
    np.testing.assert_allclose(shift, (2, -3, 4), atol=0.5)


def test_flat_tracks_give_2d_images_of_discs_with_the_radius(renderer, nuclei_at):
    made = renderer(nuclei_at([[7, 0, 0], [7, 20, 5], [7, 3, 30]]), attenuation="tissue")
    assert made.shape[0] == 1
    areas = np.bincount(scene(made).labels.ravel())[1:] * 0.25
    np.testing.assert_allclose(areas, np.pi * 16, rtol=0.12)
    assert made.frame(0, 0).light().sum() == pytest.approx(scene(made).raw.sum(), rel=0.01)


def test_a_stored_library_renders_as_the_original(renderer, ball_of_nuclei, tmp_path):
    ours = procedural_library()
    NucleusLibrary(ours.levels[:2], ours.textures[:2], ours.aspects[:2]).save(tmp_path / "two.npz")
    table = ball_of_nuclei.assign(video_id=1)
    stored = scene(renderer(table.assign(video_id=3), library=tmp_path / "two.npz"))
    assert ((stored.labels != scene(renderer(table)).labels).mean()) < 0.0005
    (tmp_path / "bad.npz").write_text("no")
    with pytest.raises(ValueError, match=r"bad\.npz is not a nucleus library"):
        renderer(table, library=tmp_path / "bad.npz")


def test_a_small_field_is_not_left_empty_by_a_stray_point(renderer, ball_of_nuclei):
    stray = ball_of_nuclei.assign(x=ball_of_nuclei["x"].mask(ball_of_nuclei.index == 0, 300))
    assert len(renderer(stray, shape=(30, 80, 80)).lineages[0]) > 30


@pytest.mark.parametrize(("coarsen", "fine"), [(False, True), (True, False)])
def test_derived_voxels_resolve_nuclei_unless_told_to_coarsen(ball_of_nuclei, coarsen, fine):
    made = Renderer(ball_of_nuclei, Config(coarsen=coarsen), most_voxels=10_000)
    assert (made.voxel_size == (1.6, 0.8, 0.8)) == (np.prod(made.shape) > 10_000) == fine

"""Nuclei among their neighbours."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from embryosim.experiments import Benchmark, Config

FINE = {"voxel_size": (0.4, 0.4, 0.4), "texture": 0}
ROTATIONS = np.random.default_rng(0).normal(size=(3, 36)) * 3


def scene(made, t=0, **options):
    return made.frame(t, 0).render(image=False, raw=True, labels=True, **options)


def sizes(labels):
    return np.bincount(labels.ravel())[1:]


@pytest.fixture(scope="module", params=["2D", "3D"])
def crowd(request, nuclei_at):
    """Nuclei whose radius is 0.6 of the distance to the nearest, on average."""
    flat, rng = request.param == "2D", np.random.default_rng(0)
    grid = np.array(list(product(range(1 if flat else 4), range(4), range(4)))) * 7.2
    grid += rng.normal(size=grid.shape) * [not flat, 1, 1]
    return nuclei_at(grid, radius=rng.uniform(3.5, 4.3, len(grid)))


def test_pressed_nuclei_keep_their_volume_and_never_interpenetrate(renderer, crowd):
    apart = crowd.assign(**{axis: 1.5 * crowd[axis] for axis in "zyx"})
    free, overlapping = (scene(renderer(table, **FINE)) for table in (apart, crowd))
    pressed = scene(renderer(crowd, flatten_contacts=True, **FINE))
    assert overlapping.raw.max() >= 400 and pressed.raw.max() <= 205
    lost, kept = (sizes(part.labels) / sizes(free.labels) for part in (overlapping, pressed))
    assert lost.mean() < 0.97
    assert kept.mean() == pytest.approx(1, abs=0.025) and np.quantile(abs(kept - 1), 0.9) < 0.07
    assert pressed.raw.sum() / free.raw.sum() == pytest.approx(1, abs=0.025)


@pytest.mark.parametrize("gap", [0, 0.4])
def test_a_contact_is_flat_with_a_seam(renderer, nuclei_at, gap):
    pair = nuclei_at([[0, 0, 0], [0.001, 0, 5]], radius=[4, 6])
    made = renderer(pair, flatten_contacts=True, contact_gap=gap, voxel_size=(0.5, 0.5, 0.1))
    labels, first = scene(made).labels, made.table(made.frames).iloc[0]
    z, y = round(first["voxel_z"]), round(first["voxel_y"])
    rows = labels[z - 2 : z + 3, y - 2 : y + 3].reshape(25, -1)
    for label, end, wall in ((1, -1, 2 - gap * 2), (2, 0, 2 + gap * 3)):
        faces = [np.flatnonzero(row == label)[end] - first["voxel_x"] for row in rows]
        np.testing.assert_allclose(np.multiply(faces, 0.1), wall, atol=0.11)


def test_a_nucleus_stays_within_its_membrane(renderer, crowd):
    made = renderer(crowd, flatten_contacts=True, contact_gap=0.3, membrane_photons=100, **FINE)
    walls = scene(made, channel="membranes").raw > 60
    assert walls.any() and not walls[scene(made).labels > 0].any()


@pytest.mark.parametrize("aspect", [0.5, 1, 2])
def test_nuclei_lie_flat_in_a_sheet_or_stand_as_columns(renderer, nuclei_at, aspect):
    sheet = nuclei_at([[z, 0, x] for z, x in product(range(0, 84, 14), repeat=2)])
    sheet = sheet.assign(
        **dict(zip(["rotation_z", "rotation_y", "rotation_x"], ROTATIONS, strict=True))
    )
    labels = scene(renderer(sheet, tissue_aspect=aspect)).labels
    spreads = np.array([np.argwhere(labels == n + 1).std(axis=0) for n in range(36)]) * [2, 1, 1]
    z, y, x = np.exp(np.log(spreads).mean(axis=0))
    assert y / np.sqrt(z * x) == pytest.approx(aspect, rel=0.1)
    assert sizes(labels).mean() / 4 == pytest.approx(4 / 3 * np.pi * 4**3, rel=0.05)


def test_a_cropped_field_labels_the_same_pressed_nuclei(renderer, crowd):
    settings = {"flatten_contacts": True, "tissue_aspect": 1.5, "elongation": 1.3}
    depth = 1 if np.ptp(crowd["z"]) == 0 else 11
    whole, crop = (renderer(crowd, shape=(depth, n, n), **settings) for n in (91, 29))
    labels = scene(crop).labels
    np.testing.assert_array_equal(labels > 0, scene(whole).labels[:, 31:60, 31:60] > 0)
    assert len(ndimage.find_objects(labels)) == len(np.unique(labels)) - 1 == len(crop.lineages[0])


def test_dense_packs_the_labels_and_combines_with_other_presets():
    config = Config(preset=["hard", "dense", "fast"], voxel_size=(3, 2, 2))
    made = Benchmark(config).renderer
    centres = made.table(range(20, 21))[["z", "y", "x"]]
    volumes = sizes(scene(made, 20).labels) * 12
    radius = np.cbrt(np.median(volumes[volumes > 0]) * 3 / (4 * np.pi))
    assert radius / np.median(KDTree(centres).query(centres, 2)[0][:, 1]) > 0.52

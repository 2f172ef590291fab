import numpy as np
import pytest

from embryosim.agents.support.region import Region

CLEAR = {"attenuation": "tissue", "attenuation_length": 50, "haze": 0, "scatter_blur": 0}


def rows(made):
    return made.table(made.frames)


def inner(table):
    return table[table[["z", "y", "x"]].isin([18, 27, 36]).all(axis=1)]


def slopes(table, values):
    design = np.column_stack([table[["z", "y", "x"]], np.ones(len(table))])
    return np.linalg.lstsq(design, values)[0][:3]


@pytest.mark.parametrize(
    ("microscope", "expected"), [("light-sheet", (1, 0, 1)), ("confocal", (2, 0, 0))]
)
def test_light_is_attenuated_by_beer_lambert_on_the_way_in_and_out(
    renderer, slab, microscope, expected
):
    assert (rows(renderer(slab, microscope=microscope))["transmission"] == 1).all()
    table = inner(rows(renderer(slab, microscope=microscope, **CLEAR)))
    np.testing.assert_allclose(
        slopes(table, -50 * np.log(table["transmission"])), expected, atol=0.05
    )
    np.testing.assert_allclose(slopes(table, table["depth"]), (1, 0, 0), atol=0.03)


def test_empty_space_does_not_dim(renderer, nuclei_at):
    table = rows(renderer(nuclei_at([[0, 0, 0], [60, 30, 0], [60, 0, 0]]), **CLEAR))
    assert table["depth"][1] == pytest.approx(table["depth"][0], rel=0.1)
    assert table["depth"][2] == pytest.approx(3 * table["depth"][0], rel=0.15)


def test_the_table_explains_the_image(renderer, slab):
    clear, dimmed = (
        renderer(slab, psf_sigma=(0, 0, 0)),
        renderer(slab, psf_sigma=(0, 0, 0), **CLEAR),
    )
    table, labels = rows(dimmed), clear.frame(0, 0).render(labels=True).labels
    sums = [np.bincount(labels.ravel(), m.frame(0, 0).light().ravel())[1:] for m in (dimmed, clear)]
    np.testing.assert_allclose(sums[0] / sums[1], table["transmission"], rtol=0.02)
    signal = 200 * table["transmission"]
    np.testing.assert_allclose(table["snr"], signal / np.sqrt(signal + 1 + 1.5**2), rtol=1e-4)


def test_two_sheets_light_both_sides_alike(renderer, slab):
    for sides, ratio in ((1, np.exp(-54 / 50)), (2, 1)):
        by_x = rows(renderer(slab, sheet_sides=sides, **CLEAR)).groupby("x")["transmission"].mean()
        assert by_x[54] / by_x[0] == pytest.approx(ratio, rel=0.06)


def test_each_view_has_its_own_depths(renderer, slab):
    table = inner(rows(renderer(slab, views=(0, 180, 90), **CLEAR)))
    np.testing.assert_allclose(slopes(table, table["depth_02"]), (-1, 0, 0), atol=0.03)
    np.testing.assert_allclose(slopes(table, table["depth_03"]), (0, 0, -1), atol=0.03)


def test_blur_grows_with_the_tissue_crossed(renderer, slab, moments):
    lone = slab.assign(brightness=np.arange(len(slab)) == 171)
    sharp, blurred = (renderer(lone, **CLEAR | {"scatter_blur": blur}) for blur in (0, 2))
    gained = moments(blurred.frame(0, 0).light())[1] - moments(sharp.frame(0, 0).light())[1]
    variance = (2 * rows(blurred)["depth"][171] / 50) ** 2
    np.testing.assert_allclose(gained * [1, 0.25, 0.25], variance * np.array([2, 1, 1]), rtol=0.06)


def test_haze_returns_its_share_of_the_light_lost_on_the_way_out(renderer, slab):
    settings = CLEAR | {"shape": (130, 260, 260)}
    direct, hazy = renderer(slab, **settings), renderer(slab, **settings | {"haze": 0.5})
    table, light = rows(direct), direct.frame(0, 0).light()
    lost = (table["transmission"] * np.expm1(table["depth"] / 50)).sum() / table[
        "transmission"
    ].sum()
    haze = hazy.frame(0, 0).light() - light
    assert haze.sum() / light.sum() == pytest.approx(0.5 * lost, rel=0.1)
    assert haze.min() >= 0 and haze[0].max() == 0


def test_autofluorescence_fills_the_tissue_alone(renderer, slab):
    assert not renderer(slab, photons=0).frame(0, 0).light().any()
    light = renderer(slab, photons=0, autofluorescence=7, shape=(100, 200, 200)).frame(0, 0).light()
    np.testing.assert_allclose(light[35:65, 70:130, 70:130], 7, rtol=1e-3)
    assert not light[:5].any()


@pytest.mark.parametrize(("sides", "distance"), [(1, 100), (2, 40)])
def test_sheet_thickens_like_a_gaussian_beam(renderer, nuclei_at, moments, sides, distance):
    table = nuclei_at([[0, 0, -100], [0.1, 0, 100]], brightness=[1, 0])
    settings = {
        "sheet_waist": 2,
        "numerical_aperture": 0.05,
        "shape": (60, 60, 480),
        "sheet_sides": sides,
    }
    left = Region.of((60, 60, 100))
    even, thick = (
        renderer(table, sheet_thickening=on, **settings).frame(0, 0).light(left)
        for on in (False, True)
    )
    rayleigh = np.pi * 2**2 * 1.33 / 0.488
    gained = moments(thick)[1] - moments(even)[1]
    np.testing.assert_allclose(gained, [(distance / rayleigh) ** 2, 0, 0], rtol=0.03, atol=1e-3)


def test_stripes_run_along_the_sheet_behind_tissue(renderer, slab):
    even, striped = (
        renderer(slab, stripes=s, psf_sigma=(0, 0, 0)).frame(0, 0).light() for s in (0, 0.6)
    )
    ratio = np.ma.masked_where(even < 20, striped / np.maximum(even, 1))[..., 70:]
    assert ratio.min() == pytest.approx(0.4, abs=0.01) and ratio.max() == pytest.approx(1)
    assert ratio.ptp(axis=2).max() < 1e-4

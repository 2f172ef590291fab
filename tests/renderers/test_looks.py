"""What is in nuclei, and how they change in mitosis and in death."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops_table

from embryosim.renderers import Renderer
from embryosim.renderers.videos.cycle import cycle_phase


@pytest.fixture(scope="module")
def measured(renderer, nuclei_at):
    """Render a row of 2D nuclei, and return each one's measures."""

    def measure(columns=(), **settings):
        table = nuclei_at([[0, 0, 22 * n] for n in range(40)], **dict(columns))
        made = renderer(table, voxel_size=(0.25, 0.25), **settings)
        _, raw, labels = (part[0] for part in made.frame(0, 0).render(raw=True, labels=True))
        names = "area", "solidity", "axis_major_length", "axis_minor_length", "intensity_mean"
        found, numbers = regionprops_table(labels, raw, names), np.arange(1, 41)
        inner, core = (labels * ndimage.binary_erosion(labels, iterations=n) for n in (2, 6))
        return found | {
            "contrast": ndimage.standard_deviation(raw, inner, numbers) / found["intensity_mean"],
            "middle": ndimage.mean(raw, core, numbers) / found["intensity_mean"],
            "length": found["axis_major_length"] / found["axis_minor_length"],
        }

    return measure


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("settings", "measure", "least", "most"),
    [
        ({"texture": 0}, "contrast", 0, 0.05),
        ({"texture": 2}, "contrast", 1.8, 2.1),
        ({"speckled": 1}, "contrast", 1.7, 4),
        ({"rimmed": 1}, "middle", 0.3, 0.75),
        ({"lobed": 1}, "solidity", 0.85, 0.98),
        ({"elongation": 1.5}, "length", 1.35, 1.7),
    ],
)
def test_a_look_changes_its_measure_and_keeps_size_and_light(
    measured, settings, measure, least, most
):
    plain, changed = measured(), measured(**settings)
    assert least <= changed[measure].mean() / plain[measure].mean() <= most
    for kept in ("area", "intensity_mean"):
        assert changed[kept].mean() == pytest.approx(plain[kept].mean(), rel=0.12)


def test_the_stated_fraction_of_nuclei_is_dim(renderer, nuclei_at):
    table = nuclei_at(np.random.default_rng(0).uniform(0, 500, (2000, 3)))
    brightness = renderer(table, dim=0.2).table(range(1))["brightness"]
    assert (brightness == 1).mean() == pytest.approx(0.8, abs=0.03)
    assert brightness[brightness < 1].between(0.149, 0.401).all()


@pytest.mark.filterwarnings("ignore:invalid value")
def test_loose_chromosomes_stick_out_of_the_plate_and_not_in_interphase(measured):
    compact, loose = (measured({"cycle_state": 41}, loose_chromosomes=on) for on in (0, 1))
    assert loose["solidity"].mean() < compact["solidity"].mean() - 0.05
    np.testing.assert_array_equal(measured(loose_chromosomes=1)["area"], measured()["area"])


def life(renderer, nuclei_at, frames, frame_rate=1, columns=(), **settings):
    """Return the area of one nucleus in each frame, over its median, and its mean brightness."""
    own = {"cycle_state": np.arange(frames) + 1, "cycle_length": frames} | dict(columns)
    table = nuclei_at([[0, 0, 0]] * frames, t=range(frames), track_id=1, video_id=1, **own)
    config = renderer(table, **settings).settings
    made = Renderer(table, config, frame_rate=frame_rate)
    scenes = [made.frame(t, 0).render(image=False, raw=True, labels=True) for t in range(frames)]
    areas = np.array([scene.labels.sum() for scene in scenes])
    return areas / np.median(areas), [scene.raw[scene.labels > 0].mean() for scene in scenes]


@pytest.mark.parametrize(
    ("frames", "frame_rate", "clock", "young", "old"),
    [(30, 1, "own", 3, 2), (100, 1, "own", 3, 2), (100, 3, "own", 7, 4), (100, 1, "cycle", 10, 6)],
)
def test_mitosis_takes_its_own_time(renderer, nuclei_at, frames, frame_rate, clock, young, old):
    areas, _ = life(renderer, nuclei_at, frames, frame_rate, mitosis_clock=clock)
    shrunken = areas < 0.85
    assert shrunken[: young - 1].all() and shrunken[-old + 1 :].all()
    assert not shrunken[young + 1 : -old - 1].any()


@pytest.mark.parametrize("length", [1, 2, 3, 7, 20, 500])
def test_the_clock_runs_forwards_and_leaves_most_of_any_cycle_to_interphase(length):
    phase = cycle_phase(np.arange(length) + 1, np.full(length, length), np.array([9, 9, 9, 9]))
    assert (np.diff(phase) > 0).all()
    assert (phase[0], phase[-1]) == ((0, 1) if length > 1 else (0.5, 0.5))
    assert ((phase < 0.13) | (phase > 0.86)).sum() <= 0.4 * length + 2


@pytest.mark.parametrize(("fate", "dying_frames"), [("died", 6), ("died", 0), ("left", 6)])
def test_a_dying_nucleus_shrinks_and_brightens_under_its_label(
    renderer, nuclei_at, fate, dying_frames
):
    columns = {"fate": fate, "cycle_state": 21, "cycle_length": 41}
    areas, light = life(renderer, nuclei_at, 16, columns=columns, dying_frames=dying_frames)
    np.testing.assert_allclose(areas[:10], 1, atol=0.05)
    dies = fate == "died" and dying_frames > 0
    assert (0.3 < areas[-1] < 0.65) == (light[-1] > 1.5 * light[0]) == dies

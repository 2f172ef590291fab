import gc
import weakref

import mesa
import numpy as np
import pandas as pd
import pytest
import tifffile

from embryosim.agents import Candidate
from embryosim.segmentation import SetCoverModel, segment


@pytest.fixture(scope="module")
def image(scene):
    return scene((90, 90), count=10, gap=2)[0]


@pytest.mark.parametrize("method", ["cover", "mbc"])
def test_a_step_keeps_the_optimum_and_never_raises_the_energy(image, method):
    model = SetCoverModel(image, method=method, rounds=6, random_seed=1)
    while model.running:
        optimum = {agent for agent in model.agents if agent.chosen}
        model.step()
        assert optimum <= set(model.agents)
        assert len({agent.unique_id for agent in model.agents}) == model.sampled
    history = model.datacollector.get_model_vars_dataframe()
    assert len(history) == 7 and (history["energy"].diff().dropna() <= 1e-9).all()
    assert history["count"].iloc[-1] == model.labels.max() == len(model.measurements)
    assert 0.5 < model.coverage <= 1


def test_candidates_are_views_of_the_columns(image):
    model = SetCoverModel(image, spacing=0.5, random_seed=1)
    assert not model.labels.any() and model.candidate_outlines().shape == (0, 24, 2)
    model.step()
    assert all(isinstance(agent, Candidate) for agent in model.agents)
    assert [agent.radius for agent in model.agents] == model.candidates["radius"].tolist()
    middles = model.candidate_outlines().mean(axis=1)
    assert middles == pytest.approx(model.candidates["center"][:, 1:] / 0.5)


@pytest.mark.parametrize("method", ["cover", "mbsc"])
def test_the_weight_map_lies_on_the_nuclei(image, method):
    weights = SetCoverModel(image, method=method).weight_map()
    assert weights.shape == image.shape and (weights.min(), weights.max()) == (0, 1)
    assert np.average(image, weights=weights) > 90


def test_a_seed_is_drawn_and_reported(image):
    first, second = SetCoverModel(image), SetCoverModel(image)
    first.run_model()
    assert first.random_seed != second.random_seed
    assert np.array_equal(first.labels, segment(image, random_seed=first.random_seed))
    assert SetCoverModel(image, rng=5).random_seed == 5


def test_batch_run_gives_the_same_on_one_process_and_two(image, tmp_path):
    tifffile.imwrite(path := tmp_path / "image.tif", image)
    grid = {"image": [path], "method": ["cover", "mbsc"], "random_seed": [1, 2], "rounds": 3}
    one, two = (
        pd.DataFrame(
            mesa.batch_run(
                SetCoverModel,
                grid,
                number_processes=processes,
                data_collection_period=1,
                display_progress=False,
            )
        ).sort_values(["RunId", "Step"], ignore_index=True)
        for processes in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two)
    assert one.groupby("RunId")["energy"].last().nunique() == 4


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_a_model_is_freed_finished_or_not(image, steps):
    model = SetCoverModel(image, rounds=3)
    for _ in range(steps):
        model.step()
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"image": np.zeros(9)}, r"2D.*\(9,\)"),
        ({"image": np.zeros((0, 9))}, "2D"),
        ({"image": np.zeros((20, 20, 3))}, "one channel"),
        ({"image": np.full((9, 9), np.nan)}, "NaN"),
        ({"image": np.zeros((9, 9), complex)}, "real numbers"),
        ({"image": np.broadcast_to(0, (2000,) * 3), "method": "otsu"}, "limit"),
        ({"spacing": (1, 1, 1)}, "2 positive lengths"),
        ({"spacing": (1, 0)}, "positive"),
        ({"method": "best"}, "method.*'best'"),
        ({"radius": 3}, "'radius'"),
        ({"min_radius": 5, "max_radius": 3}, "above max_radius"),
        ({"random_seed": -1}, "random_seed"),
    ],
)
def test_bad_input_gives_one_line(arguments, cause):
    with pytest.raises(ValueError, match=cause) as error:
        segment(**{"image": np.zeros((9, 9))} | arguments)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("method", ["cover", "mbsc"])
@pytest.mark.parametrize("radii", [(1e-6, 1e6), (1e5, 1e6), (1e-6, 1e-5), (8, 8)])
def test_any_range_of_radii_gives_an_answer(image, method, radii):
    labels = segment(image, method=method, min_radius=radii[0], max_radius=radii[1], rounds=2)
    assert labels.any() == (radii[0] <= 8 <= radii[1])

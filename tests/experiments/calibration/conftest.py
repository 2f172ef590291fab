import numpy as np
import pandas as pd
import pytest

from embryosim.experiments import Config, generate
from embryosim.renderers.settings import PLAIN

TRUTH = {
    "gain": 3.5,
    "read_noise": 5,
    "offset": 250,
    "radius": 4,
    "attenuation_length": 60,
    "dark": 2,
}


@pytest.fixture(scope="session")
def truth():
    return TRUTH


@pytest.fixture(scope="session")
def small_embryo(tmp_path_factory):
    path = tmp_path_factory.mktemp("tracks") / "embryo.csv"
    grid = (np.indices((9, 9, 9)).reshape(3, -1).T - 4) * 14.0
    ball = grid[np.linalg.norm(grid, axis=1) < 60]
    ball += np.random.default_rng(0).uniform(-2.5, 2.5, ball.shape)
    points = pd.DataFrame(ball, columns=["z", "y", "x"]).rename_axis("track_id")
    pd.concat([points.assign(t=t) for t in (0, 1)]).to_csv(path)
    return path


@pytest.fixture(scope="session")
def made(tmp_path_factory, small_embryo):
    """A dataset of two volumes, made with the settings `truth`."""
    folder = tmp_path_factory.mktemp("made")
    field = {"voxel_size": (2, 1.2, 1.2), "track_formats": ()}
    generate(Config(tracks=small_embryo, **field, **TRUTH, **PLAIN), folder)
    return folder


@pytest.fixture(scope="session")
def flat(tmp_path_factory, small_embryo):
    """A dataset of two 2D images with a halo."""
    folder = tmp_path_factory.mktemp("flat")
    embryo = {"flatten": True, "neighbour_distance": 18, "radius": 5, "fraction": 0.2}
    optics = {"psf_sigma": (1, 0.6, 0.6), "halo": 0.2, "halo_sigma": 4, "photons": 300}
    field = {"voxel_size": (1, 0.6, 0.6), "track_formats": ()}
    generate(Config(tracks=small_embryo, **embryo, **optics, **field, **PLAIN), folder)
    return folder

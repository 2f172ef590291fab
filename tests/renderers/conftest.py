from itertools import product

import numpy as np
import pytest

from embryosim.experiments import Config
from embryosim.renderers import Renderer, settings

PLAIN = settings.PLAIN | {
    "flatten_contacts": False,
    "mitosis_clock": "cycle",
    "voxel_size": (1, 0.5, 0.5),
    "attenuation": "none",
    "sheet_thickening": False,
    "brightness_spread": 0,
}


@pytest.fixture(scope="session")
def renderer():
    """Render a table with every effect off, except those that are given."""

    def make(table, seed=0, **settings):
        return Renderer(table, Config(**PLAIN | settings), seed=seed)

    return make


@pytest.fixture(scope="session")
def ball_of_nuclei(nuclei_at):
    rng = np.random.default_rng(0)
    grid = np.array(list(product(range(-2, 3), repeat=3))) * 10.0
    grid = grid[np.linalg.norm(grid, axis=1) < 24]
    states = rng.integers(1, 42, len(grid))
    return nuclei_at(grid + rng.normal(size=grid.shape), cycle_state=states)


@pytest.fixture(scope="session")
def slab(nuclei_at):
    """Gapless tissue, 7 nuclei deep along each axis; nucleus 171 is in the middle."""
    return nuclei_at(np.array(list(product(range(7), repeat=3))) * 9.0, radius=3.5)


@pytest.fixture(scope="session")
def moments():
    """Return an image's centre of mass and variance along each axis, in voxels."""

    def measure(image):
        grids, weights = np.indices(image.shape).reshape(3, -1), image.ravel().astype(float)
        centre = np.average(grids, axis=1, weights=weights)
        return centre, np.average((grids - centre[:, None]) ** 2, axis=1, weights=weights)

    return measure

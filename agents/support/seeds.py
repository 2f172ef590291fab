"""The seed of a Mesa model, which `mesa.batch_run` may pass as `rng`."""

from numbers import Integral
from typing import Any

import numpy as np


def chosen_seed(random_seed: int | None, rng: Any) -> int:
    """Return `random_seed`, or else the seed that `rng` is or gives; without either, a new one."""
    seed = rng if random_seed is None else random_seed
    if random_seed is None and not isinstance(rng, Integral):
        return int(np.random.default_rng(rng).integers(2**53))
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise ValueError(f"`random_seed` must be a whole number from 0, got {seed!r}")
    return int(seed)

"""Choose a few of many."""

import numpy as np


def evenly(total: int, wanted: int) -> np.ndarray:
    """Return at most `wanted` indices, spread evenly from the first to the last of `total`."""
    return np.linspace(0, total - 1, min(wanted, total)).round().astype(int)

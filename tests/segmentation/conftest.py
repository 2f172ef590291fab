import numpy as np
import pytest
from scipy import ndimage


def _scene(shape, *, radius=8.0, count=12, spacing=None, noise=3.0, gap=2.4, seed=0, dim=1.0):
    """Draw ellipsoids at least `gap` radii apart; every other one is `dim` times as bright."""
    rng = np.random.default_rng(seed)
    ndim = len(shape)
    spacing = np.ones(ndim) if spacing is None else np.array(spacing)
    points = np.moveaxis(np.indices(shape), 0, -1) * spacing
    labels, centers = np.zeros(shape, np.int32), []
    for center in rng.uniform(radius, shape * spacing - radius, (2000, ndim)):
        if len(centers) < count and all(np.linalg.norm(center - c) > gap * radius for c in centers):
            centers.append(center)
            turn = np.linalg.qr(rng.normal(size=(ndim, ndim)))[0]
            offsets = (points - center) @ turn / (radius * rng.uniform(0.85, 1.15, ndim))
            labels[(offsets**2).sum(-1) < 1] = len(centers)
    light = 100.0 * (labels > 0) * np.where(labels % 2, 1, dim)
    return ndimage.gaussian_filter(light, 0.8) + rng.normal(20, noise, shape), labels


@pytest.fixture(scope="session")
def scene():
    return _scene

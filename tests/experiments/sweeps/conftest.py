import numpy as np
import pandas as pd
import pytest
import tifffile

METHODS = """
import os
import numpy as np
from scipy import ndimage

def threshold(image, spacing, level=0.4, fault=""):
    open("calls.txt", "a").write(".")
    if fault == "raise":
        raise RuntimeError("<b>on purpose</b>")
    if fault == "crash":
        os._exit(1)
    assert len(spacing) == image.ndim
    smooth = ndimage.gaussian_filter(image + np.random.normal(size=image.shape) * 5, 1)
    return ndimage.label(smooth > smooth.min() + level * np.ptp(smooth))[0]

def nearest(detections, reach=5):
    from scipy.spatial import KDTree
    table = detections.assign(id=detections.index, parent_id=-1)
    for t, now in table[table["t"] > 0].groupby("t"):
        before = table[table["t"] == t - 1]
        apart, rows = KDTree(before[["z", "y", "x"]]).query(now[["z", "y", "x"]])
        table.loc[now.index, "parent_id"] = np.where(apart < reach, before.index[rows], -1)
    return table
"""


@pytest.fixture
def project(tmp_path):
    """A user's folder: tracks of 27 moving nuclei, two labelled images, and methods."""
    rng = np.random.default_rng(0)
    rows = [
        (track, t, *(np.multiply(place, 14.0) + rng.normal(size=3) * 0.2 + [0, 0, t]))
        for track, place in enumerate(np.ndindex(3, 3, 3), 1)
        for t in range(3)
    ]
    table = pd.DataFrame(rows, columns=["track_id", "t", "z", "y", "x"])
    table.to_csv(tmp_path / "tracks.csv", index=False)
    (tmp_path / "mine.py").write_text(METHODS)
    y, x = np.indices((48, 64))
    for name, radius in (("a", 6), ("b", 8)):
        labels = sum(i * (np.hypot(y - 24, x - 20 * i) < radius) for i in (1, 2)).astype(np.uint16)
        for folder, array in (("labels", labels), ("images", (labels > 0).astype(np.uint8) * 200)):
            (tmp_path / folder).mkdir(exist_ok=True)
            tifffile.imwrite(tmp_path / folder / f"{name}.tif", array)
    return tmp_path


@pytest.fixture
def renderer():
    return {"tracks": "tracks.csv", "radius": 4, "voxel_size": [1.5, 1, 1], "psf_sigma": [1, 1, 1]}

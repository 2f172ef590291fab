"""TGMM: an XML file of Gaussians for each frame."""

from pathlib import Path

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import MAX_POINTS, check_limit, reading
from embryosim.models.tracks.formats.frame_files import join_frames
from embryosim.models.tracks.reading.cells import numbers
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.xml_elements import Collector, walk

FILE_NAME = r"[^.].*?(\d+)\.xml"
_DEAD = 1e30
"""TGMM moves a Gaussian that has died to -1e32."""


def read_tgmm(files: dict[int, Path]) -> RawTracks:
    """Read the means, which are in voxels with the proportions that `scale` gives."""
    frames, scale, count = {}, "1 1 1", 0
    for frame, path in files.items():
        with reading(path.name):
            table = _gaussians(path)
            means = table["m"].str.split(expand=True).reindex(columns=range(3))
            if len(table) and means[2].isna().all():
                means[2] = 0.0
            xyz = np.column_stack([numbers(means[i], required=False) for i in range(3)])
            frames[frame] = pd.DataFrame(xyz, columns=["x", "y", "z"]).assign(
                id=numbers(table["id"]),
                parent=numbers(table["parent"]),
                valid=(abs(xyz) < _DEAD).all(axis=1),
            )
        scale = next(iter(table["scale"].dropna()), scale)
        check_limit(count := count + len(table), MAX_POINTS, "points")
    raw = join_frames("tgmm", frames)
    stretch = [*map(float, scale.split()), 1.0][:3][::-1]
    if len(stretch) < 3 or not all(0 < factor < np.inf for factor in stretch):
        raise ValueError(f"scale is {scale!r}, not three positive numbers")
    raw.stretch = tuple(stretch)
    raw.notes.append(f"TGMM's voxels have the proportions {scale.strip()} (x y z).")
    return raw


def _gaussians(path: Path) -> pd.DataFrame:
    gaussians = Collector("Gaussian", ["id", "parent", "m", "scale"])

    def add(tag: str, attributes: dict[str, str]) -> None:
        if tag == "GaussianMixtureModel":
            gaussians.add(attributes)

    walk(path, add)
    return gaussians.table()

"""TGMM: an XML file of Gaussians for each frame."""

from pathlib import Path

import numpy as np
import pandas as pd

from embryosim.models.tracks.formats.frame_files import join_frames
from embryosim.models.tracks.reading.cells import numbers
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.xml_elements import Collector, walk

FILE_NAME = r"[^.].*?(\d+)\.xml"
_DEAD = 1e30
"""TGMM moves a Gaussian that has died to -1e32."""


def read_tgmm(files: dict[int, Path]) -> RawTracks:
    """Read the means, which are in voxels with the proportions that `scale` gives."""
    raw = join_frames("tgmm", files, _gaussians)
    scale = next(iter(raw.points.pop("scale").dropna()), "1 1 1")
    stretch = [*map(float, scale.split()), 1.0][:3][::-1]
    if len(stretch) < 3 or not all(0 < factor < np.inf for factor in stretch):
        raise ValueError(f"scale is {scale!r}, not three positive numbers")
    raw.stretch = tuple(stretch)
    raw.notes.append(f"TGMM's voxels have the proportions {scale.strip()} (x y z).")
    return raw


def _gaussians(path: Path) -> pd.DataFrame:
    gaussians = Collector("Gaussian", ["id", "parent", "m", "scale"])
    walk(path, lambda tag, fields: gaussians.add(fields) if tag == "GaussianMixtureModel" else None)
    table = gaussians.table()
    means = table.pop("m").str.split(expand=True).reindex(columns=range(3))
    means[2] = means[2] if means[2].count() else 0.0
    xyz = {axis: numbers(means[i], required=False) for i, axis in enumerate("xyz")}
    valid = (np.abs(list(xyz.values())) < _DEAD).all(axis=0)
    ids = {name: numbers(table[name]) for name in ("id", "parent")}
    return table.assign(**xyz, **ids, valid=valid)

"""Read the transforms that a registration found: BigStitcher's XML, or matrices."""

import json
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml import ElementTree

from embryosim.agents.support.guards import reading
from embryosim.experiments.generation.dataset import sequence_name

REVERSE = np.eye(4)[[2, 1, 0, 3]]
"""Turns x, y, z into z, y, x, and back."""


def read_transforms(given: Any, frames: int, views: int, shape: tuple[int, ...]) -> np.ndarray:
    """Return (frames, views, 4, 4) maps from the z, y, x voxels of views of `shape` into a space
    that they share. Those that are not given are NaN."""
    if not isinstance(given, str | PathLike):
        return _from_matrices(given, frames, views)
    path = Path(given).expanduser()
    with reading(path):
        if path.is_dir():
            raise ValueError("this is a folder; give BigStitcher's XML, or a file of matrices")
        if ".xml" in path.name.lower():  # BigStitcher's backups end in .xml~1
            return _from_project(ElementTree.parse(path).getroot(), frames, views, shape)
        if path.suffix.lower() == ".npy":
            return _from_matrices(np.load(path), frames, views)
        text = path.read_text("utf-8-sig")
        if path.suffix.lower() == ".json":
            return _from_matrices(json.loads(text), frames, views)
        lines = (line.partition("#")[0] for line in text.splitlines())
        numbers = np.array(" ".join(lines).replace(",", " ").replace(";", " ").split(), float)
        if len(numbers) not in (12 * views, 16 * views):
            raise ValueError(
                f"it has {len(numbers)} numbers, not 12 or 16 for each of {views} views"
            )
        return _from_matrices(numbers.reshape(views, -1, 4), frames, views)


def _from_matrices(given: Any, frames: int, views: int) -> np.ndarray:
    matrices = np.asarray(given)
    is_stack = matrices.shape[:-2] in ((views,), (frames, views)) and matrices.dtype.kind in "iuf"
    if not is_stack or matrices.shape[-2:] not in ((3, 4), (4, 4)):
        raise ValueError(
            f"the matrices must be numbers of the shape ({views}, 4, 4), or ({frames}, {views}, 4, "
            f"4) for each frame's own, not {matrices.shape}"
        )
    if not np.allclose(matrices[..., 3:, :], [0, 0, 0, 1]):
        raise ValueError("the last row of each matrix must be 0, 0, 0, 1; are they transposed?")
    return np.broadcast_to(_checked(matrices[..., :3, :]), (frames, views, 4, 4))


def _checked(rows: np.ndarray) -> np.ndarray:
    """Complete (..., 3, 4) matrices with their last row."""
    if not np.isfinite(rows).all() or (np.linalg.matrix_rank(rows[..., :3]) < 3).any():
        raise ValueError("a transform has missing values, or cannot be inverted")
    return np.concatenate([rows, np.broadcast_to([0.0, 0, 0, 1], (*rows.shape[:-2], 1, 4))], -2)


def _from_project(root: Any, frames: int, views: int, shape: tuple[int, ...]) -> np.ndarray:
    """A view's transforms are multiplied in their order, so the last is applied first."""
    if root.tag != "SpimData":
        raise ValueError("this is no project of BigStitcher's or BigDataViewer's")
    numbers = _view_numbers(root, views, shape)
    missing = {(view.get("timepoint"), view.get("setup")) for view in root.iter("MissingView")}
    transforms = np.full((frames, views, 4, 4), np.nan)
    for registration in root.iterfind("ViewRegistrations/ViewRegistration"):
        t, setup = registration.get("timepoint"), registration.get("setup")
        if setup not in numbers or (t, setup) in missing:
            continue
        if not 0 <= int(t) < frames:
            raise ValueError(f"it has the time point {t}, but the frames are 0 to {frames - 1}")
        chain = [np.array(affine.text.split(), float) for affine in registration.iter("affine")]
        if any(len(values) != 12 for values in chain):
            raise ValueError(f"a transform of setup {setup} does not have 12 numbers")
        whole = reduce(np.matmul, (_checked(values.reshape(3, 4)) for values in chain), np.eye(4))
        transforms[int(t), numbers[setup]] = REVERSE @ whole @ REVERSE
    return transforms


def _view_numbers(root: Any, views: int, shape: tuple[int, ...]) -> dict[str, int]:
    """Return the view of each setup's id: by its name, or by its order in the first channel."""
    setups = sorted(root.iterfind(".//ViewSetups/ViewSetup"), key=lambda s: int(s.findtext("id")))
    named = {setup.findtext("name"): setup for setup in setups}
    names = [sequence_name(view) for view in range(views)]
    if set(names) <= set(named):
        setups = [named[name] for name in names]
    elif len(setups) > views:
        channels = [setup.findtext("attributes/channel") for setup in setups]
        setups = [s for s, channel in zip(setups, channels, strict=True) if channel == channels[0]]
    if len(setups) != views:
        raise ValueError(f"it has {len(setups)} views, but the dataset has {views}")
    for setup in setups:
        stated = tuple(map(int, setup.findtext("size", "").split()))[::-1]
        if stated not in ((), shape):
            raise ValueError(f"its images have the shape {stated}, but the dataset's have {shape}")
    return {setup.findtext("id").strip(): view for view, setup in enumerate(setups)}

"""Open the true scene on the grid that the results call for, and lay the results on it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.support.images.frames import ImageFrame, array_frames
from embryosim.agents.support.images.pairing import pair_frames
from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.fusion.volumes import InterpolatedVolume, StoredVolume, Volume
from embryosim.experiments.evaluation.opening import simulated_side
from embryosim.experiments.evaluation.pairing import unstacked
from embryosim.experiments.evaluation.sides import open_frames
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.dataset import (
    CONFIG,
    TABLE,
    Dataset,
    sequence_name,
    view_number,
)
from embryosim.renderers.scene.views import FUSED

_SERIES = re.compile(r"(FUSED|(?!00)\d\d)(_RAW|_RES)?(\.ome\.zarr)?")
_NO_GLOW = (
    "This truth lacks the tissue's glow, so PSNR and SSIM count that glow as an error, and may "
    "rank results wrongly. Score against the fused truth (`generate --set fused_truth=true`, and "
    "no --view), or in Python against `Benchmark(dataset.config)`."
)


@dataclass(kw_only=True)
class Truth:
    """The frames that results are scored against."""

    name: str
    frames: Sequence[ImageFrame]
    voxel_size: np.ndarray
    nuclei: pd.DataFrame | None = None
    """A simulation's `t` from 0, `z`, `y` and `x` in voxels, and `radius` and `depth` in µm."""
    to_views: Sequence[np.ndarray] = ()
    """For the fused truth, the map from its voxels to each view's."""
    view_shape: tuple[int, ...] = ()
    notes: list[str] = field(default_factory=list)

    def paired(self, frames: Sequence[ImageFrame]) -> dict[int, ImageFrame]:
        """Return the frames of a result by their place in the truth, which may have more."""
        frames = unstacked(frames, self.frames)
        if len(frames) > len(self.frames):
            raise ValueError(f"the result has {len(frames)} frames, the truth {len(self.frames)}")
        places = {id(frame): place for place, frame in enumerate(self.frames)}
        return {places[id(ours)]: theirs for ours, theirs in pair_frames(self.frames, frames)}

    def laid_on(self, true: Volume, found: StoredVolume, view: int | None) -> Volume:
        """Return a result on the truth's grid. One on the voxels of a view is interpolated."""
        if found.shape == true.shape and not (view and len(self.to_views)):
            return found
        if found.shape == self.view_shape and (view or 0) < len(self.to_views):
            return InterpolatedVolume(found, self.to_views[view or 0], true.shape)
        advice = ""
        if len(self.to_views):
            advice = ": fuse onto that grid, which is BigStitcher's bounding box `fused truth`"
        raise ValueError(
            f"{found.name} has the shape {found.shape}, but {self.name} has {true.shape}{advice}"
        )


def volume_of(frame: ImageFrame) -> StoredVolume:
    return StoredVolume(frame.read().frames[0], frame.name)


def view_in_name(given: Any) -> int | None:
    """Return the view that a path names, as 02, 02_RAW or 02/t000.tif do."""
    path = Path(given).expanduser().resolve() if isinstance(given, str | PathLike) else Path()
    match = _SERIES.fullmatch(path.parent.name if path.is_file() else path.name)
    return view_number(match[1]) if match else None


def simulation_at(given: Any) -> Dataset | Benchmark | None:
    """Return the dataset or benchmark that is given, itself or by its folder."""
    if isinstance(given, Dataset | Benchmark):
        return given
    path = Path(given).expanduser() if isinstance(given, str | PathLike) else None
    return Dataset(path) if path and all((path / n).is_file() for n in (CONFIG, TABLE)) else None


def name_of(simulation: Dataset | Benchmark) -> str:
    return str(simulation.folder) if isinstance(simulation, Dataset) else "a benchmark"


def result_name(result: object) -> str:
    return str(result) if isinstance(result, str | PathLike) else "the result"


def open_truth(
    given: Any,
    results: Mapping[str, tuple[tuple[int, ...], int | None]],
    *,
    view: int | None,
    voxel_size: Sequence[float] | None,
) -> Truth:
    """Open a simulation or any images. `results` holds each one's shape, and the view it names."""
    simulation, named = simulation_at(given), view_in_name(given)
    if not simulation and named is not None and "_RAW" in (path := Path(given).resolve()).name:
        simulation = simulation_at(path.parent)
        if simulation and view not in (None, named):
            raise ValueError(f"{given} is not of view {sequence_name(view or 0)}")
        view = named if simulation else view
    if not simulation:
        if view is not None:
            raise ValueError("--view chooses among the views of a generated dataset")
        return _plain(given, voxel_size)
    if voxel_size:
        raise ValueError("a generated dataset states its own voxel size: leave out --voxel-size")
    if view is None:
        views = {named or 0 for _, named in results.values()}
        on_views = all(shape == simulation.shape for shape, _ in results.values())
        is_single = on_views and len(views) == 1 and not simulation.config.field.fused_truth
        view = views.pop() if is_single else FUSED
    if view == FUSED and not simulation.fused_shape:
        raise ValueError(
            f"{name_of(simulation)} has no fused truth, so results must be of one view, with the "
            f"shape {simulation.shape}: generate it with `--set fused_truth=true`"
        )
    return _simulated(simulation, view)


def _plain(given: Any, voxel_size: Sequence[float] | None) -> Truth:
    name = str(given) if isinstance(given, str | PathLike) else "the truth"
    frames = open_frames(given, name)
    sides = voxel_size or frames[0].read().spacing
    notes = ["No voxel size is stated, so lengths count as voxels; --voxel-size gives it."]
    sizes = np.array([1, 1, 1, *(sides or ())][-3:], float)
    return Truth(name=name, frames=frames, voxel_size=sizes, notes=notes * (not sides))


def _simulated(simulation: Dataset | Benchmark, view: int) -> Truth:
    side = simulated_side(f"{sequence_name(view)}_RAW of {name_of(simulation)}", simulation, view)
    frames: Any
    to_views, notes = [], []
    if view == FUSED:
        frames = simulation.fused_raw
        to_views = list(simulation.affines @ np.linalg.inv(simulation.fused_affine))
    elif isinstance(simulation, Dataset):
        frames = simulation.raw(view)
        notes += [_NO_GLOW] * simulation.config.specimen.tissue_glows
    else:
        from embryosim.experiments.generation.lazy import lazy_array

        frames = lazy_array(simulation.renderer, simulation.frames, "nuclei", "raw", ideal=True)
        frames = frames[:, view]
    columns = {f"voxel_{axis}": axis for axis in POSITION} | {
        n: n for n in ("t", "radius", "depth")
    }
    return Truth(
        name=side.name,
        frames=array_frames(frames, side.name),
        voxel_size=np.array(side.voxel_size),
        nuclei=pd.DataFrame(side.table, columns=list(columns)).rename(columns=columns),
        to_views=to_views,
        view_shape=simulation.shape,
        notes=notes,
    )

"""Open the true scene on the grid that the results call for, and lay the results on it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.images.frames import ImageFrame, array_frames
from embryosim.agents.support.images.pairing import pair_frames
from embryosim.experiments.evaluation.fusion.volumes import InterpolatedVolume, StoredVolume, Volume
from embryosim.experiments.evaluation.masks import Field
from embryosim.experiments.evaluation.opening import open_frames
from embryosim.experiments.evaluation.pairing import unstacked
from embryosim.experiments.evaluation.settings import ImageSettings
from embryosim.experiments.evaluation.simulations import SimulatedView, name_of, simulation_at
from embryosim.experiments.generation.dataset import Dataset, sequence_name, view_number
from embryosim.renderers.scene.views import FUSED

_SERIES = re.compile(r"(FUSED|(?!00)\d\d)(_RAW|_RES)?(\.ome\.zarr)?")
_NO_GLOW = (
    "This truth lacks the tissue's glow, so PSNR and SSIM count that glow as an error, and may "
    "rank results wrongly. Score against the fused truth (`generate --set fused_truth=true`, and "
    "no --view), or in Python against `Benchmark(dataset.config)`."
)
_NO_VOXEL_SIZE = "No voxel size is stated, so lengths count as voxels; --voxel-size gives it."


class Result:
    """The frames of a result, the `shape` of the first, and the `view` that its path names."""

    def __init__(self, given: Any, name: str, settings: ImageSettings) -> None:
        self.frames = open_frames(given, name, axes=settings.axes, channel=settings.channel)
        self.shape, named = volume_of(self.frames[0]).shape, _view_in_name(given)
        self.view = 0 if named is None or named == FUSED else named


@dataclass
class Truth:
    """The frames that results are scored against."""

    name: str
    frames: Sequence[ImageFrame]
    voxel_size: np.ndarray
    notes: list[str]
    view: SimulatedView | None = None

    def paired(self, frames: Sequence[ImageFrame]) -> dict[int, ImageFrame]:
        """Return the frames of a result by their place in the truth, which may have more."""
        frames = unstacked(frames, self.frames)
        if len(frames) > len(self.frames):
            raise ValueError(f"the result has {len(frames)} frames, the truth {len(self.frames)}")
        places = {id(frame): place for place, frame in enumerate(self.frames)}
        return {places[id(ours)]: theirs for ours, theirs in pair_frames(self.frames, frames)}

    def laid_on(self, true: Volume, found: StoredVolume, view: int) -> Volume:
        """Return a result on the truth's grid. One on the voxels of a `view` is interpolated."""
        fused = self.view.simulation if self.view and self.view.is_fused else None
        if found.shape == true.shape and not (fused and view):
            return found
        if fused and found.shape == fused.shape and view < len(fused.affines):
            to_view = fused.affines[view] @ np.linalg.inv(fused.fused_affine)
            return InterpolatedVolume(found, to_view, true.shape)
        advice = ": fuse onto that grid, which is BigStitcher's bounding box `fused truth`"
        raise ValueError(
            f"{found.name} has the shape {found.shape}, but {self.name} has {true.shape}"
            + (advice if fused else "")
        )


def volume_of(frame: ImageFrame) -> StoredVolume:
    return StoredVolume(frame.read().frames[0], frame.name)


def name_or(given: object, otherwise: str) -> str:
    """Return a path as text. Anything else is called `otherwise`."""
    return str(given) if isinstance(given, str | PathLike) else otherwise


def open_truth(given: Any, results: Sequence[Result], settings: ImageSettings) -> Truth:
    """Open a simulation, its series such as 02_RAW, or any images."""
    simulation, view, named = simulation_at(given), settings.view, _view_in_name(given)
    if not simulation and named is not None and "_RAW" in (path := Path(given).resolve()).name:
        simulation = simulation_at(path.parent)
        if simulation and view not in (None, named):
            raise ValueError(f"{given} is not of view {sequence_name(view or 0)}")
        view = named if simulation else view
    if not simulation:
        if view is not None:
            raise ValueError("--view chooses among the views of a generated dataset")
        name = name_or(given, "the truth")
        frames = open_frames(given, name, axes="TYX" if settings.axes == "TYX" else None)
        first = frames[0].read()
        notes = [] if settings.voxel_size or first.spacing else [_NO_VOXEL_SIZE]
        return Truth(name, frames, Field.of([first], settings.voxel_size).spacing, notes)
    if settings.voxel_size:
        raise ValueError("a generated dataset states its own voxel size: leave out --voxel-size")
    if view is None:
        grids = {(result.shape, result.view) for result in results}
        is_one_view = grids == {(simulation.shape, results[0].view)}
        view = results[0].view if is_one_view and not simulation.config.field.fused_truth else FUSED
    if view == FUSED and not simulation.fused_shape:
        raise ValueError(
            f"{name_of(simulation)} has no fused truth, so results must be of one view, with the "
            f"shape {simulation.shape}: generate it with `--set fused_truth=true`"
        )
    return _scene_of(SimulatedView(simulation, view))


def _scene_of(view: SimulatedView) -> Truth:
    simulation, notes = view.simulation, []
    frames: Any
    if view.is_fused:
        frames = simulation.fused_raw
    elif isinstance(simulation, Dataset):
        frames = simulation.raw(view.number)
        notes = [_NO_GLOW] if simulation.config.specimen.tissue_glows else []
    else:
        from embryosim.experiments.generation.lazy import lazy_array

        frames = lazy_array(simulation.renderer, simulation.frames, "nuclei", "raw", ideal=True)
        frames = frames[:, view.number]
    name = f"{sequence_name(view.number)}_RAW of {name_of(simulation)}"
    return Truth(name, array_frames(frames, name), np.array(view.voxel_size), notes, view)


def _view_in_name(given: Any) -> int | None:
    """Return the view that a path names, as 02, 02_RAW or 02/t000.tif do."""
    path = Path(given).expanduser().resolve() if isinstance(given, str | PathLike) else Path()
    match = _SERIES.fullmatch(path.parent.name if path.is_file() else path.name)
    return view_number(match[1]) if match else None

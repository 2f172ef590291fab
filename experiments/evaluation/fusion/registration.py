"""Score a registration by how far apart it leaves each nucleus of a view and of the first."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeAlias, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from embryosim.experiments.evaluation.fusion.sheets import ViewsSheet
from embryosim.experiments.evaluation.fusion.transforms import REVERSE, read_transforms
from embryosim.experiments.evaluation.fusion.truth import name_or
from embryosim.experiments.evaluation.sheets import Measure, SheetComparison
from embryosim.experiments.evaluation.simulations import VOXEL_POSITION, name_of, simulation_at
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.dataset import Dataset, sequence_name
from embryosim.experiments.reports.page import Section
from embryosim.renderers.renderer import view_suffix

Simulation: TypeAlias = str | PathLike[str] | Dataset | Benchmark
Transforms: TypeAlias = "str | PathLike[str] | ArrayLike"
_FAR_BETTER = 0.2


@dataclass(eq=False, repr=False, kw_only=True)
class RegistrationEvaluation(ViewsSheet):
    """What `evaluate_registration` found. docs/fusion.md explains each score."""

    MEASURES = {  # noqa: RUF012
        "registration_error": Measure("µm, mean over the nuclei and the other views", 3, -1),
        "largest_error": Measure("µm, at the worst nucleus", 3, -1),
        "angle_error": Measure("degrees, mean over those views", 3, -1),
        "shift_error": Measure("µm, in the middle of the field, likewise", 3, -1),
        "nominal_error": Measure("µm, the registration error of the nominal transforms", 3, 0),
        "motion": Measure("µm that nuclei move between the views; not in the error", 3, 0),
    }
    TABLES = ("views", "frames")
    CAPTION = "By view:"

    views: pd.DataFrame
    """The scores of each `view` after the first."""
    frames: pd.DataFrame
    """The same in each frame `t`, counted from 0, with the number of `nuclei`."""

    @staticmethod
    def details(sheets: Mapping[str, Any]) -> list[Section]:
        from embryosim.experiments.evaluation.fusion.pages import registration_sections

        return registration_sections(sheets)


@overload
def evaluate_registration(
    truth: Simulation, result: Mapping[str, Transforms]
) -> SheetComparison: ...
@overload
def evaluate_registration(truth: Simulation, result: Transforms) -> RegistrationEvaluation: ...
def evaluate_registration(
    truth: Simulation, result: "Transforms | Mapping[str, Transforms]"
) -> RegistrationEvaluation | SheetComparison:
    """Score a registration of a simulation's views, by its error at the nuclei in µm.

    Parameters
    ----------
    truth : path, Dataset or Benchmark
        A simulation with several views.
    result : path or array, or a dict of them
        BigStitcher's XML, or (views, 4, 4) or (frames, views, 4, 4) matrices, as an array or a
        file. Each maps a view's z, y, x voxels into any space that the views share. The results in
        a dict are compared.

    Returns
    -------
    RegistrationEvaluation or SheetComparison
        For one result, `scores` is a dict, and `views` and `frames` are tables. For a dict,
        `scores` and `differences` are tables. Both `save` a page.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.experiments import Benchmark, Config, evaluate_registration
    >>> benchmark = Benchmark(Config(frames="0:1", fraction=0.1, views=(0, 90), shift_error=3))
    >>> unregistered = np.linalg.inv(benchmark.nominal_affines)
    >>> round(evaluate_registration(benchmark, unregistered).scores["registration_error"], 6)
    3.0
    """
    simulation = simulation_at(truth)
    if simulation is None:
        name = name_or(truth, "the truth")
        raise ValueError(f"{name} is no generated dataset, so its true transforms are not known")
    if len(simulation.affines) < 2:
        raise ValueError(f"{name_of(simulation)} has one view, so there is nothing to register")
    if not isinstance(result, Mapping):
        return _scored(simulation, result, name_or(result, "the result"))
    if not result:
        raise ValueError("there is no result to score")
    sheets = {name: _scored(simulation, given, name) for name, given in result.items()}
    first = next(iter(sheets.values()))
    for name, sheet in sheets.items():
        if not sheet.frames[["t", "view"]].equals(first.frames[["t", "view"]]):
            raise ValueError(f"{name} covers other frames or views than the first result")
    return SheetComparison(sheets, first.summary)


def _scored(
    simulation: Dataset | Benchmark, given: Transforms, name: str
) -> RegistrationEvaluation:
    frame_count, view_count = len(simulation.frames), len(simulation.affines)
    transforms = read_transforms(given, frame_count, view_count, simulation.shape)
    frames, notes = _errors(simulation, transforms), []
    if frames.empty:
        raise ValueError(f"{name} has no frame with nuclei, the first view and another")
    scores = _averaged(frames)
    error = scores["registration_error"]
    if missing := np.isnan(transforms).any(axis=(2, 3)).sum():
        notes.append(f"{missing:,} images have no transform, and were left out.")
    elif scores["angle_error"] > 5 or error > 2 * scores["nominal_error"] + 1:
        notes += _slips(simulation, transforms, error)
    views = [{"view": view} | _averaged(rows) for view, rows in frames.groupby("view")]
    return RegistrationEvaluation(
        name=name,
        summary=f"Scored against view 01 of {name_of(simulation)}, at its nuclei in "
        f"{frames['t'].nunique():,} of {frame_count:,} frames.",
        # The scores are exact, so the only resample is the score itself, less its rounding errors.
        samples={score: np.array([value, round(value, 6)]) for score, value in scores.items()},
        notes=notes,
        views=pd.DataFrame(views),
        frames=frames,
    )


def _errors(simulation: Dataset | Benchmark, transforms: np.ndarray) -> pd.DataFrame:
    """Carry the first view's nuclei into each other view truly, and back as the result says."""
    sides = np.array(simulation.voxel_size)
    to_voxels, middle = np.diag([*1 / sides, 1]), np.subtract(simulation.shape, 1) / 2 * sides
    into_views = simulation.affines @ np.linalg.inv(simulation.affines[0]) @ to_voxels
    nominal, rows = np.linalg.inv(simulation.nominal_affines), []

    def round_trip(maps: np.ndarray, view: int) -> np.ndarray:
        return np.linalg.solve(maps[0] @ to_voxels, maps[view] @ into_views[view])

    for t, nuclei in simulation.nuclei.query("label > 0").groupby("t"):
        maps = transforms[t := t - simulation.frames.start]
        places = _voxels(nuclei, 0) * sides
        for view in range(1, len(maps)):
            if np.isnan(maps[[0, view]]).any():
                continue
            trip = round_trip(maps, view)
            errors, (left, _, right) = _distances(trip, places), np.linalg.svd(trip[:3, :3])
            is_mirrored = np.linalg.det(trip) < 0
            later = _mapped(np.linalg.inv(into_views[view]), _voxels(nuclei, view))
            angle = np.nan if is_mirrored else Rotation.from_matrix(left @ right).magnitude()
            rows.append(
                {
                    "t": t,
                    "view": sequence_name(view),
                    "nuclei": len(places),
                    "registration_error": errors.mean(),
                    "largest_error": errors.max(),
                    "angle_error": np.degrees(angle),
                    "shift_error": _distances(trip, middle),
                    "nominal_error": _distances(round_trip(nominal, view), places).mean(),
                    "motion": np.linalg.norm(later - places, axis=1).mean(),
                }
            )
    return pd.DataFrame(rows)


def _voxels(nuclei: pd.DataFrame, view: int) -> np.ndarray:
    return nuclei[[name + view_suffix(view) for name in VOXEL_POSITION]].to_numpy()


def _mapped(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def _distances(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(_mapped(matrix, points) - points, axis=-1)


def _averaged(rows: pd.DataFrame) -> dict[str, float]:
    names = RegistrationEvaluation.MEASURES
    means = {name: float(np.average(rows[name], weights=rows["nuclei"])) for name in names}
    return means | {"largest_error": float(rows["largest_error"].max())}


def _slips(simulation: Dataset | Benchmark, transforms: np.ndarray, error: float) -> list[str]:
    """Point out a convention under which the matrices would be far better."""
    readings = {
        "inverted, so that they map from each view's voxels": np.linalg.inv(transforms),
        "for z, y, x in place of x, y, z": REVERSE @ transforms @ REVERSE,
        "for voxels in place of µm": transforms @ np.diag([*simulation.voxel_size, 1]),
    }
    errors = {
        reading: _averaged(_errors(simulation, matrices))["registration_error"]
        for reading, matrices in readings.items()
    }
    best = min(errors, key=lambda reading: errors[reading])
    note = f"The error would be {errors[best]:.3f} µm if the matrices were {best}."
    return [note] * (errors[best] < _FAR_BETTER * error)

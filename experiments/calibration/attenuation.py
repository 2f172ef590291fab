"""Which of the renderer's light paths best explains why some nuclei are dimmer than others."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embryosim.agents.table import COLUMNS, POSITION
from embryosim.experiments.calibration.traits import centred
from embryosim.experiments.config.settings import Config
from embryosim.renderers.renderer import Renderer
from embryosim.renderers.settings import PLAIN

_PATHS: tuple[dict[str, Any], ...] = (
    {"microscope": "confocal"},
    {"microscope": "light-sheet"},
    {"microscope": "light-sheet", "sheet_sides": 2},
)
_TRIAL_LENGTH = 20
"""In radii."""
_KINSHIP = 2.0
"""Relatives are alike and lie together, which widens the error by about this factor."""
_FEWEST_NUCLEI = 12


class Attenuation(NamedTuple):
    settings: dict[str, Any]
    losses: np.ndarray
    """−log of each nucleus's transmission."""
    error: float = 0.0
    """The standard error of the attenuation length, over that length."""


def still_table(frames: np.ndarray, positions: np.ndarray, radii: np.ndarray) -> pd.DataFrame:
    """Return a nuclei table of unrelated nuclei in the middle of their cycles."""
    table = pd.DataFrame(0, range(len(frames)), list(COLUMNS))
    table = table.assign(**dict(zip(POSITION, positions.T, strict=True)), t=frames, radius=radii)
    cycle = {"cycle_length": 1000, "cycle_state": 500}
    return table.assign(track_id=table.index + 1, video_id=1, **cycle).astype(COLUMNS)


def fit_attenuation(table: pd.DataFrame, logs: np.ndarray, used: np.ndarray) -> Attenuation:
    """Regress the `logs` of the brightness on the tissue that the light crosses, in each image."""
    best, least = Attenuation({"attenuation": "none"}, np.zeros(len(logs))), np.inf
    if used.sum() < _FEWEST_NUCLEI or not np.ptp(table["z"].to_numpy()):
        return best
    frames, radius = table["t"].to_numpy()[used], float(table["radius"].median())
    values, length = centred(logs[used], frames), _TRIAL_LENGTH * radius
    sightings = max(used.sum() / np.bincount(frames).max() / 3, 1)

    def losses(path: dict[str, Any], length: float) -> np.ndarray:
        settings = {"attenuation_length": length, "voxel_size": (radius,) * 3, **path}
        renderer = Renderer(table, Config().updated(PLAIN, settings))
        return -np.log(renderer.table(renderer.frames)["transmission"].to_numpy(float) + 1e-30)

    for path in _PATHS:
        trial = centred(losses(path, length)[used], frames)
        rate = -(trial @ values) / (trial @ trial + 1e-12)
        misfit = np.square(values + rate * trial).mean()
        error = _KINSHIP * np.sqrt(misfit * sightings / (trial @ trial + 1e-12))
        if rate > 2 * error and misfit < least:
            settings = {"attenuation": "tissue", "attenuation_length": length / rate, **path}
            best, least = Attenuation(settings, best.losses, error / rate), 0.97 * misfit
    if least < np.inf:
        best = best._replace(losses=losses(best.settings, best.settings["attenuation_length"]))
        best.settings["least_transmission"] = np.exp(-best.losses.max()) / 2
    return best

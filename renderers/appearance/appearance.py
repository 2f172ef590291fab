"""All that calibration measured and that no setting can hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.renderers.appearance.maps import Maps
from embryosim.renderers.appearance.models import RealNuclei
from embryosim.renderers.appearance.spots import Spots

APPEARANCE_VERSION = 3
_PARTS: dict[str, Any] = {"real": RealNuclei, "spots": Spots}
_PARTS |= dict.fromkeys(["trends", "background", "mottling"], Maps)
_MOSTLY = 0.75


@dataclass(frozen=True, eq=False)
class Appearance:
    """Values are relative to the settings, so those can still be changed."""

    times: np.ndarray
    """(frames,) the measured frames' numbers, in rising order."""
    extent: np.ndarray
    """The real field along z, y and x, in µm."""
    voxel_size: np.ndarray
    bounds: np.ndarray
    """(2, 4): the least and greatest t, z, y, x of the real tracks; NaN after still images."""
    real: RealNuclei
    softness: np.ndarray
    """The width over which a nucleus's light ends at its outline, in radii."""
    curves: np.ndarray
    """For each frame; see `Stages.effects`."""
    trends: Maps
    """The traits of nuclei at each place."""
    background: Maps
    """In units of `autofluorescence`. It has no frames if only a part was measured."""
    sources: np.ndarray
    """How much of the tissue and of the nuclei's far halo make that background elsewhere."""
    mottling: Maps
    """The standard deviation of the background's spots, over the background."""
    spots: Spots
    gains: np.ndarray
    """(frames,) over the setting `gain`."""
    read_noises: np.ndarray
    """(frames,) over the setting `read_noise`."""
    grain: np.ndarray
    """The filter that the noise has passed; see `add_grain`."""
    blank: np.ndarray
    """The voxels that were set to zero in the whole video; one slice if all are alike."""

    def describes(self, table: pd.DataFrame, frame_rate: float) -> bool:
        """Tell whether the nuclei of `table` lie where and when the real ones did."""
        points = table[["t", *POSITION]].to_numpy(float) / [frame_rate, 1, 1, 1]
        low, high = self.bounds
        slack = np.append(1 / min(frame_rate, 1), np.full(3, 0.1 * (high - low)[1:].max()))
        inside = (points >= low - slack) & (points <= high + slack)
        return bool(inside[:, 0].all() and inside.all(axis=1).mean() > _MOSTLY)

    def frames_at(self, times: np.ndarray | float) -> Any:
        """Return the places of source `times` among the measured frames."""
        return np.interp(times, self.times, np.arange(len(self.times)))

    def save(self, path: Path) -> None:
        """Write a NumPy `.npz` file."""
        arrays = dict(vars(self))
        for name in _PARTS:
            parts = arrays.pop(name)._asdict()
            arrays |= {f"{name}.{part}": value for part, value in parts.items()}
        arrays["background.values"] = self.background.values.astype(np.float16)
        np.savez_compressed(path, format_version=APPEARANCE_VERSION, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Appearance":
        try:
            with np.load(path, allow_pickle=False) as stored:
                arrays = dict(stored)
            if (version := arrays.pop("format_version")) > APPEARANCE_VERSION:
                raise ValueError("a later embryosim wrote it")
            if version < APPEARANCE_VERSION:
                arrays = _migrated(arrays)
            arrays["background.values"] = arrays["background.values"].astype(np.float32)
            for name, kind in _PARTS.items():
                arrays[name] = kind(*(arrays.pop(f"{name}.{part}") for part in kind._fields))
            return cls(**arrays)
        except (KeyError, TypeError, ValueError, EOFError, BadZipFile) as error:
            raise ValueError(f"{path} is not an appearance that opens: {error}") from error


def _migrated(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Versions 1 and 2 had one read noise, and spots as large as the nodes. 1 had no tracks."""
    step = arrays["mottling.step"]
    spots = Spots(0.8 * step[2:], np.ones(1), np.zeros(1), step[0] / step[2])
    added = {f"spots.{part}": value for part, value in spots._asdict().items()}
    added["real.tracks"] = np.arange(len(arrays["real.places"]))
    added["read_noises"] = np.ones_like(arrays["gains"])
    return added | arrays | {"blank": arrays["blank"][None]}

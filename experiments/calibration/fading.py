"""How brightness falls with depth, and the glow between the nuclei."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from embryosim.agents.table import POSITION
from embryosim.experiments.calibration.background import Background
from embryosim.experiments.calibration.dimming import Dimming, centred
from embryosim.renderers.optics.microscope import Microscope
from embryosim.renderers.optics.tissue import Tissue
from embryosim.renderers.optics.transport import Transport
from embryosim.renderers.scene.bodies import BODY
from embryosim.renderers.scene.membranes import CELL_RADIUS
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import OpticsSettings, SpecimenSettings

_EVIDENCE = 10.0
"""Twice the gain in log-likelihood for which a model of fading is believed."""
_UNUSUAL = 6.0
"""The same, for an objective behind the last slice, or a sheet from high x or from both sides."""
_FEWEST_NUCLEI, _FEWEST_BRIGHT = 12, 0.7


@dataclass(frozen=True, eq=False)
class Fading:
    optics: dict[str, Any]
    """The settings that give it."""
    loss: pd.Series
    """−log of each nucleus's transmission."""
    way_out: pd.Series
    """The part of that which is lost on the way to the objective."""
    mirrored: tuple[bool, bool] = (False, False)
    """Whether the light comes from the other end of z, and of x, than in a simulation."""
    exposed: pd.Series | None = None
    """From 0 to 1, how deep each nucleus lies in a sheet's stripes."""
    error: float = 0.0
    """The standard error of the attenuation length, as a share of it."""


def cell_sizes(nuclei: pd.DataFrame) -> pd.Series:
    """Return the radius that each nucleus has outside mitosis, which sets the size of its cell.

    It is the same through a `run` of successive frames."""
    large = nuclei.groupby("run")["radius"].transform("quantile", 0.75)
    own = nuclei["radius"].where(nuclei["whole"]).groupby([nuclei["run"], nuclei["track"]])
    sizes = own.transform("max").where(lambda size: size > 0.8 * large)
    typical = sizes.groupby(nuclei["run"]).transform("median")
    return np.minimum(sizes.fillna(typical).fillna(large), 1.15 * large)


def bodies_of(nuclei: pd.DataFrame) -> np.ndarray:
    """Return one image's nuclei as the optics take them."""
    bodies = np.zeros(len(nuclei), BODY)
    bodies["centre"], bodies["radius"] = nuclei[POSITION], nuclei["cell"]
    bodies["transmission"] = 1
    return bodies


def tissue_paths(nuclei: pd.DataFrame, views: list[View]) -> pd.DataFrame:
    """Return the µm of tissue from each nucleus towards `low_z`, `high_z`, `low_x`, `high_x`.

    It is not `known` where cells beyond the image's upper or lower edge may add to it.
    """
    parts = []
    for number, group in nuclei.groupby("sample"):
        bodies, view = bodies_of(group), views[number]
        tissue = Tissue(bodies, view)
        through = tissue.filled.sum(axis=0, keepdims=True) * np.float32(tissue.lattice.step)
        maps = {
            "low_z": tissue.towards_objective,
            "high_z": through - tissue.towards_objective,
            "low_x": tissue.towards_low_x,
            "high_x": tissue.towards_high_x,
        }
        paths = {name: tissue.lattice.sample(at, bodies["centre"]) for name, at in maps.items()}
        beside = np.minimum(group["y"], view.shape[1] - 1 - group["y"]) * view.voxel_size[1]
        cut = not group["whole"][beside < 2 * bodies["radius"]].all()
        known = beside >= cut * CELL_RADIUS * bodies["radius"]
        parts.append(pd.DataFrame(paths, group.index, dtype=float).assign(known=known))
    return pd.concat(parts)


def no_fading(nuclei: pd.DataFrame) -> Fading:
    nothing = pd.Series(0.0, nuclei.index)
    return Fading({"attenuation": "none"}, nothing, nothing)


def fit_fading(nuclei: pd.DataFrame, paths: pd.DataFrame, *, widefield: bool = False) -> Fading:
    """Choose among no fading, the ramp and tissue in each light path, by the nuclei's `brightness`.

    `depth` runs from 0 to 1 through the slices. Each image has a brightness of its own.
    """
    none = no_fading(nuclei)
    known = nuclei[(nuclei["brightness"] > 0) & paths["known"]]
    if len(known) < _FEWEST_NUCLEI:
        return none
    dimming = Dimming(known)
    ramp = Fading({"attenuation": "ramp"}, -np.log(1.001 - nuclei["depth"]), none.way_out)
    choices = [(dimming.cost(none.loss) - _EVIDENCE, none), (dimming.cost(ramp.loss), ramp)]
    sides = (None,) if widefield else (None, "low_x", "high_x", "both")
    for from_high_z, side in product((False, True), sides):
        way_out, length = paths["high_z" if from_high_z else "low_z"], np.inf
        for _ in range(4 if side == "both" else 1):
            path = way_out + _way_in(paths, side, length) if side else 2 * way_out
            rate, error = dimming.rate(path)
            length = 1 / max(rate, 1e-9)
        if rate > 2 * error + 1e-9:
            optics = {
                "attenuation": "tissue",
                "attenuation_length": length,
                "microscope": "light-sheet" if side else "confocal",
                "sheet_sides": 1 + (side == "both"),
            }
            mirrored = from_high_z, side == "high_x"
            exposed = _exposed(paths, side, nuclei["cell"].mean()) if side else None
            fading = Fading(optics, path * rate, way_out * rate, mirrored, exposed, error / rate)
            unusual = from_high_z + (side in ("high_x", "both"))
            choices.append((dimming.cost(fading.loss) + _UNUSUAL * unusual, fading))
    return min(choices, key=lambda choice: choice[0])[1]


def _way_in(paths: pd.DataFrame, side: str, length: float) -> pd.Series:
    """Return the path of one sheet, or the one that dims as much as two sheets' paths do."""
    if side != "both":
        return paths[side]
    if not length < 1e6:
        return paths[["low_x", "high_x"]].min(axis=1)
    return -length * (np.logaddexp(-paths["low_x"] / length, -paths["high_x"] / length) - np.log(2))


def _exposed(paths: pd.DataFrame, side: str, radius: float) -> pd.Series:
    cells = np.minimum(_way_in(paths, side, np.inf) / (4 * radius), 1)
    return cells / (1 + (side == "both"))


def fit_brightness(nuclei: pd.DataFrame, fading: Fading) -> tuple[float, float]:
    """Return a typical nucleus's counts before any loss, and the spread of their logarithm within
    an image. Crowded images do not speak for all."""
    known = nuclei[nuclei["brightness"] > 0]
    if len(known) < _FEWEST_BRIGHT * nuclei["brightness"].count():
        raise ValueError(
            "The nuclei are no brighter than their background: check the labels and the channel"
        )
    logs = np.log(known["brightness"]) + fading.loss[known.index]
    misses = centred(logs.to_numpy(), known["sample"].to_numpy()).clip(-1, 1)
    images = logs.groupby(known["sample"]).agg(["median", "size"])
    variances = pd.Series(misses, known.index).groupby(known["sample"]).var().fillna(0)
    weights = np.minimum(images["size"], _FEWEST_NUCLEI)
    spread = np.sqrt(variances @ (weights - 1) / max((weights - 1).sum(), 1))
    return float(np.exp(np.average(images["median"], weights=weights))), float(spread)


def fit_glow(
    nuclei: pd.DataFrame,
    backgrounds: list[Background],
    views: list[View],
    fading: Fading,
    brightness: float,
) -> tuple[float, float, float]:
    """Return the `haze`, and the counts of autofluorescence and of even light, that best explain
    the background above each image's floor."""
    terms, targets = [], []
    for number, group in nuclei.groupby("sample"):
        view, background, bodies = views[number], backgrounds[number], bodies_of(group)
        step = len(background.means) // 5000 + 1
        places = background.centres[::step].copy()
        for axis, mirrored in zip((0, 2), fading.mirrored, strict=True):
            for points in (places, bodies["centre"]) if mirrored else ():
                points[:, axis] = view.shape[axis] - 1 - points[:, axis]
        bodies["photons"] = brightness
        tissue, columns = Tissue(bodies, view), []
        for haze, autofluorescence in ((1, 0), (0, 1)):
            optics = OpticsSettings(**fading.optics, haze=haze, psf_sigma=(0, 0, 0))
            microscope = Microscope(optics, view, 1.0, [])
            specimen = SpecimenSettings(photons=0, autofluorescence=autofluorescence)
            columns.append(Transport(microscope, tissue, bodies).glow(specimen).sample(places))
        if fading.optics["attenuation"] == "ramp":
            columns[1] = columns[1] * (1 - places[:, 0] / view.shape[0])
        terms.append(np.column_stack([*columns, np.ones(len(places))]))
        targets.append(background.means[::step] - background.floor)
    design, target = np.concatenate(terms), np.concatenate(targets)
    target = np.minimum(target, 0.3 * brightness)  # such as debris, or nuclei without a label
    haze = min(nnls(design, target)[0][0], 1)
    autofluorescence, even = nnls(design[:, 1:], target - haze * design[:, 0])[0]
    return float(haze), float(autofluorescence), float(even)

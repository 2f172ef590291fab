"""A set cover that is being watched: candidates and their weights, round by round."""

import io
from threading import Lock
from typing import Any

import numpy as np
import tifffile
from matplotlib import colormaps

from embryosim import segmentation
from embryosim.experiments.app.displays import Plane, line, picture, plots, rings
from embryosim.experiments.app.parts.part import State
from embryosim.renderers.plots.overlays import grey

_CHOSEN, _REJECTED = "#3dff8b", "#ff9f4399"


class CoverRun:
    def __init__(self, plane: Plane, settings: dict[str, Any], seed: int) -> None:
        self.plane, self._lock = plane, Lock()
        self.model = segmentation.SetCoverModel(
            plane.pixels, spacing=plane.spacing, random_seed=seed, **settings
        )
        self._backdrop = picture(plane, grey(plane.pixels))

    @property
    def running(self) -> bool:
        return self.model.running

    def step(self) -> None:
        with self._lock:
            if self.running:
                self.model.step()

    def labels(self) -> np.ndarray:
        with self._lock:
            return self.model.labels

    def as_tiff(self, pixels: np.ndarray) -> bytes:
        """Return an image like the plane as an OME-TIFF, with the pixel size if that is known."""
        sizes = zip(("PhysicalSizeY", "PhysicalSizeX"), self.plane.spacing, strict=True)
        metadata = {"axes": "YX"} | (dict(sizes) if self.plane.unit == "µm" else {})
        file = io.BytesIO()
        tifffile.imwrite(file, pixels, ome=True, compression="zlib", metadata=metadata)
        return file.getvalue()

    def states(self, *, rejected: bool = True) -> tuple[State, State]:
        """Return the pictures and the plots of the last round."""
        with self._lock:
            model = self.model
            rims, chosen = model.candidate_outlines(), model.candidates["chosen"].copy()
            weights = model.weight_map()
            history = model.datacollector.get_model_vars_dataframe().iloc[1:]
        shape = self.plane.pixels.shape
        drawn = [rings(rims[~chosen], shape, _REJECTED, 1)] * rejected
        drawn += [rings(rims[chosen], shape, _CHOSEN)]
        heat = colormaps["inferno"](weights, bytes=True)[..., :3]
        legend: list[State] = [{"text": "Press play or step to draw candidates."}]
        if len(history):
            legend = [{"text": f"{chosen.sum():,} chosen", "stops": [_CHOSEN]}]
            legend += [{"text": f"{(~chosen).sum():,} rejected", "stops": [_REJECTED]}] * rejected
        pictures = {
            "pictures": [
                self._backdrop | {"rings": drawn},
                picture(self.plane, heat, "Weights: where the next candidates are drawn"),
            ],
            "caption": f"Round {len(history)} of {model.rounds}",
            "legend": legend,
        }
        rounds = history.index
        charts = {
            "Candidates": [
                line("chosen", rounds, history["count"]),
                line("all", rounds, history["sampled"]),
            ],
            "Energy": [line("", rounds, history["energy"])],
            "Object pixels covered, %": [line("", rounds, 100 * history["coverage"])],
        }
        return pictures, plots("round", range(1, model.rounds + 1), charts)

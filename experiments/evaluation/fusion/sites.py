"""Choose the places at which the resolution is measured. They depend on the truth alone."""

import numpy as np
import pandas as pd

from embryosim.agents.support.region import Region
from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.fusion.truth import Truth
from embryosim.experiments.evaluation.fusion.volumes import Volume
from embryosim.experiments.evaluation.simulations import VOXEL_POSITION

MOST_SITES = 200
_PLAIN_RADIUS, _PLAIN_TILE = 6, (32, 32, 32)
"""In voxels, where the truth has no table."""
_LEAST_CONTRAST = 0.25
"""Of a tile, over that of the one with most."""


class Sites:
    """Up to `MOST_SITES` nuclei of the frames `scored`: their voxel, `radius` and `depth`."""

    def __init__(self, truth: Truth, scored: list[int]) -> None:
        self.truth, self.rng, self.chosen = truth, np.random.default_rng(0), None
        spread = np.arange(MOST_SITES) * len(scored) // MOST_SITES
        self.counts = dict(zip(scored, np.bincount(spread, minlength=len(scored)), strict=True))
        if view := truth.view:
            nuclei = view.table[["t", "radius", "depth"]].copy()
            nuclei[POSITION] = voxels = view.table[VOXEL_POSITION].to_numpy().round().astype(int)
            inside = ((voxels >= 0) & (voxels < np.array(view.shape))).all(axis=1)
            self.chosen = self._some(nuclei[inside & nuclei["t"].isin(scored)], MOST_SITES)

    def of_frame(self, t: int, true: Volume) -> pd.DataFrame:
        if self.chosen is not None:
            return self.chosen[self.chosen["t"] == t]
        peaks = _peaks(true) if self.counts[t] else np.empty((0, 3), int)
        sites, sides = pd.DataFrame(peaks, columns=POSITION), self.truth.voxel_size
        sites = sites.assign(t=t, radius=_PLAIN_RADIUS * sides[2], depth=sites["z"] * sides[0])
        return self._some(sites, self.counts[t])

    def _some(self, sites: pd.DataFrame, count: int) -> pd.DataFrame:
        return sites.sample(min(count, len(sites)), random_state=self.rng).sort_index()


def _peaks(true: Volume) -> np.ndarray:
    """Return the brightest voxel of each tile that shows something."""
    field, peaks, contrasts = Region.of(true.shape), [], []
    for block in field.tiles(np.multiply(_PLAIN_TILE, (1, 8, 64)).tolist()):
        values = true.read(block := block.overlap(field))
        for tile in block.tiles(_PLAIN_TILE):
            part = values[tile.slices(block.start)]
            peaks.append(np.add(tile.start, np.unravel_index(part.argmax(), part.shape)))
            contrasts.append(part.std(dtype=float))
    return np.array(peaks)[contrasts > _LEAST_CONTRAST * np.quantile(contrasts, 0.99)]

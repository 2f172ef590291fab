"""The shadow stripes of a light sheet, which nuclei on one ray along x have in common."""

import numpy as np
import pandas as pd
from scipy import ndimage, sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from embryosim.experiments.calibration.blur import NucleusFit, optical_sigma
from embryosim.experiments.calibration.nuclei import Crop
from embryosim.renderers.optics.illumination import illumination
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import OpticsSettings

_TESTED_NUCLEI = 400
_EVIDENCE = 4.0
"""Standard errors by which the nuclei of a ray must agree."""
_DEPTHS = np.linspace(0, 1, 11)
_FAINTEST, _DAMPING = 0.12, 0.3


def fit_stripes(
    nuclei: pd.DataFrame, crops: list[Crop], sigma: np.ndarray, exposed: pd.Series, view: View
) -> tuple[float, pd.Series]:
    """Return the setting `stripes`, and the share of its light that they leave each nucleus.

    Each lies to the degree `exposed` in their shadow. What its rays have in common with those of
    others is compared with what simulated stripes under the blur `sigma` would give.
    """
    rays, left = _Rays(nuclei, crops[:_TESTED_NUCLEI], sigma, exposed), 0 * exposed + 1
    seen = rays.agreement(rays.table["lit"].to_numpy())
    if seen.sum() <= _EVIDENCE * np.linalg.norm(seen):
        return 0.0, left
    tile = illumination(OpticsSettings(stripes=1), view, 0).stripes
    tile = ndimage.gaussian_filter(tile, optical_sigma(sigma[:2]), mode="wrap")
    shadow = tile[tuple((rays.table[["z", "y"]].to_numpy() % tile.shape).T)] * rays.exposed
    expected = [rays.agreement(1 - depth * shadow).sum() for depth in _DEPTHS]
    depth = float(np.interp(np.sqrt(seen.sum()), np.sqrt(np.abs(expected)), _DEPTHS))
    if depth < _FAINTEST:
        return 0.0, left
    left -= depth * tile.mean() * exposed
    left[[crop.row for crop in crops]] *= _Rays(nuclei, crops, sigma, exposed).luck()
    return depth, left


class _Rays:
    """A row for each ray through each nucleus, with how well it is `lit`, 1 on average."""

    def __init__(
        self, nuclei: pd.DataFrame, crops: list[Crop], sigma: np.ndarray, exposed: pd.Series
    ) -> None:
        parts = []
        for number, crop in enumerate(crops):
            light, lit = NucleusFit(crop).rays(sigma)
            z, y = np.nonzero(light > max(0.4 * light.max(), 0))
            values = number + 0 * z, z + crop.start[0], y + crop.start[1], lit[z, y], light[z, y]
            parts.append(np.column_stack(values))
        table = pd.DataFrame(np.concatenate(parts), columns=["crop", "z", "y", "lit", "light"])
        self.table = table = table.astype({"crop": int, "z": int, "y": int})
        self.owners, rows = table["crop"].to_numpy(), [crop.row for crop in crops]
        self.exposures = exposed[rows].to_numpy()
        self.exposed = self.exposures[self.owners]
        table["sample"] = nuclei["sample"][rows].to_numpy()[self.owners]
        self.image_rays = table.groupby(["sample", "z", "y"]).ngroup().to_numpy()
        shares = table["light"] / table.groupby("crop")["light"].transform("sum")
        self.mean = sparse.csr_array((shares, (self.owners, table.index)), (len(rows), len(table)))

    def _contrast(self, lit: np.ndarray) -> np.ndarray:
        return (lit / (self.mean @ lit)[self.owners].clip(0.05) - 1).clip(-1, 1)

    def agreement(self, lit: np.ndarray) -> np.ndarray:
        """Return each nucleus's contrast times that of others on the same rays of its image."""
        values = self._contrast(lit) * self.exposed
        others = np.bincount(self.image_rays, values)[self.image_rays] - values
        return np.bincount(self.owners, values * others)

    def luck(self) -> np.ndarray:
        """Piece the pattern together from all nuclei, and return how well it lights each."""
        rays = self.table.groupby(["z", "y"]).ngroup().to_numpy()

        def contrast(pattern: np.ndarray) -> np.ndarray:
            return (pattern[rays] - (self.mean @ pattern[rays])[self.owners]) * self.exposed

        def pattern(contrast: np.ndarray) -> np.ndarray:
            values = contrast * self.exposed
            totals = np.bincount(self.owners, values, len(self.exposures))
            return np.bincount(rays, values - self.mean.T @ totals)

        model = LinearOperator((len(rays), rays.max() + 1), contrast, pattern, dtype=float)
        found = lsqr(model, self._contrast(self.table["lit"].to_numpy()), _DAMPING, iter_lim=40)[0]
        return np.exp(self.mean @ found[rays] * self.exposures)

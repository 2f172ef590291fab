"""What a fusion needs beside the images: the beads' positions, and each view's PSF."""

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.renderers.optics.microscope import Microscope
from embryosim.renderers.optics.psf_models import gaussian_psf, with_halo
from embryosim.renderers.renderer import Renderer, view_suffix
from embryosim.renderers.scene.views import View


def bead_table(renderer: Renderer, frames: range) -> pd.DataFrame:
    """Return each bead in each frame. As in the nuclei table, only voxels include the drift."""
    places = renderer.clutter.beads["position"]
    t, bead = np.repeat(frames, len(places)), np.tile(np.arange(len(places)), len(frames))
    table = pd.DataFrame({"bead": bead + 1, "t": t})
    table[POSITION] = places[bead]
    drifted = places[bead] + renderer.specimen.drift[t - renderer.frames.start]
    for number, view in enumerate(renderer.views):
        table[[f"voxel_{axis}{view_suffix(number)}" for axis in POSITION]] = view.to_voxels(drifted)
    return table


def central_psf(microscope: Microscope, view: View) -> np.ndarray:
    """Return the PSF outside the tissue and at the sheet's waist, as far as the field reaches."""
    if microscope.convolution:
        psf = _within(microscope.convolution.psf, view.shape)
    else:
        sigmas = np.diag(microscope.psf_sigma / view.voxel_size)  # one axis at a time
        z, y, x = (_within(gaussian_psf(sigma), view.shape) for sigma in sigmas)
        psf = z * y * x
    if microscope.halo:
        psf = _within(with_halo(psf, *microscope.halo), view.shape)
    return (psf / psf.sum()).astype(np.float32)


def _within(psf: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Cut off what lies further from the middle than any two voxels of the field lie apart."""
    cuts = np.maximum(np.array(psf.shape) // 2 + 1 - shape, 0)
    return psf[tuple(slice(cut, -cut or None) for cut in cuts)]

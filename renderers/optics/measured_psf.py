"""A measured point spread function, brought onto the image's grid."""

from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator

from embryosim.agents.support.images.reading import read_image

MAX_PSF_SIDE = 513
_CENTRING_TOLERANCE = 1.5
"""Voxels between the peak and the middle beyond which images would miss their labels."""


def read_psf(path: Path, voxel_size: tuple[float, ...]) -> np.ndarray:
    """Return the PSF with odd sides and sum 1. One with no voxel size is on the image's grid."""
    image = read_image(path)
    if len(image.frames) != 1:
        raise ValueError(f"The PSF {path} holds {len(image.frames)} time points, not one")
    if np.prod(image.frames[0].shape, dtype=float) > MAX_PSF_SIDE**3:
        raise ValueError(f"The PSF {path} is past the limit of {MAX_PSF_SIDE}³ voxels")
    psf = np.array(image.frames[0], float, ndmin=3)
    if not (np.isfinite(psf).all() and psf.sum() > 0):
        raise ValueError(f"The PSF {path} has missing values or no light")
    psf = _centred(_without_pedestal(psf))
    for axis, size in enumerate(image.spacing or (), start=3 - image.frames[0].ndim):
        psf = _resampled(psf, axis, size / voxel_size[axis], path)
    return psf / psf.sum()


def _without_pedestal(psf: np.ndarray) -> np.ndarray:
    """Take away a camera's offset, which would turn the whole box into a blur."""
    pedestal = np.median(psf[np.ix_([0, -1], [0, -1], [0, -1])])
    return psf - pedestal if psf.min() > 0 and pedestal < psf.max() / 2 else psf


def _centred(psf: np.ndarray) -> np.ndarray:
    """Pad the PSF so that its middle (as SciPy counts it), or else its peak, is central."""
    last = np.array(psf.shape) - 1
    peak = np.argwhere(psf == psf.max()).mean(axis=0)
    centre = np.where(abs(peak - last / 2) > _CENTRING_TOLERANCE, peak.round(), last // 2)
    half = np.maximum(centre, last - centre)
    return np.pad(psf, np.column_stack([half - centre, half - last + centre]).astype(int))


def _resampled(psf: np.ndarray, axis: int, scale: float, path: Path) -> np.ndarray:
    """Share the light among voxels `1 / scale` times as long, by interpolating its running sum."""
    if np.isclose(scale, 1):
        return psf
    edges = (np.arange(psf.shape[axis] + 1) - psf.shape[axis] / 2) * scale
    half = int(np.ceil(edges[-1] - 0.5))
    if 2 * half + 1 > MAX_PSF_SIDE:
        raise ValueError(
            f"The PSF {path} would span {2 * half + 1} of the image's voxels, past the limit of "
            f"{MAX_PSF_SIDE}: check the voxel size that it states"
        )
    running = np.insert(psf.cumsum(axis), 0, 0, axis=axis)
    new_edges = (np.arange(-half, half + 2) - 0.5).clip(edges[0], edges[-1])
    return np.diff(PchipInterpolator(edges, running, axis=axis)(new_edges), axis=axis)

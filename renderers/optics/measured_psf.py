"""A measured point spread function, brought onto the image's grid."""

from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator

from embryosim.agents.support.images.reading import read_one_frame

MAX_PSF_SIDE = 513


def read_psf(path: Path, voxel_size: tuple[float, ...], *, planar: bool = False) -> np.ndarray:
    """Return the PSF with odd sides, sum 1 and its centre of mass on the middle voxel.

    One with no voxel size is on the image's grid, and one with no unit has the image's pixels.
    A `planar` specimen sees its focal plane.
    """
    image = read_one_frame(path)
    if np.prod(image.frames[0].shape, dtype=float) > MAX_PSF_SIDE**3:
        raise ValueError(f"The PSF {path} is past the limit of {MAX_PSF_SIDE}³ voxels")
    psf = np.array(image.frames[0], float, ndmin=3)
    if not (np.isfinite(psf).all() and psf.sum() > 0):
        raise ValueError(f"The PSF {path} has missing values or no light")
    psf = _without_pedestal(psf)
    if planar:
        psf = psf[[psf.max(axis=(1, 2)).argmax()]]
    if psf.sum() <= 0:
        raise ValueError(f"The PSF {path} has no light above its background")
    stated = np.array(image.spacing or voxel_size)
    if not image.calibrated:
        stated = stated * voxel_size[-1] / stated[-1]
    spacing = (*voxel_size, *stated)[-3:]
    for axis in np.flatnonzero(np.array(psf.shape) > 1).tolist():
        psf = _resampled(psf, axis, spacing[axis] / voxel_size[axis], path)
    return psf / psf.sum()


def _without_pedestal(psf: np.ndarray) -> np.ndarray:
    """Take away a camera's offset, which would turn the whole box into a blur."""
    pedestal = np.median(psf[:, [0, -1]][..., [0, -1]])
    return psf - pedestal if psf.min() > 0 and pedestal < psf.max() / 2 else psf


def _resampled(psf: np.ndarray, axis: int, scale: float, path: Path) -> np.ndarray:
    """Divide the light among voxels `1 / scale` times as long, by interpolating its running sum.

    The middle one of them lies on the centre of mass, so that light stays on its label.
    """
    profile = np.moveaxis(psf, axis, 0).sum(axis=(1, 2))
    centre = np.clip(np.average(np.arange(len(profile)), weights=profile), 0, len(profile) - 1)
    edges = (np.arange(len(profile) + 1) - 0.5 - centre) * scale
    half = int(np.ceil(np.abs(edges).max() - 0.501))
    if 2 * half + 1 > MAX_PSF_SIDE:
        raise ValueError(
            f"The PSF {path} would span {2 * half + 1} of the image's voxels, past the limit of "
            f"{MAX_PSF_SIDE}: check the voxel size that it states"
        )
    running = np.insert(psf.cumsum(axis), 0, 0, axis=axis)
    new_edges = (np.arange(-half, half + 2) - 0.5).clip(edges[0], edges[-1])
    return np.diff(PchipInterpolator(edges, running, axis=axis)(new_edges), axis=axis)

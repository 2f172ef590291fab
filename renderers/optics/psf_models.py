"""Point spread functions from numerical aperture, wavelength and refractive index."""

import numpy as np
import scipy  # which loads `signal` only when it is used
from scipy import special

from embryosim.renderers.settings import OpticsSettings

_HALF_SUPPORT = np.array([24, 20, 20])
"""Voxels; a widefield PSF has no end, and what lies further out is left to the haze."""
_MOST_SUBVOXELS = 7


def fitting_aperture(optics: OpticsSettings, pixel: float) -> float:
    """Return the aperture that a microscopist would pair with pixels of `pixel` µm."""
    aperture = 0.21 * optics.wavelength / (0.85 * pixel)
    least = 0.02 if optics.microscope == "light-sheet" else 0.5  # these section by aperture alone
    return float(np.clip(aperture, least, 0.8 * optics.refractive_index))


def _widefield_sigma(wavelength: float, aperture: float, index: float) -> np.ndarray:
    """Return z, y, x of the non-paraxial fit of Zhang, Zerubia and Olivo-Marin (2007), in µm.

    It is 1 / (k √(2 var cos θ)) axially and 1 / (k √(mean sin² θ)) laterally, over the cone of
    rays with the weight √cos θ. Their closed forms lose every digit at a small aperture.
    """
    nodes, weights = special.roots_legendre(32)
    cosine = 1 - (nodes + 1) / 2 * (1 - np.sqrt(1 - (aperture / index) ** 2))
    weights = weights * np.sqrt(cosine)
    axial = 2 * np.cov(cosine, aweights=weights, ddof=0)
    lateral = np.average(1 - cosine**2, weights=weights)
    return wavelength / (2 * np.pi * index) / np.sqrt([axial, lateral, lateral])


def combined(first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
    """Return the standard deviation of the product of two Gaussians."""
    return first * second / np.hypot(first, second)


def gaussian_sigma(optics: OpticsSettings, aperture: float) -> np.ndarray:
    """Return z, y, x of the Gaussian that fits the PSF, in µm, before any light sheet."""
    emission = _widefield_sigma(optics.wavelength, aperture, optics.refractive_index)
    if optics.microscope != "confocal":
        return emission
    excitation = _widefield_sigma(optics.excitation_wavelength, aperture, optics.refractive_index)
    # Zhang's form for a scanning confocal, in which the pinhole changes only the lateral width.
    opening = (_pinhole_radius(optics, aperture) / emission[1]) ** 2 / 2
    emission[1:] *= np.sqrt(special.exprel(min(opening, 100)))
    return combined(excitation, emission)


def _pinhole_radius(optics: OpticsSettings, aperture: float) -> float:
    return optics.pinhole * 0.61 * optics.wavelength / aperture


def focal_intensity(
    z: np.ndarray, r: np.ndarray, *, wavelength: float, aperture: float, index: float
) -> np.ndarray:
    """Return |I₀|² + 2|I₁|² + |I₂|² of Richards and Wolf on the grid (z, r), 1 at the focus."""
    widest, wavenumber = np.arcsin(aperture / index), 2 * np.pi * index / wavelength
    phase = wavenumber * (r.max() * np.sin(widest) + np.abs(z).max() * (1 - np.cos(widest)))
    nodes, weights = special.roots_legendre(int(min(32 + phase, 1500)))
    angle = (nodes + 1) * widest / 2
    sine, cosine = np.sin(angle), np.cos(angle)
    weights = weights * np.sqrt(cosine) * sine
    defocus = np.exp(1j * wavenumber * np.outer(z, cosine)) * weights
    radial = wavenumber * np.outer(sine, r)
    terms = (1 + cosine, 1), (sine, 2), (1 - cosine, 1)
    intensity = sum(
        weight * np.abs(np.einsum("za,ar->zr", defocus * field, special.jv(order, radial))) ** 2
        for order, (field, weight) in enumerate(terms)
    )
    return intensity / np.sum(weights * (1 + cosine)) ** 2


def diffraction_psf(
    optics: OpticsSettings, aperture: float, voxel_size: tuple[float, ...], sheet_sigma: float
) -> np.ndarray:
    """Return the microscope's PSF averaged over each voxel, with sum 1."""
    sigma = gaussian_sigma(optics, aperture)
    if optics.microscope == "light-sheet":
        sigma[0] = combined(sigma[0], sheet_sigma)
    reach = np.array([6 + 4 * optics.pinhole * (optics.microscope == "confocal"), 12, 12]) * sigma
    half = np.minimum(np.ceil(reach / voxel_size), _HALF_SUPPORT)
    if optics.microscope == "widefield":
        half = _HALF_SUPPORT
    sides = 2 * half.astype(int) + 1
    parts = np.minimum(np.ceil(voxel_size / sigma), _MOST_SUBVOXELS).astype(int) // 2 * 2 + 1
    z, y, x = (
        (np.arange(side * part) - side * part // 2) * size / part
        for side, part, size in zip(sides, parts, voxel_size, strict=True)
    )
    distance = np.hypot(y[:, None], x)
    r = np.linspace(0, distance.max(), 2 * max(distance.shape))

    def planes(wavelength: float) -> np.ndarray:
        index = optics.refractive_index
        table = focal_intensity(z, r, wavelength=wavelength, aperture=aperture, index=index)
        return np.array([np.interp(distance, r, row).astype(np.float32) for row in table])

    psf = planes(optics.wavelength)
    if optics.microscope == "light-sheet":
        psf *= np.exp(-0.5 * (z / sheet_sigma) ** 2)[:, None, None]
    elif optics.microscope == "confocal":
        pinhole = (distance <= _pinhole_radius(optics, aperture)).astype(np.float32)
        detected = scipy.signal.fftconvolve(psf, pinhole[None], "same", axes=(1, 2))
        psf = planes(optics.excitation_wavelength) * detected
    psf = psf.reshape(np.column_stack([sides, parts]).ravel()).sum(axis=(1, 3, 5))
    return psf / psf.sum()


def gaussian_psf(sigma: np.ndarray) -> np.ndarray:
    """Return a Gaussian of z, y, x `sigma` voxels, with sum 1."""
    gaussian = scipy.signal.windows.gaussian
    z, y, x = (gaussian(2 * int(3.5 * s + 0.5) + 1, max(s, 1e-3)) for s in sigma)
    psf = z[:, None, None] * y[:, None] * x
    return psf / psf.sum()


def standard_deviations(psf: np.ndarray) -> np.ndarray:
    """Return those of a centred PSF along z, y and x, in voxels."""
    offsets = np.ix_(*(np.arange(side) - side // 2 for side in psf.shape))
    return np.sqrt([max((psf * offset**2).sum(), 0) for offset in offsets])


def with_halo(psf: np.ndarray, fraction: float, sigma: np.ndarray) -> np.ndarray:
    """Return `psf` with a `fraction` of its light blurred by a Gaussian of `sigma` voxels."""
    skirt = fraction * gaussian_psf(sigma)
    skirt[tuple(side // 2 for side in skirt.shape)] += 1 - fraction
    return scipy.signal.fftconvolve(psf, skirt).clip(0)

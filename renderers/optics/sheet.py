"""The light sheet: a Gaussian beam that travels along x and is thin along z."""

import numpy as np

from embryosim.renderers.settings import OpticsSettings


def fitting_waist(optics: OpticsSettings, field_width: float) -> float:
    """Return the waist, in µm, whose Rayleigh range is half of the width that one sheet serves."""
    rayleigh = field_width / 2 / optics.sheet_sides
    return float(np.sqrt(rayleigh * optics.excitation_wavelength / np.pi / optics.refractive_index))


def sheet_sigma(optics: OpticsSettings, x: np.ndarray, field_width: float) -> np.ndarray:
    """Return the sheet's standard deviation along z, at `x` µm from the middle of the field.

    It is w(d) / 2 with w(d) = w₀ √(1 + (d / z_R)²), d from the nearest waist and z_R = π w₀² n / λ.
    """
    waist = optics.sheet_waist or fitting_waist(optics, field_width)
    rayleigh = np.pi * waist**2 * optics.refractive_index / optics.excitation_wavelength
    distance = np.abs(x) - field_width / 4 * (optics.sheet_sides - 1)
    return waist / 2 * np.sqrt(1 + (distance * optics.sheet_thickening / rayleigh) ** 2)

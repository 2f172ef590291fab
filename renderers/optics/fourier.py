"""Convolution by a fast Fourier transform of 16 lines at once, which SciPy does four at a time.

The first half of a real volume's slices and the second half are the real and imaginary parts of a
complex one. Turning slice k of its n by the angle πk / 2n keeps the convolution right for all that
does not wrap around (Crandall and Fagin's right-angle convolution, 1994).
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import fft

from embryosim.agents.support.kernels import inlined, kernel, subroutine
from embryosim.renderers.arithmetic import f32, fma, maximum, u64
from embryosim.renderers.lanes import LANES, Lanes, gather_pairs, load, store

Complex = tuple[Lanes, Lanes]
MULTIPLES = (2, LANES, LANES)
"""The sides of a volume are these, times powers of 2 and 3."""
_STEP = 2 * LANES
"""One element of 16 lines: their real parts, then their imaginary parts."""


def fast_side(least: int, axis: int) -> int:
    """Return the shortest side of at least `least` that the transform takes."""
    sides = (MULTIPLES[axis] * 2**twos * 3**threes for twos, threes in product(range(12), range(8)))
    return min(side for side in sides if side >= least)


class Filter(NamedTuple):
    """A PSF, ready for volumes of one shape."""

    spectrum: np.ndarray
    """Along groups of 16 rows, x and z."""
    turns: np.ndarray
    """(n, 2) cosines and sines, for the slices."""
    roots: tuple[np.ndarray, ...]
    """The same for each axis's roots of unity."""

    @classmethod
    def of(cls, psf: np.ndarray, shape: tuple[int, ...]) -> "Filter":
        padded = np.zeros(shape, f32)
        padded[tuple(map(slice, psf.shape))] = psf
        real, imaginary = np.split(padded, 2)
        turns = np.exp(1j * np.pi * np.arange(len(real)) / shape[0]).astype(np.complex64)
        spectrum = fft.fftn((real + 1j * imaginary) * turns[:, None, None], norm="forward")
        groups = _parts(spectrum).reshape(len(real), -1, LANES, shape[2], 2)
        roots = (np.exp(-2j * np.pi * np.arange(side) / side) for side in real.shape)
        return cls(
            groups.transpose(1, 3, 0, 4, 2).ravel(), _parts(turns), tuple(map(_parts, roots))
        )


def _parts(values: np.ndarray) -> np.ndarray:
    return np.stack([values.real, values.imag], axis=-1, dtype=f32)


@kernel
def convolve(volume: np.ndarray, psf: Filter) -> None:
    """Convolve in place, and raise negative values to 0. The first voxels of each axis are wrong.

    Each slice has a spare last row, without which a line along z would fall into few cache sets.
    To swap real and imaginary parts before and after a transform gives its inverse. Between the
    two transforms along x, each group of 16 rows stays transposed.
    """
    (depth, _, width), (along_z, along_y, along_x) = volume.shape, psf.roots
    height, area, half = len(along_y), volume.size // depth, volume.size // 2
    lines = np.empty(2 * max(depth, max(height, width)) * _STEP, f32)
    across, along = np.empty(LANES, np.uint32), np.empty(LANES, np.uint32)
    for lane in range(LANES):
        across[lane], along[lane] = lane * width, lane * _STEP
    for plane in range(0, half, area):
        _along_y(volume, plane, half, lines, along_y, -np.inf)
        for rows in range(plane, plane + height * width, LANES * width):
            for i in range(0, width, 2):
                real = gather_pairs(volume, rows + i, across, 0)
                imaginary = gather_pairs(volume, rows + i + half, across, 0)
                _put(lines, i, (real[0], imaginary[0]))
                _put(lines, i + 1, (real[1], imaginary[1]))
            first = _transform(lines, 0, along_x)
            for i in range(width):
                _write(volume, rows + i * LANES, half, _get(lines, first + i))
    for column in range(0, height * width, LANES):
        for k in range(depth // 2):
            _put(lines, k, _turned(_read(volume, k * area + column, half), psf.turns, k))
        first = _transform(lines, 0, along_z)
        for k in range(depth // 2):
            weight = _get(psf.spectrum, column // LANES * (depth // 2) + k)
            real, imaginary = _times(_get(lines, first + k), weight)
            _put(lines, first + k, (imaginary, real))
        first = _transform(lines, first, along_z)
        for k in range(depth // 2):
            value = _turned(_get(lines, first + k), psf.turns, k)
            _write(volume, k * area + column + half, -half, value)
    for plane in range(half, 2 * half, area):
        for rows in range(plane, plane + height * width, LANES * width):
            for i in range(width):
                _put(lines, i, _read(volume, rows + i * LANES, -half))
            first = _transform(lines, 0, along_x)
            for i in range(0, width, LANES):
                for j in range(0, LANES, 2):
                    real = gather_pairs(lines, (first + i) * _STEP + j, along, 0)
                    imaginary = gather_pairs(lines, (first + i) * _STEP + j + LANES, along, 0)
                    _write(volume, rows + j * width + i, -half, (real[0], imaginary[0]))
                    _write(volume, rows + (j + 1) * width + i, -half, (real[1], imaginary[1]))
        _along_y(volume, plane, -half, lines, along_y, 0.0)


@inlined
def _along_y(
    volume: np.ndarray, plane: int, half: int, lines: np.ndarray, roots: np.ndarray, least: float
) -> None:
    height, width = len(roots), volume.shape[2]
    for column in range(plane, plane + width, LANES):
        for j in range(height):
            _put(lines, j, _read(volume, column + j * width, half))
        first = _transform(lines, 0, roots)
        for j in range(height):
            real, imaginary = _get(lines, first + j)
            value = maximum(real, least), maximum(imaginary, least)
            _write(volume, column + j * width, half, value)


@subroutine
def _transform(lines: np.ndarray, source: int, roots: np.ndarray) -> int:
    """Stockham's algorithm, to and fro between the elements from 0 and those that follow.

    The `lines` start at the element `source`. Returns where their transforms start.
    """
    n, stride = len(roots), 1
    while stride < n:
        radix = 4 if n // stride % 4 == 0 else 3 if n // stride % 3 == 0 else 2
        target, part = n - source, n // radix
        for p in range(0, part, stride):
            for q in range(stride):
                at, to = source + p + q, target + radix * p + q
                a, b = _get(lines, at), _get(lines, at + part)
                if radix == 2:
                    first, second = _sum_and_difference(a, b)
                    _put(lines, to, first)
                    _put(lines, to + stride, _turned(second, roots, p))
                elif radix == 3:
                    both, odd = _sum_and_difference(b, _get(lines, at + 2 * part))
                    _put(lines, to, (a[0] + both[0], a[1] + both[1]))
                    even = fma(both[0], -0.5, a[0]), fma(both[1], -0.5, a[1])
                    second, third = _sum_and_difference(
                        even, (odd[1] * 0.75**0.5, odd[0] * -(0.75**0.5))
                    )
                    _put(lines, to + stride, _turned(second, roots, p))
                    _put(lines, to + 2 * stride, _turned(third, roots, 2 * p))
                else:
                    a, c = _sum_and_difference(a, _get(lines, at + 2 * part))
                    b, d = _sum_and_difference(b, _get(lines, at + 3 * part))
                    first, third = _sum_and_difference(a, b)
                    _put(lines, to, first)
                    _put(lines, to + 2 * stride, _turned(third, roots, 2 * p))
                    _put(lines, to + stride, _turned((c[0] + d[1], c[1] - d[0]), roots, p))
                    _put(lines, to + 3 * stride, _turned((c[0] - d[1], c[1] + d[0]), roots, 3 * p))
        source, stride = target, stride * radix
    return source


@inlined
def _read(array: np.ndarray, at: int, apart: int) -> Complex:
    return load(array, at), load(array, at + apart)


@inlined
def _write(array: np.ndarray, at: int, apart: int, value: Complex) -> None:
    store(array, at, value[0])
    store(array, at + apart, value[1])


@inlined
def _get(lines: np.ndarray, element: int) -> Complex:
    return _read(lines, element * _STEP, LANES)


@inlined
def _put(lines: np.ndarray, element: int, value: Complex) -> None:
    _write(lines, element * _STEP, LANES, value)


@inlined
def _sum_and_difference(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _times(a: Complex, b: Complex) -> Complex:
    return fma(a[0], b[0], a[1] * b[1] * -1), fma(a[0], b[1], a[1] * b[0])


@inlined
def _turned(value: Complex, turns: np.ndarray, k: int) -> Complex:
    return _times(value, (turns[u64(k), 0], turns[u64(k), 1]))

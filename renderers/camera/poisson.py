"""The inverse of the Poisson distribution function, at vector speed.

Small means sum the first terms. Large ones use the expansion of Giles, "Algorithm 955:
approximation of the inverse Poisson cumulative distribution function" (2016), with one more term.
The few draws that neither settles are worked out one by one in float64.
"""

import math

import numpy as np

from embryosim.agents.support.kernels import inlined
from embryosim.renderers.arithmetic import f32, floor, fma, polynomial, sqrt
from embryosim.renderers.lanes import (
    LANES,
    Lanes,
    lanes,
    load,
    lowest_bit,
    store,
    true_lanes,
    where,
)
from embryosim.renderers.randomness import normal_quantile

_SMALL = 7.0
_TERMS = np.array([1 / math.factorial(k) for k in range(1, 19)], f32).reshape(3, 6)
_FIT = np.polynomial.Chebyshev.interpolate(lambda mean: np.exp(mean / 8), 7, (0, _SMALL))
_EIGHTH_ROOT = tuple(_FIT.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist())
"""Of exp(mean), as a polynomial."""
_ERROR_BOUND = (1 / 1000, 0.0, 1 / 80, 1 / 100)
"""Of the expansion, as a polynomial in w², over mean^1.5. It is fitted, with a sixth to spare."""
_UNSETTLED = -1.0


@inlined
def _exponential(mean: Lanes) -> Lanes:
    root = polynomial(mean, _EIGHTH_ROOT)
    root *= root
    root *= root
    return root * root


@inlined
def _by_terms(mean: Lanes, target: Lanes) -> Lanes:
    """`target` is the draw times exp(mean)."""
    count, power, total = lanes(0, np.int32), lanes(1, f32), lanes(1, f32)
    for group in range(3):
        for k in range(6):
            count = where(target > total, count + 1, count)
            power *= mean
            total = fma(power, _TERMS[group, k], total)
        if not true_lanes(target > total):
            return lanes(count, f32)
    return where(target > total, _UNSETTLED, lanes(count, f32))


@inlined
def _by_expansion(mean: Lanes, w: Lanes) -> Lanes:
    """`w` is the normal quantile of the draw."""
    root, whole = sqrt(mean), floor(mean)
    square, inverse = w * w, 1 / root
    skew = polynomial(square, (1 / 270, 7 / 810, -8 / 405))
    skew = fma(skew, inverse, w * fma(square, -1 / 72, -1 / 36))
    skew = fma(skew, inverse, fma(square, 1 / 6, 1 / 3))
    rest = fma(root, w, mean - whole + skew)
    rounding = fma(square, 1e-7, 2e-6) * root
    bound = fma(polynomial(square, _ERROR_BOUND) * inverse, inverse * inverse, rounding)
    count = floor(rest + bound)
    return where(count <= rest - bound, whole + count, _UNSETTLED)


@inlined
def _exactly(mean: float, u: float) -> float:
    count = np.floor(mean - 7.0 * math.sqrt(mean))  # below it lies under 1e-11
    if count > 0:
        chance = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1.0))
    else:
        count, chance = 0.0, math.exp(-mean)
    total = chance
    while total < u and chance > 0:
        count += 1.0
        chance *= mean / count
        total += chance
    return count


@inlined
def poisson_quantiles(means: np.ndarray, u: np.ndarray, counts: np.ndarray, n: int) -> None:
    """Fill the first `n` `counts` with the smallest k for which P(K ≤ k) ≥ u.

    All are float32, and as long as a multiple of `LANES`.
    """
    for i in range(0, n, LANES):
        mean, draw = load(means, i), load(u, i)
        if true_lanes(mean <= _SMALL):
            draw *= where(mean <= _SMALL, _exponential(mean), 1)
        if true_lanes(mean > _SMALL):
            draw = where(mean > _SMALL, normal_quantile(load(u, i)), draw)
        store(counts, i, draw)
    for i in range(0, n, LANES):
        mean, draw, count = load(means, i), load(counts, i), lanes(0, f32)
        if true_lanes(mean <= _SMALL):
            count = _by_terms(mean, where(mean <= _SMALL, draw, 0))
        if true_lanes(mean > _SMALL):
            count = where(mean > _SMALL, _by_expansion(mean, draw), count)
        store(counts, i, count)
    for i in range(0, n, LANES):
        unsettled = true_lanes(load(counts, i) < 0)
        while unsettled:
            at = i + lowest_bit(unsettled)
            counts[at] = _exactly(np.float64(means[at]), np.float64(u[at]))
            unsettled &= unsettled - 1

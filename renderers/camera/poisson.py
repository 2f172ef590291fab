"""The inverse of the Poisson distribution function, for whole arrays at vector speed.

Small means sum the first terms. Large ones use the expansion and error bound of Giles,
"Algorithm 955: approximation of the inverse Poisson cumulative distribution function" (2016).
The few draws that neither settles are worked out one by one in float64.
"""

import math

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import f32, fma, lowest_bit, polynomial, u64
from embryosim.renderers.randomness import normal_quantile

RUN = 64
"""Means that are treated together; a run of only small or only large ones takes one method."""
_SMALL = 7.0
_TERMS = tuple(1 / math.factorial(k) for k in range(1, 17))
_DIM, _FIRST_TERMS = 2.4, _TERMS[:7]
"""Most of an image is this dim, and these terms settle most runs of it, with the same counts."""
_EXPONENTIAL = tuple(1 / math.factorial(k) for k in range(10, -1, -1))
_UNSETTLED = -1.0


@inlined
def _by_terms(mean: float, u: float, terms: tuple[float, ...]) -> float:
    root = polynomial(mean * f32(0.125), _EXPONENTIAL)
    root *= root
    root *= root
    target = u * root * root  # u × exp(mean)
    count, power, total = f32(0), f32(1), f32(1)
    for term in terms:
        count = count + f32(1) if target > total else count
        power *= mean
        total = fma(power, f32(term), total)
    return f32(_UNSETTLED) if target > total else count


@inlined
def _by_expansion(mean: float, u: float) -> float:
    w, root, whole = normal_quantile(u), np.sqrt(mean), np.floor(mean)
    square, inverse = w * w, f32(1) / root
    skew = fma(square, f32(1 / 6), f32(1 / 3)) - w * inverse * fma(square, f32(1 / 72), f32(1 / 36))
    rest = fma(root, w, mean - whole + skew)
    bound = polynomial(square, (1 / 160, 1 / 80, 1 / 40)) * inverse * inverse + f32(2e-6) * root
    count = np.floor(rest + bound)
    settled = (count == np.floor(rest - bound)) & (square < f32(9))
    return whole + count if settled else f32(_UNSETTLED)


@kernel
def _exactly(mean: float, u: float) -> float:
    count = max(0.0, np.floor(mean - 7.0 * math.sqrt(mean)))  # below it lies under 1e-11
    if count > 0:
        chance = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1.0))
    else:
        chance = math.exp(-mean)
    total = chance
    while total < u and chance > 0:
        count += 1.0
        chance *= mean / count
        total += chance
    return count


@inlined
def _count_above(values: np.ndarray, first: int, limit: float) -> int:
    count = np.int32(0)
    for i in range(RUN):
        count = np.int32(count + (values[u64(first + i)] > f32(limit)))
    return int(count)


@kernel
def poisson_quantiles(means: np.ndarray, u: np.ndarray, counts: np.ndarray, n: int) -> None:
    """Fill the first `n` `counts` with the smallest k for which P(K ≤ k) ≥ u.

    All are float32, and as long as a multiple of `RUN`.
    """
    for first in range(0, n, RUN):
        if not _count_above(means, first, _DIM):
            for i in range(RUN):
                at = u64(first + i)
                counts[at] = _by_terms(means[at], u[at], _FIRST_TERMS)
            if _count_above(counts, first, _UNSETTLED) == RUN:
                continue
        large = _count_above(means, first, _SMALL)
        if large < RUN:
            for i in range(RUN):
                at = u64(first + i)
                counts[at] = _by_terms(min(means[at], f32(_SMALL)), u[at], _TERMS)
        if large > 0:
            for i in range(RUN):
                at = u64(first + i)
                count = _by_expansion(max(means[at], f32(_SMALL)), u[at])
                counts[at] = count if means[at] > f32(_SMALL) else counts[at]
        unsettled = u64(0)
        for i in range(RUN):
            unsettled |= u64(counts[u64(first + i)] < 0) << u64(i)
        while unsettled:
            at = u64(first + lowest_bit(unsettled))
            counts[at] = _exactly(np.float64(means[at]), np.float64(u[at]))
            unsettled &= unsettled - u64(1)

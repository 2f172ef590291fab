"""The background of the samples, in blocks that no nucleus touches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_DARKEST_SHARE = 0.4
_MOST_VALUES = 8_000_000


@dataclass(frozen=True, eq=False)
class Background:
    """One image's blocks."""

    centres: np.ndarray
    """(n, 3) in voxels."""
    means: np.ndarray
    darkest: np.ndarray
    """(m, z, y, x) counts, chosen by their even rows. That leaves the odd rows' noise unbiased."""

    @classmethod
    def of(cls, image: np.ndarray, labels: np.ndarray, reach: np.ndarray) -> "Background":
        """Keep `reach` voxels away from the `labels`, as far as the image has room."""
        block = (4, 8, 8) if len(image) >= 8 else (1, 12, 12)
        near = labels > 0
        for candidate in (_widened(near, reach), near):
            covered = _blocks(candidate, block).sum(axis=(1, 2, 3))
            if (covered == 0).sum() >= 20:
                break
        free = np.flatnonzero(covered <= np.sort(covered)[:20][-1])
        blocks = _blocks(image, block)[free]
        real = ~_is_padding(blocks)
        blocks, free = blocks[real], free[real]
        grid = np.floor_divide(image.shape, block)
        centres = (np.column_stack(np.unravel_index(free, grid)) + 0.5) * block - 0.5
        order = np.argsort(blocks[:, :, ::2].mean(axis=(1, 2, 3)), kind="stable")
        darkest = blocks[np.sort(order[: int(_DARKEST_SHARE * len(order)) + 1])]
        return cls(centres, blocks.mean(axis=(1, 2, 3)), darkest)

    @cached_property
    def floor(self) -> float:
        """The mean counts where it is darkest."""
        return float(self.darkest[:, :, 1::2].mean())


@dataclass(frozen=True, eq=False)
class Darkness:
    """The darkest blocks of those images whose background is typical."""

    blocks: np.ndarray
    values: np.ndarray
    """Their odd rows."""
    unevenness: float
    """Variance of the light between the blocks, in squared counts."""
    pattern: float
    """Standard deviation of what the slices of a pixel have in common, in counts."""

    @classmethod
    def of(cls, backgrounds: list[Background]) -> "Darkness":
        typical = sorted(backgrounds, key=lambda other: other.floor)[(len(backgrounds) - 1) // 2]
        floor, tolerance = typical.floor, 0.1 * typical.darkest.std()
        alike = [
            other
            for other in backgrounds
            if abs(other.floor - floor) <= tolerance
            and other.darkest.shape[1:] == typical.darkest.shape[1:]
        ]
        blocks = np.concatenate([other.darkest for other in alike])
        blocks = blocks[:: blocks.size // (2 * _MOST_VALUES) + 1]
        odd = blocks[:, :, 1::2]
        some = odd[:: odd.size // 2_000_000 + 1].astype(np.float32)
        some = np.minimum(some, np.quantile(some, 0.999))
        left, right = (half.mean(axis=(1, 2, 3), dtype=float) for half in np.split(some, 2, -1))
        steps = np.diff(some, axis=-1)
        return cls(
            blocks,
            odd.ravel(),
            _clear_mean((left - left.mean()) * (right - right.mean())),
            np.sqrt(_clear_mean((steps[:, 1:] * steps[:, :-1]).ravel()) / 2),
        )


def _clear_mean(values: np.ndarray) -> float:
    """Return the mean if it is clearly above 0, or else 0."""
    if len(values) < 2 or values.mean() < 4 * values.std() / np.sqrt(len(values)):
        return 0.0
    return float(values.mean())


def _is_padding(blocks: np.ndarray) -> np.ndarray:
    """Find the even fill around a registered image: a value that the rest hardly ever takes."""
    lowest, highest = blocks.min(axis=(1, 2, 3)), blocks.max(axis=(1, 2, 3))
    touched, filled = lowest == lowest.min(), highest == lowest.min()
    return touched & (filled.any() and (~touched).sum() > max((touched & ~filled).sum(), 20))


def _blocks(volume: np.ndarray, block: tuple[int, ...]) -> np.ndarray:
    grid = np.floor_divide(volume.shape, block)
    whole = volume[tuple(map(slice, grid * block))]
    split = whole.reshape(np.column_stack([grid, block]).ravel())
    return split.transpose(0, 2, 4, 1, 3, 5).reshape(-1, *block)


def _widened(mask: np.ndarray, reach: np.ndarray) -> np.ndarray:
    mask = mask.copy()
    for axis, steps in enumerate(np.ceil(reach).astype(int)):
        along = np.moveaxis(mask, axis, 0)
        for _ in range(steps):
            along[1:] |= along[:-1]
            along[:-1] |= along[1:]
    return mask

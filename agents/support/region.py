"""A box of voxels."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple


class Region(NamedTuple):
    """The voxels from `start` up to `stop`, as z, y, x. It may reach beyond the field."""

    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def of(cls, shape: Iterable[int], start: Iterable[int] = (0, 0, 0)) -> "Region":
        start = tuple(map(int, start))
        return cls(start, tuple(low + int(size) for low, size in zip(start, shape, strict=True)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(high - low for low, high in zip(*self, strict=True))

    def slices(self, origin: Sequence[int] = (0, 0, 0)) -> tuple[slice, ...]:
        """Index this region in an array whose first voxel lies at `origin`."""
        return tuple(
            slice(low - at, high - at) for low, high, at in zip(*self, origin, strict=True)
        )

    def overlap(self, other: "Region") -> "Region":
        return Region(
            tuple(map(max, self.start, other.start)), tuple(map(min, self.stop, other.stop))
        )

    def tiles(self, shape: Sequence[int]) -> Iterator["Region"]:
        """Yield the whole tiles, of the grid through voxel 0, that touch this region."""
        starts = (
            range(low - low % size, high, size)
            for low, high, size in zip(*self, shape, strict=True)
        )
        return (Region.of(shape, start) for start in product(*starts))

"""An array as a file stores it, which is what each format's opener returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.units import micrometres

IN_MEMORY_BYTES = 2**27
"""Smaller images are read at once."""


@dataclass(frozen=True)
class StoredArray:
    """What a file says about one of its arrays. No pixel is read before `load` is called."""

    load: Callable[[], Any]
    """Returns the array, or a lazy one that takes an integer or a slice for each axis."""
    shape: tuple[int, ...]
    dtype: np.dtype
    axes: str
    """One of T, C, Z, Y, X for each axis; S for colour samples, P for stage positions or views,
    and Q where the file is silent."""
    sizes: dict[str, float] = field(default_factory=dict)
    """The voxel's size, by axis."""
    in_micrometres: bool = True
    """False if the file gives `sizes` no unit of length."""
    axes_if_one_channel: str | None = None
    """What the axes are if the writer called them channels or colours merely by default."""
    is_likely_one_channel: bool = False
    name: str = ""
    """What tells it from the file's other arrays."""
    files: tuple[Path, ...] = ()
    """The files and folders that hold its pixels, if these are not the opened file alone."""
    fixed: dict[int, int] = field(default_factory=dict)
    """The index along each axis of positions, once one position is chosen."""
    to_light: Callable[[np.ndarray], np.ndarray] | None = None
    """Turns the stored values into brightness, if they are not that already."""
    times: tuple[int, ...] = ()
    """The number of each time point, if the file gives them numbers."""
    notes: tuple[str, ...] = ()

    def header(self) -> "StoredArray":
        """Return the description alone, which is small and can be pickled, but loads nothing."""
        return replace(self, load=tuple, to_light=None)


def in_one_unit(sizes: dict[str, float], units: dict[str, Any]) -> tuple[dict[str, float], bool]:
    """Return those sizes that have a unit of length, in µm, and True; or else all and False."""
    known = {axis: unit for axis in sizes if (unit := micrometres(units.get(axis)))}
    return {axis: sizes[axis] * known.get(axis, 1) for axis in known or sizes}, bool(known)


def palette_brightness(palette: np.ndarray) -> np.ndarray | None:
    """Return the brightness of each of (n, 3) colours, if they are all shades of one, like grey."""
    used = palette[:, palette.any(axis=0)]
    return used[:, 0] if used.size and (used == used[:, :1]).all() else None

"""A library of nuclei: the shape and texture that each video is played from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

LIBRARY_VERSION = 1
EXTENT = 1.3
"""Each cube spans ± this many semi-axes."""
LEVEL_FLOOR, LEVEL_STEP = 0.5, 1 / 255
TEXTURE_STEP = 1 / 64
MAX_TEXELS = 2**24
"""Of one nucleus; the kernels count them in float32."""
_COARSEST = 12


class Atlas(NamedTuple):
    """A library as the kernels read it: bytes, at several resolutions laid end to end."""

    texels: np.ndarray
    """(nuclei + 1, texels) words of four bytes: the level of a texel and of the next along own
    axis 2, then their textures. The last row holds the chromosomes that all show in mitosis."""
    grids: np.ndarray
    """(resolutions, 4): the first texel and the three sides."""


@dataclass(frozen=True, eq=False)
class NucleusLibrary:
    """Nuclei in their own axes, each stretched so that its best-fitting ellipsoid is a unit ball.

    Own axis 0 is the major axis. The cubes' texels evenly fill ±`EXTENT` on each axis.
    """

    levels: np.ndarray
    """(n, a, b, c): 1 on the outline, lower inside, changing by about 1 over one semi-axis."""
    textures: np.ndarray
    """(n, a, b, c): brightness with mean 1 inside, continued a little beyond the outline."""
    aspects: np.ndarray
    """(n, 3): the semi-axes over the radius; their product is 1."""
    upright: bool = False
    """Own axis 1 stays along z, as nuclei cut from real images were seen."""

    def __post_init__(self) -> None:
        shapes = self.levels.shape, self.textures.shape, self.aspects.shape
        if shapes[0] != shapes[1] or len(shapes[0]) != 4 or shapes[2] != (shapes[0][0], 3):
            raise ValueError(f"levels, textures and aspects do not fit together: {shapes}")
        if not len(self) or min(shapes[0][1:]) < 2 or not (self.aspects > 0).all():
            raise ValueError("a library needs a nucleus, cubes 2 texels wide and positive aspects")
        if self.levels[0].size > MAX_TEXELS:
            raise ValueError(
                f"cubes of {shapes[0][1:]} are past the limit of {MAX_TEXELS:,} texels"
            )

    def __len__(self) -> int:
        return len(self.levels)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return NucleusLibrary, (self.levels, self.textures, self.aspects, self.upright)

    def save(self, path: Path) -> None:
        """Write a NumPy `.npz` file."""
        np.savez_compressed(
            path,
            format_version=LIBRARY_VERSION,
            levels=self.levels.astype(np.float16),
            textures=self.textures.astype(np.float16),
            aspects=self.aspects,
            upright=self.upright,
        )

    @classmethod
    def load(cls, path: Path) -> "NucleusLibrary":
        try:
            with np.load(path, allow_pickle=False) as stored:
                if stored["format_version"] > LIBRARY_VERSION:
                    raise ValueError("a later embryosim wrote it")
                arrays = (stored[name] for name in ("levels", "textures", "aspects"))
                levels, textures, aspects = map(np.asarray_chkfinite, arrays)
                return cls(levels, textures, aspects, bool(stored["upright"]))
        except (KeyError, TypeError, ValueError, EOFError, BadZipFile) as error:
            raise ValueError(f"{path} is not a nucleus library that opens: {error}") from error

    @cached_property
    def reaches(self) -> np.ndarray:
        """(n,) how far each outline lies from the centre at most, in semi-axes."""
        z, y, x = texel_positions(self.levels.shape[1:])
        distance = np.sqrt(z**2 + y**2 + x**2)
        texel = 2 * EXTENT / max(self.levels.shape[1:])
        return np.array([distance[level < 1].max(initial=1) + texel / 2 for level in self.levels])

    @cached_property
    def atlas(self) -> Atlas:
        from embryosim.renderers.videos.procedural import chromosomes

        threads = chromosomes(self.levels.shape[1:])
        if self.upright:  # real nuclei fade towards their outlines, in mitosis as well
            threads = threads * self.textures.mean(axis=0, dtype=np.float32)
        textures = [*self.textures, threads]
        shapes = [cube.shape for cube in _pyramid(textures[0])]
        starts = np.cumsum([0, *map(np.prod, shapes[:-1])])
        texels = np.zeros((len(textures), sum(map(np.prod, shapes)), 4), np.uint8)
        for row, level in zip(texels, self.levels, strict=False):
            row[:, 0] = _as_bytes(level - LEVEL_FLOOR, LEVEL_STEP)
        for row, texture in zip(texels, textures, strict=True):
            row[:, 2] = _as_bytes(texture, TEXTURE_STEP)
            row[:-1, 1], row[:-1, 3] = row[1:, 0], row[1:, 2]
        grids = np.column_stack([starts, shapes]).astype(np.int64)
        return Atlas(texels.view("<i4")[..., 0], grids)


def texel_positions(shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Return the texels' coordinates in semi-axes, as three arrays that broadcast."""
    axes = (((np.arange(side, dtype=np.float32) + 0.5) / side * 2 - 1) * EXTENT for side in shape)
    return tuple(np.meshgrid(*axes, indexing="ij", sparse=True))


def _pyramid(cube: np.ndarray) -> list[np.ndarray]:
    """Halve the cube again and again, so that small nuclei show their texture without aliasing."""
    cubes: list[np.ndarray] = [cube.astype(np.float32)]
    while axes := [
        a for a, side in enumerate(cube.shape) if side >= 2 * _COARSEST and side % 2 == 0
    ]:
        cube = cubes[-1]
        for axis in axes:
            before = (slice(None),) * axis
            cube = (cube[*before, ::2] + cube[*before, 1::2]) / 2
        cubes.append(cube)
    return cubes


def _as_bytes(cube: np.ndarray, step: float) -> np.ndarray:
    texels = np.concatenate([part.ravel() for part in _pyramid(cube)])
    return np.rint(texels / step).clip(0, 255).astype(np.uint8)

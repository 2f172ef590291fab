"""A library of nuclei: the shape and texture that each video is played from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from embryosim.renderers.videos.atlas import Atlas, packed

LIBRARY_VERSION = 1
MAX_TEXELS = 2**24
"""Of one nucleus; the kernels count them in float32."""


@dataclass(frozen=True, eq=False)
class NucleusLibrary:
    """Nuclei in their own axes, each stretched so that its best-fitting ellipsoid is a unit ball.

    Own axis 0 is the major axis. The cubes' texels evenly fill ±1.3 semi-axes on each axis.

    Parameters
    ----------
    levels
        (n, a, b, c): 1 on the outline, lower inside, changing by about 1 over one semi-axis.
    textures
        (n, a, b, c): brightness with mean 1 inside, continued a little beyond the outline. Below
        0, a nucleus is darker than its surroundings.
    aspects
        (n, 3): the semi-axes over the radius; their product is 1.
    upright
        Own axis 1 stays along z, as nuclei cut from real images were seen.

    Examples
    --------
    A library of one smooth ball, for the setting `library`:

    >>> import numpy as np
    >>> from embryosim.renderers import NucleusLibrary
    >>> levels = np.linalg.norm(np.indices((16, 16, 16)) - 7.5, axis=0)[None] * 2.6 / 16
    >>> NucleusLibrary(levels, np.ones_like(levels), np.ones((1, 3))).save("ball.npz")
    >>> len(NucleusLibrary.load("ball.npz"))
    1
    """

    levels: np.ndarray
    textures: np.ndarray
    aspects: np.ndarray
    upright: bool = False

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

    def save(self, path: Path | str) -> None:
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
    def load(cls, path: Path | str) -> "NucleusLibrary":
        """Read what `save` wrote."""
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
    def atlas(self) -> Atlas:
        # Real nuclei grow dimmer towards their outlines, in mitosis as well.
        profile = self.textures.mean(axis=0, dtype=np.float32) if self.upright else 1.0
        return packed(self.levels, self.textures, profile=profile)

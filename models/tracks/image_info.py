"""The image on which exported tracks are to lie."""

from dataclasses import dataclass

import pandas as pd

from embryosim.agents.table import POSITION


@dataclass(frozen=True, kw_only=True)
class ImageInfo:
    """Where an image is, and where its voxels lie among the tracks, for `write_tracks`.

    Parameters
    ----------
    file : str
        The image's path from the folder of the tracks.
    shape, voxel_size : tuple
        The number of voxels, and their size in µm, along z, y, x.
    origin : tuple, default (0, 0, 0)
        The centre of the first voxel, in the table's z, y, x.
    first_frame : int, default 0
        The table's `t` in the image's first frame.

    Examples
    --------
    >>> from embryosim.models import ImageInfo
    >>> movie = ImageInfo(file="movie.tif", shape=(20, 100, 100), voxel_size=(1, 0.25, 0.25))
    """

    file: str
    shape: tuple[int, int, int]
    voxel_size: tuple[float, float, float]
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    first_frame: int = 0

    def align(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table with positions and frames counted from the image's first."""
        starts = zip(["t", *POSITION], [self.first_frame, *self.origin], strict=True)
        return table.assign(**{name: table[name] - start for name, start in starts})

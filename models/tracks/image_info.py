"""The image on which exported tracks are to lie."""

from dataclasses import dataclass

import pandas as pd

from embryosim.agents.table import POSITION


@dataclass(frozen=True, kw_only=True)
class ImageInfo:
    """Where an image is, and where its voxels lie among the tracks."""

    file: str
    """The image's path from the folder of the tracks."""
    shape: tuple[int, int, int]
    """Voxels along z, y, x."""
    voxel_size: tuple[float, float, float]
    """In µm, along z, y, x."""
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The centre of the first voxel, in the table's coordinates."""
    first_frame: int = 0
    """The table's `t` in the image's first frame."""

    def align(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table with positions and frames counted from the image's first."""
        starts = zip(["t", *POSITION], [self.first_frame, *self.origin], strict=True)
        return table.assign(**{name: table[name] - start for name, start in starts})

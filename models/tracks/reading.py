"""Read tracks from any supported source."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from embryosim.models.tracks.tracks import Tracks


def read_tracks(source: str | PathLike[str] | pd.DataFrame | Tracks) -> Tracks:
    """Read a table with the columns id, t, z, y, x and parent_id."""
    if isinstance(source, Tracks):
        return source
    table = source if isinstance(source, pd.DataFrame) else pd.read_csv(Path(source))
    before = pd.Index(table.id).get_indexer(table.parent_id)
    later = np.flatnonzero(before >= 0)
    links = np.column_stack([before[later], later])
    return Tracks(table.t.to_numpy(), table[["z", "y", "x"]].to_numpy(float), links)

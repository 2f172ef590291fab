"""Write the nuclei table in the formats of tracks."""

from os import PathLike
from pathlib import Path

import pandas as pd

from embryosim.agents.table import FORMAT_VERSION, TRACK_COLUMNS, VERSION_COLUMN, check_columns
from embryosim.models.tracks.formats.geff import write_geff
from embryosim.models.tracks.formats.table import write_csv, write_parquet
from embryosim.models.tracks.formats.trackmate_writer import write_trackmate
from embryosim.models.tracks.image_info import ImageInfo

SUFFIXES = (".parquet", ".csv", ".geff", ".xml")


def check_tracks_path(path: str | PathLike[str]) -> None:
    """Raise a ValueError unless `write_tracks` knows the suffix of `path`.

    Examples
    --------
    >>> from embryosim.models import check_tracks_path
    >>> check_tracks_path("nuclei.geff")
    """
    if Path(path).suffix.lower() not in SUFFIXES:
        raise ValueError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}")


def write_tracks(
    table: pd.DataFrame, path: str | PathLike[str], *, image: ImageInfo | None = None
) -> None:
    """Write a nuclei table as Parquet, CSV, GEFF or TrackMate XML.

    Parameters
    ----------
    table : DataFrame
        A row for each nucleus in each frame, with `track_id`, `t`, `z`, `y`, `x` in µm and
        `parent_track_id`, and for TrackMate also `radius`. Further columns are kept.
    path : str or path
        Its suffix chooses the format: .parquet, .csv, .geff or .xml.
    image : ImageInfo, optional
        Positions and frames are then counted from this image's first voxel and frame, so that the
        tracks overlay it, and TrackMate's file names it.

    Examples
    --------
    >>> import pandas as pd
    >>> from embryosim.models import read_tracks, write_tracks
    >>> table = pd.DataFrame(dict(track_id=1, t=[0, 1], z=0.0, y=0.0, x=2.5, parent_track_id=0))
    >>> write_tracks(table, "nuclei.csv")
    >>> read_tracks("nuclei.csv").links.tolist()
    [[0, 1]]
    """
    check_tracks_path(path)
    check_columns(table, *TRACK_COLUMNS)
    path, table = Path(path), table.reset_index(drop=True)
    if VERSION_COLUMN not in table:
        table[VERSION_COLUMN] = FORMAT_VERSION
    if image is not None:
        table = image.align(table)
    if (suffix := path.suffix.lower()) == ".xml":
        write_trackmate(table, path, image=image)
    else:
        {".parquet": write_parquet, ".csv": write_csv, ".geff": write_geff}[suffix](table, path)

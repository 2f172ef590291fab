"""Write the nuclei table in the formats of tracks."""

from os import PathLike
from pathlib import Path

import pandas as pd

from embryosim.agents.table import FORMAT_VERSION, POSITION, VERSION_COLUMN
from embryosim.models.tracks.formats.table import write_csv, write_parquet
from embryosim.models.tracks.image_info import ImageInfo

SUFFIXES = (".parquet", ".csv", ".geff", ".xml")


def check_tracks_path(path: str | PathLike[str]) -> None:
    """Refuse a file name whose suffix is not that of a format that can be written."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise ValueError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}")


def write_tracks(
    table: pd.DataFrame, path: str | PathLike[str], *, image: ImageInfo | None = None
) -> None:
    """Write a nuclei table as Parquet, CSV, GEFF or TrackMate XML, by the suffix of `path`.

    With `image`, positions and frames are counted from the image's first voxel and frame, so that
    the tracks overlay it, and TrackMate's file names it.
    """
    check_tracks_path(path)
    path = Path(path)
    for name in ("track_id", "t", *POSITION, "parent_track_id"):
        if name not in table:
            raise ValueError(f"the nuclei table has no column {name}")
    table = table.reset_index(drop=True)
    if VERSION_COLUMN not in table:
        table[VERSION_COLUMN] = FORMAT_VERSION
    if image is not None:
        table = image.align(table)
    match path.suffix.lower():
        case ".parquet":
            write_parquet(table, path)
        case ".csv":
            write_csv(table, path)
        case ".geff":
            from embryosim.models.tracks.formats.geff import write_geff

            write_geff(table, path)
        case ".xml":
            from embryosim.models.tracks.formats.trackmate_writer import write_trackmate

            write_trackmate(table, path, image=image)

"""Read tracks from any supported source."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from embryosim.agents.support.guards import reading
from embryosim.agents.support.validation import validated
from embryosim.models.tracks.formats.table import read_dataframe
from embryosim.models.tracks.reading.assembly import assemble
from embryosim.models.tracks.reading.recognition import read_records
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.tracks import Tracks


def read_tracks(source: str | PathLike[str] | pd.DataFrame | Tracks, **settings: Any) -> Tracks:
    """Read a file or folder of any known format, a DataFrame, or a built-in embryo by its name.

    `settings` are those of `ReadingSettings`. `Tracks` are already read, and come back as they are.
    """
    chosen = validated(ReadingSettings, settings)
    if isinstance(source, Tracks):
        return source
    if isinstance(source, pd.DataFrame):
        with reading("the table"):
            return assemble(read_dataframe(source, chosen), chosen, name="tracks")
    path = Path(source).expanduser()
    if not path.exists():
        from embryosim.models.tracks.zebrafish import BUILT_IN

        if str(source) in BUILT_IN:
            return BUILT_IN[str(source)]()
        raise FileNotFoundError(f"{path}: no such file or folder")
    with reading(path):
        name = Path(path.absolute().name.removesuffix(".gz")).stem
        return assemble(read_records(path, chosen), chosen, name=name)

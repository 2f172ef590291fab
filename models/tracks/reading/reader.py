"""Read tracks from any supported source."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from embryosim.agents.support.guards import reading
from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.validation import validated
from embryosim.models.tracks.reading.assembly import assemble
from embryosim.models.tracks.reading.recognition import read_raw
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.text_table import unpacked
from embryosim.models.tracks.tracks import Tracks

if TYPE_CHECKING:
    from embryosim.models.keywords import ReadingKeywords


@takes_settings(ReadingSettings)
def read_tracks(
    source: str | PathLike[str] | pd.DataFrame | Tracks, **settings: "Unpack[ReadingKeywords]"
) -> Tracks:
    """Read tracks in any known format, which is recognised by its content.

    Parameters
    ----------
    source : str, path, DataFrame or Tracks
        A file or folder, a table with a row for each point, or the name "zebrafish" or
        "zebrafish-full". `Tracks` are already read, and come back as they are.

    Returns
    -------
    Tracks
        Frames, z, y, x in µm, and links. Its `notes` say what had to be assumed.

    Examples
    --------
    >>> import pandas as pd
    >>> from embryosim.models import read_tracks
    >>> table = pd.DataFrame({"track": 7, "frame": [0, 1], "y": [40, 44], "x": 60})
    >>> read_tracks(table, scale=0.25).positions.tolist()
    [[0.0, 10.0, 15.0], [0.0, 11.0, 15.0]]
    """
    chosen = validated(ReadingSettings, settings)
    if isinstance(source, Tracks):
        return source
    if isinstance(source, pd.DataFrame):
        with reading("the table"):
            return assemble(read_raw(source, chosen), chosen, name="tracks")
    path = Path(source).expanduser()
    if not path.exists():
        from embryosim.models.tracks.zebrafish import BUILT_IN  # Numba is slow to import

        if str(source) in BUILT_IN:
            return BUILT_IN[str(source)]()
        raise FileNotFoundError(f"{path}: no such file or folder")
    with reading(path):
        return assemble(read_raw(path, chosen), chosen, name=unpacked(path.absolute()).stem)

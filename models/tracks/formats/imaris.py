"""The table of positions among Imaris's statistics."""

from embryosim.agents.support.units import micrometres
from embryosim.models.tracks.formats.table import read_text_table
from embryosim.models.tracks.reading.cells import numbers
from embryosim.models.tracks.reading.columns import split_unit
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.text_table import TextTable


def is_imaris(names: list[str]) -> bool:
    """Recognise the header."""
    return {"positionx", "unit"} <= {split_unit(name)[0] for name in names}


def read_imaris(text: TextTable, header: int, settings: ReadingSettings) -> RawTracks:
    """`Time` counts frames from 1, and older versions call the track `Parent`."""
    names = list(text.rows[header])
    plain = [split_unit(name) for name in names]
    for old, new in (("parent", "trackid"), ("time", "timeindex")):
        if (old, "") in plain and (new, "") not in plain and not settings.columns:
            names[plain.index((old, ""))] = new
    unit = [name for name, _ in plain].index("unit")
    raw = read_text_table(
        text, header, settings, format="imaris", names=names, further={"unit": unit}
    )
    points = raw.points
    units = {micrometres(unit): unit for unit in points.pop("unit").dropna().unique()}
    if len(units) > 1:
        raise ValueError(f"the positions are in several units: {list(units.values())}")
    raw.lengths = (next(iter(units), None),) * 3
    if "frame" in points and len(points):
        frames = numbers(points["frame"])
        if (frames % 1).any() and "t" not in points:
            raw.points = points.rename(columns={"frame": "t"})
        else:
            points["frame"] = frames - (frames.min() >= 1)
    return raw

"""The table of positions among Imaris's statistics."""

from embryosim.agents.support.units import micrometres
from embryosim.models.tracks.formats.table import read_sheet
from embryosim.models.tracks.reading.columns import split_unit
from embryosim.models.tracks.reading.records import Records, numbers
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.sheet import Sheet


def is_imaris(names: list[str]) -> bool:
    """Recognise the header."""
    return {"positionx", "unit"} <= {split_unit(name)[0] for name in names}


def read_imaris(sheet: Sheet, header: int, settings: ReadingSettings) -> Records:
    """`Time` counts frames from 1, and older versions call the track `Parent`."""
    names = list(sheet.rows[header])
    plain = [split_unit(name) for name in names]
    for old, new in (("parent", "trackid"), ("time", "timeindex")):
        if (old, "") in plain and (new, "") not in plain and not settings.columns:
            names[plain.index((old, ""))] = new
    unit = [name for name, _ in plain].index("unit")
    records = read_sheet(
        sheet, header, settings, format="imaris", names=names, further={"unit": unit}
    )
    points = records.points
    units = {micrometres(unit): unit for unit in points.pop("unit").dropna().unique()}
    if len(units) > 1:
        raise ValueError(f"the positions are in several units: {list(units.values())}")
    records.lengths = (next(iter(units), None),) * 3
    if "frame" in points and len(points):
        frames = numbers(points["frame"])
        if (frames % 1).any() and "t" not in points:
            records.points = points.rename(columns={"frame": "t"})
        else:
            points["frame"] = frames - (frames.min() >= 1)
    return records

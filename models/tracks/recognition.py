"""Tell the formats apart by their content."""

from pathlib import Path

from embryosim.models.tracks.formats import table
from embryosim.models.tracks.records import Records
from embryosim.models.tracks.settings import ReadingSettings
from embryosim.models.tracks.sheet import Sheet


def read_records(path: Path, settings: ReadingSettings) -> Records:
    if path.suffix == ".parquet":
        return table.read_parquet(path, settings)
    sheet = Sheet(path)
    return table.read_sheet(sheet, table.find_header(sheet, settings) or 0, settings)

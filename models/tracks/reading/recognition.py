"""Tell the formats apart by their content, and find the files that belong together."""

import re
import zipfile
from pathlib import Path

import pandas as pd

from embryosim.agents.support.guards import is_zarr, reading, visible_files
from embryosim.agents.table import VERSION_COLUMN
from embryosim.models.tracks.formats import (
    ctc,
    geff,
    imaris,
    link_tables,
    mastodon,
    napari,
    starrynite,
    table,
    tgmm,
    trackmate,
)
from embryosim.models.tracks.formats.bigdataviewer import apply_world_unit
from embryosim.models.tracks.formats.frame_files import numbered
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.text_table import TextTable, open_bytes, unpacked

_MASKS = "give a video to `calibrate`, or labels in a folder with a res_track.txt or man_track.txt"
_FOREIGN = {
    b"\x89HDF": "an HDF5 file; export the tracks from their program as CSV",
    b"\x93NUMPY": "a NumPy array; save tracks as CSV, and labels as TIFF",
    b"SQLite": "a database; export the tracks from their program as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook; save the sheet as CSV",
    **dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"\x89PNG"), f"an image; {_MASKS}"),
}
_SUFFIXES = (".csv", ".tsv", ".parquet", ".xml", ".mastodon", ".geff", ".zip")
_INNER_FOLDERS = ("TRA", "01_GT/TRA", "nuclei", "XML_finalResult_lht")


def read_raw(path: Path | pd.DataFrame, settings: ReadingSettings) -> RawTracks:
    """Read a table, a file or a folder with the reader for its format."""
    if isinstance(path, pd.DataFrame):
        return _with_links(table.read_dataframe(path, settings), None, settings)
    if path.is_dir():
        return _read_folder(path, settings)
    if not path.is_file():
        raise ValueError("tracks must be a file or a folder, not a pipe or a device")
    if path.suffix.lower() == ".toml":
        raise ValueError("these are settings, not tracks; give them with --config")
    head = _head(path)
    for magic, description in _FOREIGN.items():
        if head.startswith(magic):
            raise ValueError(f"this is {description}")
    if head.startswith(b"PAR1"):
        return _with_links(table.read_parquet(path, settings), path, settings)
    if head.startswith(b"PK\x03\x04"):
        return _read_zip(path, _acetree_config(path))
    if root := _xml_root(head):
        return _read_xml(path, root, settings)
    if re.fullmatch(starrynite.FILE_NAME, path.name, re.IGNORECASE):
        return _read_folder(path.parent, settings)
    if path.name.lower() in ctc.LIST_NAMES[:2]:
        return ctc.read_ctc(path)
    return _read_text(path, settings)


def _head(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(4096)


def _xml_root(head: bytes) -> str | None:
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if not text.startswith(b"<"):
        return None
    match = re.search(rb"<(\w+)", re.sub(rb"(?s)<!--.*?-->", b"", text))
    return match[1].decode() if match else "?"


def _read_xml(path: Path, root: str, settings: ReadingSettings) -> RawTracks:
    match root:
        case "TrackMate" | "?":
            return trackmate.read_trackmate(path, settings)
        case "Tracks" | "root":
            return trackmate.read_particles(path)
        case "embryo":
            return _read_zip(starrynite.configured_nuclei(path), path)
        case "document":
            return tgmm.read_tgmm(_tgmm_files(path.parent, like=path) or {0: path})
    raise ValueError(f"XML with the root <{root}> is not that of TrackMate, MaMuT, TGMM or AceTree")


def _tgmm_files(folder: Path, *, like: Path | None = None) -> dict[int, Path]:
    files = [
        path for path in visible_files(folder) if re.fullmatch(tgmm.FILE_NAME, path.name, re.I)
    ]
    like = like or next((path for path in files if _xml_root(_head(path)) == "document"), None)
    series = like and re.sub(r"\d+\.\w+$", "", like.name)
    return numbered(
        [p for p in files if re.sub(r"\d+\.\w+$", "", p.name) == series], tgmm.FILE_NAME
    )


def _acetree_config(nuclei: Path) -> Path | None:
    """Find the configuration beside a zip or a folder of nuclei, which is named like it."""
    stem = nuclei.stem.removesuffix("-edit")
    names = [nuclei.stem, stem, *([nuclei.parent.name] if nuclei.is_dir() else [])]
    configs = filter(Path.is_file, (nuclei.parent / f"{name}.xml" for name in names))
    return next((path for path in configs if _xml_root(_head(path)) == "embryo"), None)


def _read_zip(path: Path, config: Path | None) -> RawTracks:
    with zipfile.ZipFile(path) as archive:
        root = zipfile.Path(archive)
        if (root / "model.raw").exists():
            return mastodon.read_mastodon(root, path)
        if files := numbered((root / name for name in archive.namelist()), starrynite.FILE_NAME):
            return starrynite.read_starrynite(files, config)
        if (root / "[Content_Types].xml").exists() or (root / "content.xml").exists():
            raise ValueError("this is a workbook; save the sheet as CSV")
    raise ValueError("this zip is neither a Mastodon project nor AceTree's nuclei; unpack it")


def _read_folder(folder: Path, settings: ReadingSettings) -> RawTracks:
    if geff.is_geff(folder):
        return geff.read_geff(folder, settings)
    files = visible_files(folder)
    by_name = {path.name.lower(): path for path in files}
    if "nuclei.parquet" in by_name:
        return table.read_parquet(by_name["nuclei.parquet"], settings)
    if "model.raw" in by_name:
        return mastodon.read_mastodon(folder, folder / "project.xml")
    if lists := [by_name[name] for name in ctc.LIST_NAMES if name in by_name]:
        return ctc.read_ctc(lists[0])
    if frames := numbered(files, starrynite.FILE_NAME):
        return starrynite.read_starrynite(frames, _acetree_config(folder.absolute()))
    if frames := _tgmm_files(folder):
        return tgmm.read_tgmm(frames)
    if inner := next(filter(Path.is_dir, (folder / name for name in _INNER_FOLDERS)), None):
        return _read_folder(inner, settings)
    if {"nodes", "edges"} <= set(by_name):
        raise ValueError("this GEFF store lacks its hidden files (.zattrs, .zgroup); copy it whole")
    found = [path for path in files if unpacked(path).suffix.lower() in _SUFFIXES]
    found = [path for path in found if link_tables.partner(path, links=True)] or found
    if is_zarr(folder) or folder.suffix.lower() in (".zarr", ".geff"):
        found = geff.groups_in(folder)
    if not (found := found or [path for path in files if geff.is_geff(path)]):
        images = any(path.suffix.lower() in (".tif", ".tiff", ".png") for path in files)
        raise ValueError(f"this folder holds images; {_MASKS}" if images else "it holds no tracks")
    if len(found) > 1:
        choice = ", ".join(path.relative_to(folder).as_posix() for path in found[:5])
        raise ValueError(f"choose one of its files: {choice}")
    with reading(found[0].name):
        return read_raw(found[0], settings)


def _read_text(path: Path, settings: ReadingSettings) -> RawTracks:
    text = TextTable(path)
    if not settings.columns and link_tables.link_columns(text):
        spots = link_tables.partner(path, links=False)
        if spots is None:
            raise ValueError("this is a table of links; give the points, and this as `links_file`")
        settings = settings.model_copy(update={"links_file": str(path)})
        text = TextTable(spots)
    if (header := mastodon.mastodon_header(text)) is not None:
        raw = mastodon.read_mastodon_csv(text, header, settings)
    elif (header := table.find_header(text, settings)) is None:
        raw = napari.read_without_header(text, settings)
    elif imaris.is_imaris(text.rows[header]):
        raw = imaris.read_imaris(text, header, settings)
    else:
        is_trackmate = {"POSITION_X", "FRAME"} <= set(map(str.upper, text.rows[header]))
        format = "trackmate-csv" if is_trackmate else "table"
        raw = table.read_text_table(text, header, settings, format=format)
    return _with_links(raw, text.path, settings)


def _with_links(raw: RawTracks, path: Path | None, settings: ReadingSettings) -> RawTracks:
    """Add the table of links or the graph that goes with a table of points."""
    points = raw.points
    if settings.links_file is not None:
        links = Path(settings.links_file).expanduser() if settings.links_file else None
    elif path is None or {"parent_id", "parent_track_id", VERSION_COLUMN} & set(points):
        links = None
    else:
        links = link_tables.partner(path, links=True) or napari.graph_beside(path)
        if links:
            raw.notes.append(f"The links are those of {links.name}.")
        elif raw.format in ("trackmate-csv", "mastodon-csv"):
            raw.notes.append("The table of links was not found; give it as `links_file`.")
    if links:
        with reading(links.name):
            head = _head(links).strip(b'\xef\xbb\xbf \r\n"')
            if head.startswith(b"{"):
                raw.graph = napari.read_graph(links)
            elif head:  # LapTrack's table has not even a header if nothing divides
                ends = link_tables.read_links(TextTable(links))
                if "child" in ends:
                    raw.graph = ends
                else:
                    raw.edges, raw.ids = ends, points.get("id")
    if raw.format == "mastodon-csv":
        apply_world_unit(raw, None)
    return raw

"""Where the writers put one series, such as "01", in a dataset's folder."""

from pathlib import Path


def frame_paths(name: str, index: int, frame_count: int, *, images: bool = True) -> dict[str, Path]:
    """Return where each part of a frame goes. All numbers of a series are equally wide."""
    number = f"{index:0{max(3, len(str(frame_count - 1)))}d}.tif"
    paths = {
        "raw": Path(f"{name}_RAW", f"t{number}"),
        "segmentation": Path(f"{name}_GT", "SEG", f"man_seg{number}"),
        "labels": Path(f"{name}_GT", "TRA", f"man_track{number}"),
    }
    return paths | {"image": Path(name, f"t{number}")} if images else paths


def series_paths(name: str, frame_count: int, *, images: bool = True) -> list[Path]:
    """Return the files of all frames, and the lineage."""
    frames = (frame_paths(name, index, frame_count, images=images) for index in range(frame_count))
    return [lineage_path(name), *(path for frame in frames for path in frame.values())]


def lineage_path(name: str) -> Path:
    return Path(f"{name}_GT", "TRA", "man_track.txt")


def store_names(name: str) -> list[str]:
    return [f"{name}_RAW.ome.zarr", f"{name}.ome.zarr"]

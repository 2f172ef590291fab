"""Recognise the files of a dataset that has no record, as those of embryosim 0.1.0 have none.

Its config may have been edited, so a file counts as the dataset's only if its content shows that.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from embryosim.experiments.config.files import input_files, read_config, read_toml
from embryosim.experiments.generation.dataset import (
    BIGSTITCHER,
    CONFIG,
    REPORT,
    TABLE,
    sequence_name,
    track_files,
)
from embryosim.renderers.formats.names import frame_paths, lineage_path, store_names

_HEAD_BYTES = 2**16


def recognise(folder: Path, inputs: Collection[Path]) -> dict[str, list[Path]]:
    """Return the files of the dataset in `folder`, and those of `inputs` that its config names."""
    try:
        derived = read_toml(folder / CONFIG)["derived"]
        frame_count, view_count = len(range(*derived["frames"])), len(derived["views"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}

    def shows(path: Path, sign: bytes = b"embryosim") -> bool:
        with suppress(OSError), (folder / path).open("rb") as file:
            return sign in file.read(_HEAD_BYTES if path.suffix == ".tif" else 2**8 * _HEAD_BYTES)
        return False

    ours = [Path(name) for name in (CONFIG, TABLE, REPORT)]
    if shows(Path(BIGSTITCHER), b"<Name>true registration</Name>"):
        ours.append(Path(BIGSTITCHER))
    for view in range(view_count):
        points, graph = track_files(view, "napari")
        if shows(points, b"track_id,t,") and shows(graph, b"{"):
            ours += [points, graph]
        for kind, inner in (("geff", ".zattrs"), ("trackmate", "")):
            paths = track_files(view, kind)
            ours += paths if shows(paths[0] / inner) else []
        for name in (sequence_name(view, channel) for channel in ("nuclei", "membranes")):
            ours += [Path(store) for store in store_names(name) if shows(Path(store, "zarr.json"))]
            frames = (frame_paths(name, index, frame_count) for index in range(frame_count))
            if tiffs := [path for frame in frames for path in frame.values() if shows(path)]:
                ours += [*tiffs, lineage_path(name)]
    with suppress(ValueError):
        named = input_files(read_config(folder / CONFIG)).values()
        ours += [path for path in inputs if folder / path in named]
    return {"": [path for path in ours if (folder / path).exists()]}

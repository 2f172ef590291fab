"""Open a side of any kind. A simulation also knows what makes each of its nuclei hard."""

import re
from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from embryosim.agents.support.images.frames import ImageFrame, array_frames, list_frames
from embryosim.agents.support.images.reading import Image
from embryosim.experiments.evaluation.sides import Side, checked, open_files, open_frames
from embryosim.experiments.generation.dataset import (
    CONFIG,
    TABLE,
    Dataset,
    sequence_name,
    view_number,
    voxel_size_of,
)
from embryosim.models.tracks.formats.ctc import LIST_NAMES, read_track_list
from embryosim.models.tracks.tracks import Tracks
from embryosim.renderers.scene.specimen import DRIFT
from embryosim.renderers.scene.views import FUSED

if TYPE_CHECKING:
    from embryosim.experiments.generation.benchmark import Benchmark

_IN_DATASET = re.compile(
    r"\.|nuclei\.parquet|config\.toml|(?P<view>\d\d|FUSED)(_tracks\.\w+|\.ome\.zarr(/labels(/nuclei)?)?"
    r"|_GT(/SEG|/TRA(/man_track\.txt)?)?)?"
)
_VIEW_COLUMNS = ("label", "voxel_z", "voxel_y", "voxel_x", "depth", "snr")


def open_side(
    given: Any,
    name: str,
    *,
    view: int | None = None,
    whole: bool = True,
    axes: str | None = None,
    channel: int | None = None,
) -> Side:
    """Open a path, a dataset, a benchmark, tracks, one label image or a sequence of them.

    Unless the `whole` dataset is wanted, a file of tracks that lies in one stands for itself.
    """
    if isinstance(given, Side):
        return given
    if isinstance(given, str | PathLike):
        path = Path(given).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"{path}: no such file or folder")
        part = _open_part_of_dataset(path, view, whole)
        return part or open_files(path, view=view, axes=axes, channel=channel)
    if isinstance(given, Dataset):
        return _open_dataset(given, view, str(given.folder))
    if hasattr(given, "renderer"):
        return _open_benchmark(given, view)
    if isinstance(given, pd.DataFrame | Tracks):
        return Side(name=name, points=given)
    return Side(name=name, labels=checked(open_frames(given, name, axes=axes)))


def named_view(given: Any) -> int | None:
    """Return the view that a result belongs to by its name, as 02_RES or 02_tracks.csv do."""
    name = Path(given).resolve().name if isinstance(given, str | PathLike) else ""
    match = re.fullmatch(r"(?!00)(\d\d|FUSED)_(RES|GT|tracks\.\w+)", name)
    return view_number(match[1]) if match else None


def grid_of_labels(truth: Any, side: Side, results: Iterable[Side]) -> Side:
    """Return the fused truth in place of a simulation's first view, if the results' labels have
    its shape and not the view's."""
    first = next((result.labels[0] for result in results if result.labels), None)
    if first is None or side.view != 0 or side.fused_shape in (None, side.shape):
        return side
    if (1, *np.shape(first.read().frames[0]))[-3:] != side.fused_shape:
        return side
    return open_side(truth, side.name, view=FUSED)


def _open_part_of_dataset(path: Path, view: int | None, whole: bool) -> Side | None:
    full = path.resolve()
    for folder in (full, *full.parents[:3]):
        inside = _IN_DATASET.fullmatch(full.relative_to(folder).as_posix())
        if not inside or not all((folder / name).is_file() for name in (CONFIG, TABLE)):
            continue
        named = view_number(inside["view"]) if inside["view"] else None
        if None not in (view, named) and view != named:
            raise ValueError(f"{path} is of view {inside['view']}, not {sequence_name(view or 0)}")
        if not whole and full.name == inside["view"]:
            raise ValueError(f"{path} holds the dataset's images, not labels or tracks")
        if whole or not (full.name == TABLE or "_tracks." in full.name):
            return _open_dataset(Dataset(folder), view if named is None else named, str(path))
        return Side(name=str(path), points=path, coordinates="table" if named is None else "image")
    return None


def _open_dataset(dataset: Dataset, view: int | None, name: str) -> Side:
    side = simulated_side(name, dataset, view)
    number = side.view or 0
    folder, sequence = dataset.folder, sequence_name(number)
    if (markers := folder / f"{sequence}_GT" / "TRA").is_dir():
        side.labels = list_frames(markers, labels=True)
        side.track_list = read_track_list(markers / LIST_NAMES[0])
    else:
        side.labels = array_frames(dataset.labels(number), "the truth")
        side.track_list = _track_list_of(dataset.nuclei, number)
    if len(side.labels) != len(dataset.frames):
        raise ValueError(
            f"{folder} was made with {len(dataset.frames)} frames but holds {len(side.labels)}"
        )
    if (folder / sequence).is_dir() or (folder / f"{sequence}.ome.zarr").is_dir():
        images = dataset.images(number)
        side.images = array_frames(images, "the images") if len(images) == len(side.labels) else ()
    return side


def _open_benchmark(benchmark: "Benchmark", view: int | None) -> Side:
    """Open a benchmark, whose frames are rendered when they are read."""
    side = simulated_side("a benchmark", benchmark, view)
    renderer, number = benchmark.renderer, side.view or 0

    def render(t: int, part: str) -> Image:
        rendering = renderer.frame(t, number).render(image=part == "image", labels=part == "labels")
        array = getattr(rendering, part)
        array = array if len(array) > 1 else array[0]
        return Image([array], renderer.grid(number).voxel_size[-array.ndim :], calibrated=True)

    side.labels, side.images = (
        [
            ImageFrame(f"frame {i} of the benchmark", partial(render, t, part), i)
            for i, t in enumerate(benchmark.frames)
        ]
        for part in ("labels", "image")
    )
    if number == FUSED:
        side.images = []
    side.track_list = benchmark.lineage(0 if number == FUSED else number)
    return side


def simulated_side(name: str, made: "Dataset | Benchmark", view: int | None) -> Side:
    """Return what a simulation knows of a view or of the `FUSED` grid, without any frames."""
    count, number, notes = len(made.affines), view or 0, []
    if number >= count:
        raise ValueError(f"there is no view {sequence_name(number)}: the last is {count:02d}")
    if view is None and count > 1:
        notes.append(f"The truth is view 01 of {count}; --view chooses another.")
    table = made.nuclei.assign(t=made.nuclei["t"] - made.frames.start)
    affine, sides = made.affines[number], np.array(made.voxel_size)
    if number == FUSED:  # it shares the first view's labels and first voxel
        affine, sides = made.fused_affine, np.array(voxel_size_of(made.fused_affine))
        table[list(_VIEW_COLUMNS[1:4])] *= made.voxel_size / sides
    elif number:
        table = table.assign(**{c: table[f"{c}_{sequence_name(number)}"] for c in _VIEW_COLUMNS})
    return Side(
        name=name,
        table=table[table["label"] > 0],
        voxel_size=tuple(sides.tolist()),
        shape=made.fused_shape if number == FUSED else made.shape,
        fused_shape=made.fused_shape,
        affine=affine,
        drift=table.reindex(columns=["t", *DRIFT]).groupby("t").first(),
        frames=made.frames,
        view=number,
        notes=notes,
    )


def _track_list_of(nuclei: pd.DataFrame, view: int) -> pd.DataFrame:
    """Return the lineage that man_track.txt would hold."""
    from embryosim.renderers.renderer import view_suffix
    from embryosim.renderers.scene.labels import number_tracks

    labels = nuclei[f"label{view_suffix(view)}"].to_numpy()
    numbers, lineage = number_tracks(nuclei, labels > 0)
    named = np.zeros(len(lineage) + 1, np.int64)
    named[numbers] = labels
    return pd.DataFrame({"parent": named[lineage["parent"]]}, named[lineage.index])

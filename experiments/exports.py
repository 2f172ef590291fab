"""The ground-truth tracks in the formats of other tools, lying on one view's images."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from embryosim.agents.table import POSITION, ROTATION
from embryosim.experiments.config import TrackFormat
from embryosim.experiments.dataset import sequence_name, stored_images
from embryosim.models import ImageInfo, write_napari, write_tracks
from embryosim.renderers.film import FILMED_COLUMNS, Film, view_suffix
from embryosim.renderers.formats.atomic import atomic
from embryosim.renderers.formats.hyperstack import write_hyperstack


def aligned_table(
    nuclei: pd.DataFrame, lineage: pd.DataFrame, film: Film, view: int, first_frame: int
) -> pd.DataFrame:
    """Return the rows that `view` sees, with its labels as ids and in its own µm and frames."""
    suffix = view_suffix(view)
    seen = nuclei[nuclei[f"label{suffix}"] > 0].reset_index(drop=True)
    labels = seen[f"label{suffix}"].to_numpy()
    table = seen.drop(columns=seen.filter(regex=FILMED_COLUMNS).columns).assign(
        track_id=labels,
        parent_track_id=lineage["parent"].reindex(labels).to_numpy(),
        t=seen["t"] - first_frame,
    )
    voxels = seen[[f"voxel_{axis}{suffix}" for axis in POSITION]].to_numpy()
    table[POSITION] = voxels * film.voxel_size
    if film.views[view].angle and len(table):
        turn = Rotation.from_matrix(film.views[view].rotation)
        turned = turn * Rotation.from_rotvec(table[ROTATION].to_numpy(float, copy=True))
        table[ROTATION] = turned.as_rotvec().astype(np.float32)
    return table


def export_tracks(
    table: pd.DataFrame, formats: tuple[TrackFormat, ...], folder: Path, film: Film, view: int
) -> None:
    """Write `01_tracks.csv` with its graph, `01_tracks.geff` or `01_tracks.xml`."""
    name = sequence_name(view)
    stem = folder / f"{name}_tracks"
    if "napari" in formats:
        with atomic(stem.with_suffix(".csv")) as data, atomic(Path(f"{stem}_graph.txt")) as graph:
            write_napari(table, data, graph)
    z, y, x = film.shape
    dz, dy, dx = film.voxel_size
    hyperstack = Path(f"{stem}_images.tif")
    if "trackmate" in formats:  # it opens one file, not a folder of frames
        write_hyperstack(hyperstack, stored_images(folder, view), film.views[view])
    image = ImageInfo(file=hyperstack.name, shape=(z, y, x), voxel_size=(dz, dy, dx))
    for kind, suffix in (("geff", ".geff"), ("trackmate", ".xml")):
        if kind in formats:
            with atomic(stem.with_suffix(suffix)) as staged:
                write_tracks(table, staged, image=image)

"""The ground-truth tracks in the formats of other tools, lying on one view's images."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from embryosim.agents.support.atomic import atomic
from embryosim.agents.table import POSITION, ROTATION
from embryosim.experiments.generation.dataset import stored_frames, track_files
from embryosim.models import ImageInfo, write_napari, write_tracks
from embryosim.renderers.formats.imagej import write_imagej
from embryosim.renderers.renderer import VIEW_COLUMNS, view_suffix
from embryosim.renderers.scene.specimen import DRIFT

if TYPE_CHECKING:
    from embryosim.experiments.generation.benchmark import Benchmark


def aligned_table(benchmark: "Benchmark", view: int) -> pd.DataFrame:
    """Return the rows that `view` sees, with its labels as ids and in its own µm and frames."""
    nuclei, renderer, suffix = benchmark.nuclei, benchmark.renderer, view_suffix(view)
    seen = nuclei[nuclei[f"label{suffix}"] > 0].reset_index(drop=True)
    labels = seen[f"label{suffix}"].to_numpy()
    of_the_views = [*seen.filter(regex=VIEW_COLUMNS), *seen.filter(DRIFT)]
    table = seen.drop(columns=of_the_views).assign(
        track_id=labels,
        parent_track_id=benchmark.lineage(view)["parent"].reindex(labels).to_numpy(),
        t=seen["t"] - benchmark.frames.start,
    )
    voxels = seen[[f"voxel_{axis}{suffix}" for axis in POSITION]].to_numpy()
    table[POSITION] = voxels * renderer.voxel_size
    if (renderer.views[view].rotation != np.eye(3)).any() and len(table):
        turn = Rotation.from_matrix(renderer.views[view].rotation)
        turned = turn * Rotation.from_rotvec(table[ROTATION].to_numpy(float, copy=True))
        table[ROTATION] = turned.as_rotvec().astype(np.float32)
    return table


def export_tracks(benchmark: "Benchmark", view: int, folder: Path) -> None:
    """Write `01_tracks.csv` with its graph, `01_tracks.geff` or `01_tracks.xml`."""
    table = aligned_table(benchmark, view)
    for kind in dict.fromkeys(benchmark.config.track_formats):
        path, *beside = (folder / name for name in track_files(view, kind))
        with atomic(path) as staged:
            if kind == "napari":
                with atomic(beside[0]) as graph:
                    write_napari(table, staged, graph)
            elif kind == "trackmate":  # it opens one file, not a folder of frames
                images = stored_frames(folder, view, "image", len(benchmark.frames))
                write_imagej(beside[0], images, benchmark.voxel_size)
                (z, y, x), (dz, dy, dx) = benchmark.shape, benchmark.voxel_size
                image = ImageInfo(file=beside[0].name, shape=(z, y, x), voxel_size=(dz, dy, dx))
                write_tracks(table, staged, image=image)
            else:
                write_tracks(table, staged)

"""How much room a dataset takes."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from embryosim.experiments.config.settings import Config
from embryosim.renderers.scene.field import fit_views
from embryosim.renderers.scene.views import FUSED

if TYPE_CHECKING:
    from embryosim.models import Tracks
    from embryosim.renderers.renderer import Renderer

USUAL_BYTES = 1e10
"""What a dataset takes at most, unless the user chooses its frames or its voxel size."""
_BUDGET, _BUILT_IN_BUDGET = 8.5e9, 0.92e9
"""The bytes that `crop` and `coarsen` aim for."""
_USUAL_FILL = 0.08
"""The largest part of a fitted field that nuclei fill."""
_TABLE_BYTES = {"napari": 70, "geff": 120, "trackmate": 900}
"""For each row and view."""
_BEAD_BYTES, _GLOW_BYTES = 60, 0.5


def voxel_budget(config: Config, rows: int) -> float:
    """Return how many voxels all frames and views may have with `crop` or `coarsen`."""
    budget = _BUILT_IN_BUDGET if config.tracks in (None, "zebrafish") else _BUDGET
    return max(budget - _table_bytes(config, rows), budget / 4) / _voxel_bytes(config, _USUAL_FILL)


def estimated_field(config: Config, tracks: "Tracks", radii: Sequence[float]) -> dict[str, list]:
    """Return about the voxel size and shape for `tracks` with `radii`, without simulating them."""
    positions = tracks.positions[:: len(tracks) // 1_000_000 + 1]
    frames = np.ptp(tracks.t) * config.embryo.frame_rate + 1
    view, *_ = fit_views(
        config.field,
        positions,
        np.full(len(positions), np.mean(radii)),
        small_radius=min(radii),
        most_voxels=voxel_budget(config, len(tracks)) / frames,
    )
    return {"voxel_size": list(view.voxel_size), "shape": list(view.shape)}


def dataset_bytes(config: Config, renderer: "Renderer", frames: range) -> int:
    """Return a slight overestimate of what `generate` writes."""
    span = renderer.specimen.rows_in(frames.start, frames.stop)
    radii = renderer.specimen.nuclei["radius"][span][renderer.row_labels[0][span] > 0, None]
    half_axes = np.minimum(radii / renderer.voxel_size + 0.5, np.divide(renderer.shape, 1.6))
    voxels = len(frames) * math.prod(renderer.shape)
    fill = min(4.2 * half_axes.prod(axis=1).sum() / voxels, 1)
    images = voxels * len(renderer.views) * _voxel_bytes(config, fill)
    if config.field.fused_truth:
        each = _truth_bytes(config, fill) + _GLOW_BYTES * config.specimen.tissue_glows
        images += len(frames) * math.prod(renderer.grid(FUSED).shape) * each
    beads = len(frames) * config.specimen.beads * _BEAD_BYTES * (1 + len(renderer.views))
    return int(images + beads + _table_bytes(config, span.stop - span.start) + 2e6)


def may_be_cut(config: Config) -> bool:
    """Tell whether the user has left it to `generate` how large the dataset gets."""
    return not (config.frames or config.field.voxel_size or config.field.coarsen)


def affordable_frames(config: Config, renderer: "Renderer", frames: range) -> range:
    """Return the consecutive `frames` with most nuclei that fit into `USUAL_BYTES`.

    Two frames are kept in any case, so that there is something to track.
    """
    if not may_be_cut(config):
        return frames
    rows_before = renderer.specimen.t.searchsorted(np.arange(frames.start, frames.stop + 1))
    kept = frames
    while len(kept) > 2 and (size := dataset_bytes(config, renderer, kept)) > USUAL_BYTES:
        count = max(int(len(kept) * USUAL_BYTES / size), 2)
        first = int((rows_before[count:] - rows_before[:-count]).argmax())
        kept = frames[first : first + count]
    return kept


def readable(size: float) -> str:
    """Return a number of bytes as people say it."""
    power = min(int(math.log10(max(size, 1)) / 3), 5)
    return f"{size / 1000**power:.3g} {' kMGTP'[power].strip()}B"


def _voxel_bytes(config: Config, fill: float) -> float:
    """The image takes 2 bytes in each channel."""
    copies = config.has_tiffs + ("ome-zarr" in config.formats)  # compression pays for the pyramid
    one_copy = 2 * len(config.specimen.channels) + _truth_bytes(config, fill)
    return copies * one_copy + 2 * ("trackmate" in config.track_formats)


def _truth_bytes(config: Config, fill: float) -> float:
    """The raw scene and the labels shrink to where the nuclei are."""
    membranes = 0.08 + min(10 * fill, 2) if config.specimen.membrane_photons else 0
    return 0.08 + 2.5 * fill + membranes


def _table_bytes(config: Config, rows: int) -> float:
    exports = sum(_TABLE_BYTES[name] for name in set(config.track_formats))
    return rows * (80 + len(config.field.views) * (40 + exports))

"""Bodies: the nuclei and other glowing things of one frame, placed on one view's voxels."""

from collections.abc import Mapping

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.scene.views import View
from embryosim.renderers.videos.cycle import looks
from embryosim.renderers.videos.library import EXTENT, NucleusLibrary

BODY = np.dtype(
    [
        ("centre", "f8", 3),  # in voxels
        ("half", "f4", 3),  # the bounding box, in voxels from the centre
        ("to_own", "f4", (3, 3)),  # from an offset in voxels to own axes, in semi-axes
        ("bend", "f4", 3),
        ("outline", "f4"),  # the furthest that it lies from the centre, in semi-axes
        ("reach", "f4"),  # the same for the centres of the voxels that the body touches
        ("samples", "i4", 3),  # taken in each voxel
        ("video", "i4"),
        ("resolution", "i4"),  # of the atlas
        ("condensation", "f4"),
        ("radius", "f4"),  # in µm
        ("photons", "f4"),
        ("label", "u4"),
        ("anchor", "i8", 3),  # the voxel reserved for the label
        ("transmission", "f4"),
        ("shadow", "f4"),  # the depth of the stripes that fall on it
        ("sigma", "f4", 3),  # its own Gaussian blur, in voxels
    ],
    align=True,
)
_MOST_SAMPLES = 12

Rows = Mapping[str, np.ndarray]
"""Columns `position`, `rotation`, `radius`, `video`, `phase` and `brightness`."""


def place(rows: Rows, view: View, library: NucleusLibrary, *, photons: float = 1.0) -> np.ndarray:
    """Return the bodies of `rows`, as yet without labels, blur or loss of light."""
    videos = rows["video"] % len(library)
    look = looks(library, videos, rows["phase"])
    semi_axes = look.semi_axes * rows["radius"][:, None]
    if view.planar:  # a radius is that of the disc with the same area
        aspects = library.aspects[videos]
        semi_axes /= np.sqrt(aspects[:, :1] * aspects[:, 2:])
    bodies = np.zeros(len(videos), BODY)
    bodies["centre"] = view.to_voxels(rows["position"])
    bodies["bend"], bodies["condensation"] = look.bend, look.condensation
    bodies["video"], bodies["radius"] = videos, rows["radius"]
    bodies["outline"] = library.reaches[videos]
    bodies["photons"] = photons * rows["brightness"] * look.concentration
    bodies["transmission"] = 1
    _pose(
        bodies,
        np.ascontiguousarray(rows["rotation"], np.float64),
        np.ascontiguousarray(semi_axes, np.float64),
        view.rotation,
        np.array(view.voxel_size),
        view.planar,
        view.planar or library.upright,
        2 * EXTENT / library.atlas.grids[:, 1],
    )
    return bodies


@inlined
def _own_axes(rotation: np.ndarray, upright: bool, axes: np.ndarray) -> None:
    """Fill the columns of `axes` with the nucleus's own axes, by Rodrigues' formula."""
    angle = max(np.sqrt(rotation[0] ** 2 + rotation[1] ** 2 + rotation[2] ** 2), 1e-12)
    cosine, sine = np.cos(angle), np.sin(angle)
    for i in range(3):
        for j in range(3):
            axes[i, j] = (1 - cosine) * rotation[i] * rotation[j] / angle**2 + cosine * (i == j)
    for i in range(3):
        axes[(i + 2) % 3, (i + 1) % 3] += sine * rotation[i] / angle
        axes[(i + 1) % 3, (i + 2) % 3] -= sine * rotation[i] / angle
    if upright:
        heading = np.arctan2(axes[1, 0], axes[2, 0])
        axes[0, 0], axes[1, 0], axes[2, 0] = 0.0, np.sin(heading), np.cos(heading)
        axes[0, 1], axes[1, 1], axes[2, 1] = 1.0, 0.0, 0.0
        axes[0, 2], axes[1, 2], axes[2, 2] = 0.0, np.cos(heading), -np.sin(heading)


@kernel
def _pose(
    bodies: np.ndarray,
    rotations: np.ndarray,
    semi_axes: np.ndarray,
    view_rotation: np.ndarray,
    voxel_size: np.ndarray,
    planar: bool,
    upright: bool,
    texels: np.ndarray,
) -> None:
    axes = np.empty((3, 3))
    for n in range(len(bodies)):
        body = bodies[n]
        _own_axes(rotations[n], upright, axes)
        bend = max(abs(body["bend"][0]), abs(body["bend"][1]), abs(body["bend"][2]))
        outline = body["outline"] + 0.9 * bend
        pixel = min(voxel_size[1], voxel_size[2]) / body["radius"]
        margin = 0.0
        for i in range(3):
            span = step = 0.0
            for j in range(3):
                along = 0.0
                for k in range(3):
                    along += view_rotation[i, k] * axes[k, j]
                body["to_own"][j, i] = along * voxel_size[i] / semi_axes[n, j]
                span += (along * semi_axes[n, j]) ** 2
                step += body["to_own"][j, i] ** 2
            body["half"][i] = outline * np.sqrt(span) / voxel_size[i] + 0.5
            # Samples resolve the outline, and along z as much of the texture as pixels do.
            spacing = min(max(1.6 * pixel, 0.15), 0.5) * body["radius"]
            body["samples"][i] = min(np.ceil(voxel_size[i] / spacing), _MOST_SAMPLES)
            if planar and i == 0:
                body["half"][0], body["samples"][0], step = 0.0, 1, 0.0
            margin += step
        body["outline"], body["reach"] = outline, outline + 0.5 * np.sqrt(margin)
        for resolution in range(1, len(texels)):
            if texels[resolution] < 1.3 * pixel:
                body["resolution"] = resolution


@inlined
def clipped_box(
    centre: np.ndarray, half: np.ndarray, start: tuple[int, ...], stop: tuple[int, ...]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the start and the shape of the voxels within `half` of `centre` in a region."""
    z = max(int(np.ceil(centre[0] - half[0])), start[0])
    y = max(int(np.ceil(centre[1] - half[1])), start[1])
    x = max(int(np.ceil(centre[2] - half[2])), start[2])
    return (z, y, x), (
        min(int(np.floor(centre[0] + half[0])) + 1, stop[0]) - z,
        min(int(np.floor(centre[1] + half[1])) + 1, stop[1]) - y,
        min(int(np.floor(centre[2] + half[2])) + 1, stop[2]) - x,
    )

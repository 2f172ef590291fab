"""Bodies: the nuclei and other glowing things of one frame, placed on one view's voxels."""

import numpy as np
from scipy.spatial.transform import Rotation

from embryosim.renderers.scene.packing import ROUNDING, Walls, swelling, tissue_strain
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import SpecimenSettings
from embryosim.renderers.videos.cubes import EXTENT
from embryosim.renderers.videos.cycle import Rows, play
from embryosim.renderers.videos.library import NucleusLibrary

_MOST_WALLS = 16
BODY = np.dtype(
    [
        ("centre", "f8", 3),  # in voxels
        ("half", "f4", 3),  # the bounding box, in voxels from the centre
        ("sigma", "f4", 3),  # its own Gaussian blur, in voxels
        ("to_own", "f4", (3, 3)),  # from an offset in voxels to own axes, in semi-axes
        ("bend", "f4", 3),
        ("outline", "f4"),  # the furthest that it lies from the centre, in semi-axes
        ("reach", "f4"),  # the same for the centres of the voxels that the body touches
        ("samples", "i4", 3),  # taken in each voxel
        ("resolution", "i4"),  # of the atlas
        ("contrast", "f4"),  # of the video's texture
        ("softness", "f4"),  # the width over which the light ends at the outline, in semi-axes
        ("rim", "f4"),  # how far the light moves from the middle to the outline
        ("cubes", "i4", 3),  # of the atlas: its video, and two overlays that blend in after it
        ("level_weights", "f4", 3),  # of those cubes in the outline
        ("texture_weights", "f4", 3),
        ("radius", "f4"),  # in µm
        ("photons", "f4"),
        ("label", "u4"),
        ("anchor", "i8", 3),  # the voxel reserved for the label
        ("depth", "f4"),  # the µm of tissue towards the objective
        ("transmission", "f4"),
        ("shadow", "f4"),  # the depth of the stripes that fall on it
        ("wall_count", "i4"),
        ("walls", "f4", (_MOST_WALLS, 4)),  # each has the level wall · (offset in voxels, 1)
    ],
    align=True,
)
_MOST_SAMPLES = 12


def place(
    rows: Rows,
    view: View,
    library: NucleusLibrary,
    *,
    photons: float = 1.0,
    among: tuple[Walls, SpecimenSettings] | None = None,
) -> np.ndarray:
    """Return the bodies of `rows`, as yet without labels, blur or loss of light.

    Nuclei that are `among` the walls of their cells take the shapes that those settings ask for.
    """
    bodies, atlas = np.zeros(len(rows["radius"]), BODY), library.atlas
    bodies["centre"] = view.to_voxels(rows["position"])
    bodies["cubes"][:, 0], bodies["radius"] = rows["video"] % len(library), rows["radius"]
    bodies["level_weights"][:, 0] = bodies["texture_weights"][:, 0] = 1
    bodies["photons"] = photons * rows["brightness"]
    bodies["transmission"] = bodies["contrast"] = 1
    if "axes" in rows:
        axes, bodies["softness"] = np.array(rows["axes"], float), rows.get("softness", 0)
    else:
        semi_axes, resting = play(bodies, library, rows, planar=view.planar)
        axes = _own_axes(rows["rotation"], upright=view.planar or library.upright)
        axes *= (semi_axes * rows["radius"][:, None])[:, None]
        if among and among[1].tissue_aspect != 1:
            aspects = among[1].tissue_aspect ** resting
            axes = tissue_strain(among[0].offsets, aspects, planar=view.planar) @ axes
    outlines = (atlas.reaches[bodies["cubes"]] * (bodies["level_weights"] > 0)).max(axis=1)
    bodies["outline"] = outlines + 0.9 * np.abs(bodies["bend"]).max(axis=1)
    if among and among[1].flatten_contacts:
        walls, gap = among[0], among[1].contact_gap * bodies["radius"][:, None] / 2
        walls = walls._replace(distances=np.maximum(walls.distances - gap, walls.distances / 2))
        factors, exposed = swelling(axes, walls, planar=view.planar)
        axes *= factors[:, None, None]
        walls.distances[~exposed] = np.inf
        _keep_near_walls(bodies, axes, walls, np.linalg.inv(view.affine[:3, :3]))
    _pose(bodies, view.affine[:3, :3] @ axes, view, 2 * EXTENT / atlas.grids[:, 1])
    return bodies


def _own_axes(rotations: np.ndarray, *, upright: bool) -> np.ndarray:
    """Return (n, 3, 3) own axes as columns. An `upright` nucleus has axis 1 along z."""
    axes = Rotation.from_rotvec(np.array(rotations, float)).as_matrix()
    if upright:
        heading = np.arctan2(axes[:, 1, 0], axes[:, 2, 0])
        axes[:], axes[:, 0, 1] = 0, 1
        axes[:, 1, 0], axes[:, 2, 0] = np.sin(heading), np.cos(heading)
        axes[:, 1, 2], axes[:, 2, 2] = np.cos(heading), -np.sin(heading)
    return axes


def _pose(bodies: np.ndarray, axes: np.ndarray, view: View, texels: np.ndarray) -> None:
    """Set the boxes and the sampling of bodies whose semi-axes, in voxels, are the `axes`."""
    voxel_size, radii = np.array(view.voxel_size), bodies["radius"][:, None]
    bodies["to_own"] = to_own = np.linalg.inv(axes)
    lit = bodies["outline"] + bodies["softness"] / 2
    bodies["half"] = lit[:, None] * np.linalg.norm(axes, axis=2) + 0.5
    voxel = np.linalg.norm(to_own[..., int(view.planar) :], axis=(1, 2))
    bodies["reach"] = lit + voxel / 2
    # Samples resolve the outline, and along z as much of the texture as pixels do.
    pixel = voxel_size[1:].min() / radii
    spacing = (1.6 * pixel).clip(0.15, 0.5) * radii
    bodies["samples"] = np.minimum(np.ceil(voxel_size / spacing), _MOST_SAMPLES)
    bodies["resolution"] = (texels[1:] < 1.3 * pixel).sum(axis=1)
    if view.planar:
        bodies["half"][:, 0], bodies["samples"][:, 0] = 0, 1


def _keep_near_walls(
    bodies: np.ndarray, axes: np.ndarray, walls: Walls, from_voxels: np.ndarray
) -> None:
    """Give each body the walls that it touches. Their level grows by 1 over a radius."""
    radii, along = bodies["radius"][:, None], walls.normals @ axes
    spans = bodies["outline"][:, None] * np.sqrt(np.einsum("nki,nki->nk", along, along))
    is_near = walls.distances < spans + radii * ROUNDING / 2
    is_near &= is_near.cumsum(axis=1) <= _MOST_WALLS
    bodies["wall_count"], (n, w) = is_near.sum(axis=1), is_near.nonzero()
    slopes = np.einsum("ni,ij->nj", walls.normals[n, w], from_voxels)
    planes = np.column_stack([slopes, -walls.distances[n, w]]) / radii[n] + (0, 0, 0, 1)
    bodies["walls"][n, is_near.cumsum(axis=1)[n, w] - 1] = planes

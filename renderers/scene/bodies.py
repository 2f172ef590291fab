"""Bodies: the nuclei and other glowing things of one frame, placed on one view's voxels."""

import numpy as np
from scipy.spatial.transform import Rotation

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.scene.packing import ROUNDING, Walls, swelling, tissue_strain
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import SpecimenSettings
from embryosim.renderers.videos.cubes import EXTENT
from embryosim.renderers.videos.cycle import Rows, looks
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
        ("video", "i4"),
        ("resolution", "i4"),  # of the atlas
        ("contrast", "f4"),  # of the video's texture
        ("softness", "f4"),  # the width over which the light ends at the outline, in semi-axes
        ("rim", "f4"),  # how far the light moves from the middle to the outline
        ("overlays", "i4", 2),  # cubes of the atlas that blend in, one after the other
        ("overlay_levels", "f4", 2),  # their weights in the outline
        ("overlay_textures", "f4", 2),  # and in the texture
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
    bodies["video"], bodies["radius"] = rows["video"] % len(library), rows["radius"]
    bodies["photons"] = photons * rows["brightness"]
    bodies["transmission"] = bodies["contrast"] = 1
    if "axes" in rows:
        axes, bodies["softness"] = np.array(rows["axes"], float), rows.get("softness", 0)
    else:
        look = looks(library, rows, planar=view.planar)
        for name, values in look.fields.items():
            bodies[name] = values
        bodies["photons"] *= look.concentration
        axes = _own_axes(rows["rotation"], upright=view.planar or library.upright)
        axes *= (look.semi_axes * rows["radius"][:, None])[:, None]
        if among and among[1].tissue_aspect != 1:
            aspects = among[1].tissue_aspect ** look.resting
            axes = tissue_strain(among[0].offsets, aspects, planar=view.planar) @ axes
    blended = atlas.reaches[bodies["overlays"]] * (bodies["overlay_levels"] > 0)
    outlines = np.maximum(atlas.reaches[bodies["video"]], blended.max(axis=1))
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


@kernel
def _keep_near_walls(
    bodies: np.ndarray, axes: np.ndarray, walls: Walls, from_voxels: np.ndarray
) -> None:
    """Give each body the walls that it touches. Their level grows by 1 over a radius."""
    for n in range(len(bodies)):
        body = bodies[n]
        for w in range(walls.distances.shape[1]):
            z, y, x = walls.normals[n, w, 0], walls.normals[n, w, 1], walls.normals[n, w, 2]
            span, distance = 0.0, walls.distances[n, w] / body["radius"]
            for j in range(3):
                span += (z * axes[n, 0, j] + y * axes[n, 1, j] + x * axes[n, 2, j]) ** 2
            near = distance < body["outline"] * np.sqrt(span) / body["radius"] + ROUNDING / 2
            if near and body["wall_count"] < _MOST_WALLS:
                wall = body["walls"][body["wall_count"]]
                for j in range(3):
                    along = z * from_voxels[0, j] + y * from_voxels[1, j] + x * from_voxels[2, j]
                    wall[j] = along / body["radius"]
                wall[3] = 1 - distance
                body["wall_count"] += 1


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

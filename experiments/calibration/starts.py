"""Where the fit starts: nuclei from masks or from centres, and those that the truth leaves out."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from embryosim.agents.support.centroids import centres_and_spreads, label_sums
from embryosim.agents.support.filters import gaussian, peaks
from embryosim.agents.support.partners import partners
from embryosim.experiments.calibration.lineage import spacing_of
from embryosim.experiments.calibration.samples import Sample
from embryosim.experiments.calibration.scene import NUCLEUS, Painting, Scene
from embryosim.renderers.appearance.looks import sizes

_STRAY = 0.4
"""The least that an unlisted nucleus stands out of the background, over a typical one."""
_RIM_SIGMA = np.array([0, 2.0, 2.0])
"""In pixels: how far the light on either side of an outline is averaged."""


def first_nuclei(sample: Sample, voxel_size: np.ndarray) -> np.ndarray:
    """Return a nucleus for each of the sample's centres, and for each mask that holds none.

    Its counts are its contrast, which is negative if it is darker than its surroundings.
    """
    nuclei, places = np.zeros(len(sample.centres), NUCLEUS), sample.centres * voxel_size
    nuclei["centre"], nuclei["row"] = sample.centres, np.arange(len(nuclei))
    nuclei["shape"] = np.log(_typical_radius(sample, voxel_size)) * np.eye(3)
    if sample.labels is not None:
        masks = from_masks(sample.labels, voxel_size)
        reach = np.exp(np.median(sizes(masks["shape"]))) if len(masks) else 1.0
        masks["row"] = owners = partners(masks["centre"] * voxel_size, places, reach)
        nuclei = np.concatenate([masks, np.delete(nuclei, owners[owners >= 0])])
    nuclei["given"] = nuclei["centre"]
    radius = np.exp(np.median(nuclei["shape"][:, 2, 2]))
    counts = rings(sample.image, nuclei["centre"], np.outer([0.3, 0.7, 1.4], radius / voxel_size))
    nuclei["counts"] = counts.mean(axis=2) @ [0.5, 0.5, -1]
    return nuclei


def from_masks(labels: np.ndarray, voxel_size: np.ndarray) -> np.ndarray:
    """Return the ellipsoids that have each mask's volume, and its proportions."""
    sums = label_sums(labels)
    centres, spread = centres_and_spreads(sums.moments)
    spread *= np.outer(voxel_size, voxel_size)
    radii = np.cbrt(sums.voxels * voxel_size.prod() * 3 / (4 * np.pi))
    if len(labels) == 1:
        spread[:, 0, 0] = np.sqrt(np.linalg.det(spread[:, 1:, 1:]))
        radii = np.sqrt(sums.voxels * voxel_size[1:].prod() / np.pi)
    variances, axes = np.linalg.eigh(spread)
    logs = np.log(variances) / 2
    logs += (np.log(radii) - logs.mean(axis=1))[:, None]
    nuclei = np.zeros(len(centres), NUCLEUS)
    nuclei["centre"], nuclei["label"] = centres, sums.labels[:, 0]
    nuclei["shape"] = axes * logs[:, None] @ axes.mT
    return nuclei


def trimmed(sample: Sample) -> np.ndarray:
    """Return 2D labels without the pixels of their rims that lie beyond the half maximum."""
    labels, image = np.asarray(sample.labels), sample.image.astype(np.float32)
    core = ndimage.binary_erosion(labels[0] > 0)[None]
    clear = ~ndimage.binary_dilation(labels[0] > 0, iterations=2)[None]
    parts = ndimage.binary_erosion(core[0])[None], clear
    inner, outer = (
        gaussian(image * part, _RIM_SIGMA) / (gaussian(part.astype("f4"), _RIM_SIGMA) + 1e-6)
        for part in parts
    )
    beyond = ~core & (gaussian(image, _RIM_SIGMA / 3) < (inner + outer) / 2)
    return labels * ~beyond


def rings(image: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return the (n, radii, 32) counts on circles about each centre, within its slice. `radii` has
    a row of z, y, x voxels for each circle."""
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    circles = radii.T[..., None] * np.array([0 * angles, np.sin(angles), np.cos(angles)])[:, None]
    places = centres.T[:, :, None, None] + circles[:, None]
    return ndimage.map_coordinates(image, places, float, order=0, mode="nearest")


def _typical_radius(sample: Sample, voxel_size: np.ndarray) -> float:
    """Return the distance in µm at which the light about a centre has fallen half way."""
    widest = min(sample.image.shape[1:] * voxel_size[1:]) / 4
    spacing = spacing_of(sample.centres * voxel_size)
    radii = np.linspace(0, max(min(0.7 * spacing, widest), 3 * voxel_size[2]), 41)[1:]
    some = sample.centres[:: len(sample.centres) // 200 + 1]
    profile = rings(sample.image, some, np.outer(radii, 1 / voxel_size)).mean(axis=(0, 2))
    profile = ndimage.uniform_filter1d(profile, 3)
    peak = profile[:30].argmax()
    below = profile[peak:] <= (profile[peak] + profile[peak:].min()) / 2
    return max(radii[peak + below.argmax()], voxel_size[2])


def strays(scene: Scene, painting: Painting) -> np.ndarray:
    """Return what looks like a nucleus and is not listed, such as a polar body or a cut nucleus.

    It is fitted like the others, which keeps it out of the background and of their shapes.
    """
    radius = scene.radius
    smooth = gaussian(painting.misses, radius / 2 / scene.voxel_size)
    floor = max(_STRAY * scene.counts / 2, 6 * np.median(np.abs(smooth.ravel()[::17])))
    found = peaks(smooth, floor)
    found = found[np.argsort(-smooth.flat[found])[: len(scene.nuclei) + 5]]
    centres = np.column_stack(np.unravel_index(found, smooth.shape))
    listed = KDTree(scene.nuclei["centre"] * scene.voxel_size)
    distances, nearest = listed.query(centres * scene.voxel_size)
    clear = (distances > 1.3 * scene.radii[nearest]) & (painting.light.flat[found] < floor)
    nuclei = np.zeros(clear.sum(), NUCLEUS)
    nuclei["centre"] = nuclei["given"] = centres[clear]
    nuclei["shape"], nuclei["row"] = np.log(0.8 * radius) * np.eye(3), -1
    nuclei["counts"] = 2 * smooth.flat[found[clear]]
    return nuclei

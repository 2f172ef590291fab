"""Register four views by their beads, fuse them, segment and track, and score every step.

python docs/examples/multiview.py -o multiview [TRACKS] [--frames A:B]

It needs `pip install laptrack`.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import fft, ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from skimage.feature import peak_local_max
from skimage.measure import regionprops_table
from tracker_frame_rate import link

from embryosim.experiments import Config, compare, evaluate_fusion, evaluate_registration, generate
from embryosim.segmentation import segment

BEADS = 60


def find_beads(image):
    """Return the voxels of the sharpest spots, each at its centre of mass."""
    spots = (image - ndimage.gaussian_filter(image.astype(np.float32), 1.5)).clip(0)
    peaks = peak_local_max(spots, min_distance=2, num_peaks=BEADS)
    boxes = (tuple(slice(at - 1, at + 2) for at in peak) for peak in peaks)
    return peaks - 1 + [ndimage.center_of_mass(spots[box]) for box in boxes]


def register(beads, matrices):
    """Improve the `matrices` from each view's voxels to cubic ones, by iterative closest points.

    Tissue hides about half of the beads in each view, so only ever closer ones count as partners.
    """

    def placed(view):
        return beads[view] @ matrices[view, :3, :3].T + matrices[view, :3, 3]

    matrices, fixed = matrices.copy(), KDTree(placed(0))
    for view, reach in product(range(1, len(beads)), np.geomspace(12, 1.5, 20)):
        distances, partners = fixed.query(placed(view))
        near = distances <= max(reach, np.sort(distances)[5])
        ours, theirs = placed(view)[near], fixed.data[partners[near]]
        turn, _ = Rotation.align_vectors(theirs - theirs.mean(axis=0), ours - ours.mean(axis=0))
        matrices[view, :3] = turn.as_matrix() @ matrices[view, :3]
        matrices[view, :3, 3] += theirs.mean(axis=0) - turn.apply(ours.mean(axis=0))
    return matrices


def resampled(image, matrix, shape):
    """Lay an image on the grid of `shape` that `matrix` maps its voxels to."""
    inverse = np.linalg.inv(matrix)
    return ndimage.affine_transform(image, inverse, 0, shape, np.float32, order=1, mode="nearest")


def transfer_function(psf, matrix, shape):
    """Return the spectrum of a view's PSF on the fused grid."""
    centred = matrix.copy()
    centred[:3, 3] = np.array(shape) // 2 - matrix[:3, :3] @ (np.array(psf.shape) // 2 + 1)
    psf = resampled(np.pad(psf, 1), centred, shape)
    return fft.rfftn(fft.ifftshift(psf / psf.sum()))


def deconvolve(views, transfers, rounds=10):
    """Richardson–Lucy deconvolution, in which each round averages the views' corrections."""
    estimate, shape = np.mean(views, axis=0), views[0].shape
    for _ in range(rounds):
        spectrum, corrections = fft.rfftn(estimate), 0
        for view, transfer in zip(views, transfers, strict=True):
            ratio = view / fft.irfftn(spectrum * transfer, shape).clip(1e-3)
            corrections += fft.rfftn(ratio) * transfer.conj()
        estimate *= fft.irfftn(corrections, shape).clip(0) / len(views)
    return estimate


def fuse(data, matrices):
    """Return the frames of one view, of the views' average and of their deconvolution."""
    shape, offset = data.fused_shape, data.config.camera.offset
    transfers = [transfer_function(data.psf(view), m, shape) for view, m in enumerate(matrices)]
    fusions = {"one view": [], "average": [], "deconvolved": []}
    for t in range(len(data.frames)):
        images = (np.asarray(data.images(view)[t]) for view in range(len(matrices)))
        views = [
            (resampled(image, matrix, shape) - offset).clip(1)
            for image, matrix in zip(images, matrices, strict=True)
        ]
        fusions["one view"].append(views[0])
        fusions["average"].append(np.mean(views, axis=0))
        fusions["deconvolved"].append(deconvolve(views, transfers))
    return fusions


def track(labels, side):
    """Link the centres of the labels, in µm from the first voxel."""
    names = {f"centroid-{i}": axis for i, axis in enumerate("zyx")}
    names["equivalent_diameter_area"] = "radius"
    properties = ("centroid", "equivalent_diameter_area")
    tables = (
        pd.DataFrame(regionprops_table(f, properties=properties, spacing=side)) for f in labels
    )
    nuclei = pd.concat(table.assign(t=t) for t, table in enumerate(tables)).rename(columns=names)
    return link(nuclei.assign(radius=nuclei["radius"] / 2))


def show(scores, page):
    print(f"\n{scores}\nSee {scores.save(page, overwrite=True)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tracks", nargs="?", default="zebrafish", help="real tracks, in any format")
    parser.add_argument("-o", "--output", required=True, type=Path, help="for the data and pages")
    parser.add_argument("--frames", default="20:23")
    parser.add_argument("--voxel-size", nargs=3, type=float, help="z y x in µm")
    parser.add_argument("--seed", default=0, type=int)
    options = vars(parser.parse_args())
    folder = options.pop("output")

    config = Config(preset="hard", views=(0, 90, 180, 270), beads=BEADS, fused_truth=True)
    config = config.updated(options, angle_error=2, shift_error=3, time_lag=0.05)
    data = generate(config, folder / "data")

    nominal = data.fused_affine @ np.linalg.inv(data.nominal_affines)
    beads = [find_beads(np.asarray(data.images(view)[0])) for view in range(len(nominal))]
    matrices = register(beads, nominal)
    registrations = {"nominal": nominal, "by beads": matrices}
    show(evaluate_registration(data, registrations), folder / "registration.html")

    fusions = fuse(data, matrices)
    show(evaluate_fusion(data, fusions), folder / "fusion.html")

    side = min(data.voxel_size)
    labels = {
        name: [segment(frame, spacing=[side] * 3) for frame in frames]
        for name, frames in fusions.items()
    }
    tracks = {name: track(frames, side) for name, frames in labels.items()}
    show(compare(data, labels, tracks=tracks, coordinates="image"), folder / "tracking.html")

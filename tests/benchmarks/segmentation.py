"""`cover`'s time and memory beside scikit-image's watershed, and the rate of training data."""

import tracemalloc

import numpy as np
from harness import best_time, print_table
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import gaussian, threshold_otsu
from skimage.segmentation import watershed

from embryosim.experiments import Config, TrainingSet
from embryosim.experiments.training.batches import BATCH, PATCH
from embryosim.experiments.training.patches import Patch
from embryosim.segmentation import score, segment

CASES = {
    "2D": ((1024, 1344), (1.0, 1.0), 600, 11.0, (1024 * 2, 1344 * 5)),
    "3D": ((64, 384, 384), (2.0, 1.0, 1.0), 3000, 5.5, (128, 384, 384 * 5)),
}


def scene(shape, spacing, count, radius):
    """Return an image of textured ellipsoids, some of which touch, and its labels."""
    rng = np.random.default_rng(0)
    ndim, spacing = len(shape), np.array(spacing)
    labels, brightness = np.zeros(shape, np.int32), [0.0]
    while len(brightness) <= count:
        center = rng.random(ndim) * shape
        low = np.maximum(center - 1.7 * radius / spacing, 0).astype(int)
        box = tuple(map(slice, low, np.minimum(center + 1.7 * radius / spacing, shape).astype(int)))
        offsets = (np.moveaxis(np.mgrid[box], 0, -1) - center) * spacing
        turn = np.linalg.qr(rng.normal(size=(ndim, ndim)))[0]
        body = ((offsets @ turn / (radius * rng.uniform(0.75, 1.3, ndim))) ** 2).sum(-1) < 1
        if not labels[box][body].any():
            labels[box][body] = len(brightness)
            brightness.append(rng.uniform(100, 250))
    texture = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), 1.5 / spacing)
    light = np.array(brightness, np.float32)[labels] * (1 + 0.1 * texture / texture.std())
    return rng.poisson(20 + ndimage.gaussian_filter(light, 1.0)).astype(np.uint16), labels


def peer(image, spacing, radius):
    """Threshold, distance transform and watershed, told the radius."""
    smooth = gaussian(image, 1.0)
    mask = smooth > threshold_otsu(smooth)
    depth = gaussian(ndimage.distance_transform_edt(mask, spacing), 1.0)
    footprint = np.ones([2 * round(0.5 * radius / side) + 1 for side in spacing])
    tops = peak_local_max(depth, footprint=footprint, exclude_border=False, threshold_abs=0.5)
    markers = np.zeros(image.shape, np.int32)
    markers[tuple(tops.T)] = np.arange(1, len(tops) + 1)
    return watershed(-depth, markers, mask=mask)


def peak_megabytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def measure(name, shape, spacing, count, radius, large):
    image, truth = scene(shape, spacing, count, radius)
    tenfold = np.tile(image, np.floor_divide(large, shape))

    def ours(image=image):
        return segment(image, spacing=spacing)

    def theirs():
        return peer(image, spacing, radius)

    f1 = [score(truth, job())["f1"] for job in (ours, theirs)]
    seconds, peer_seconds, megabytes = best_time(ours), best_time(theirs), peak_megabytes(ours)
    return {
        "image": f"{name}, {' × '.join(map(str, shape))}, {count} nuclei",
        "cover, s": seconds,
        "watershed, s": peer_seconds,
        "ratio": seconds / peer_seconds,
        "cover's F1": f1[0],
        "watershed's F1": f1[1],
        "cover, MB": megabytes,
        "time of 10 × the image": best_time(lambda: ours(tenfold), 1) / seconds,
        "memory of 10 × the image": peak_megabytes(lambda: ours(tenfold)) / megabytes,
    }


def training_rates(ndim):
    """Patches a second: from a `TrainingSet` in one process, and through our network's training."""
    from embryosim.experiments.training.fitting import fit

    shape, steps = PATCH[ndim], 30
    data = TrainingSet(Config(), shape[-ndim:], ranges={"photons": (20, 500)})
    items = [data[index] for index in range(64)][: BATCH[ndim]]
    batch = [Patch(i["image"].reshape(shape) / 500, i["labels"].reshape(shape)) for i in items]
    reading = best_time(lambda: [data[index] for index in range(64, 264)]) / 200
    training = best_time(lambda: fit(ndim, lambda _: batch, lambda n: n / steps, seed=0, rate=0))
    return {
        "patch": " × ".join(map(str, shape[-ndim:])),
        "TrainingSet, a second": round(1 / reading),
        "training, a second": round(steps * len(batch) / training),
    }


def main():
    print_table("Training data", [training_rates(ndim) for ndim in (2, 3)])
    print_table("Segmentation", [measure(name, *case) for name, case in CASES.items()])


if __name__ == "__main__":
    main()

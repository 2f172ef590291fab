"""The segmenters that judge realism. They share no code with the product."""

from functools import cache
from itertools import product

import numpy as np
from scipy import ndimage
from skimage import filters
from skimage.segmentation import find_boundaries, watershed
from sklearn.ensemble import RandomForestClassifier

SCALES = (0.08, 0.16, 0.32, 0.64)  # in radii
TRAINING_VOXELS = 45_000
THRESHOLDS = {
    "Li": filters.threshold_li,
    "Otsu": filters.threshold_otsu,
    "triangle": filters.threshold_triangle,
    "mean": filters.threshold_mean,
}
POOL = list(product(THRESHOLDS, (0.05, 0.1, 0.2, 0.4), ("none", "shape", "brightness")))
"""Each method's threshold, its blur in radii, and what splits touching nuclei."""


def median_radius(labels, spacing):
    sizes = np.bincount(labels.ravel())[1:] * np.prod(spacing)
    size = np.median(sizes[sizes > 0])
    return np.sqrt(size / np.pi) if labels.ndim == 2 else np.cbrt(size * 3 / 4 / np.pi)


def smooth(image, sigma, spacing):
    return ndimage.gaussian_filter(image.astype(np.float32), sigma / spacing, truncate=3)


def without_specks(labels, radius, spacing, share=0.1):
    ball = np.pi * radius**2 if labels.ndim == 2 else 4 / 3 * np.pi * radius**3
    return labels * (np.bincount(labels.ravel()) * np.prod(spacing) >= share * ball)[labels]


def peaks(values, mask, distance, spacing):
    window = 2 * np.maximum(np.round(distance / spacing), 1).astype(int) + 1
    return ndimage.label((values == ndimage.maximum_filter(values, window)) & mask)[0]


class LearnedSegmenter:
    """A random forest tells background, rim and core apart; a watershed grows the cores."""

    def __init__(self, pairs, spacing, radius, seed):
        self.spacing, self.radius = spacing, radius
        rng, rows, targets = np.random.default_rng(seed), [], []
        for image, labels in pairs:
            rim = find_boundaries(labels, connectivity=labels.ndim, mode="inner")
            rim = ndimage.binary_dilation(rim) if labels.ndim == 2 else rim
            classes = np.where(labels > 0, 2 - rim, 0).ravel()
            count = TRAINING_VOXELS // len(pairs)
            near = np.flatnonzero(ndimage.maximum_filter(labels > 0, 5))
            picks = np.append(rng.choice(near, 2 * count // 3), rng.choice(labels.size, count // 3))
            rows.append(self.features(image)[picks])
            targets.append(classes[picks])
        self.forest = RandomForestClassifier(
            16, max_depth=12, min_samples_leaf=5, random_state=seed
        )
        self.forest.fit(np.concatenate(rows), np.concatenate(targets))

    def features(self, image):
        """Brightness, slope and curvature at four scales, after normalising by percentiles."""
        levels = [smooth(image, scale * self.radius, self.spacing) for scale in SCALES]
        low, high = np.percentile(levels[1], [5, 99.8]).tolist()
        columns = []
        for level in levels:
            level = (level - low) / (high - low)
            slope = np.sqrt(sum(part**2 for part in np.gradient(level, *self.spacing.tolist())))
            columns += [level, slope, ndimage.laplace(level)]
        return np.stack(columns, axis=-1).reshape(image.size, -1)

    def __call__(self, features, shape):
        background, _, core = self.forest.predict_proba(features).T.reshape(3, *shape)
        seeds = without_specks(ndimage.label(core > 0.6)[0], self.radius, self.spacing, 0.02)
        labels = watershed(-core, seeds, mask=background < 0.5)
        return without_specks(labels, self.radius, self.spacing)


def classical_results(image, spacing, radius):
    """Yield the name and labels of twelve classical pipelines, from careful to careless."""
    fine, coarse = (smooth(image, scale * radius, spacing) for scale in (0.1, 0.5))
    some = fine.ravel()[::7]
    otsu = fine > filters.threshold_otsu(some)
    li = fine > filters.threshold_li(some)

    def split(mask, distance=0.5, blur=0.2, depth=None):
        if depth is None:
            depth = ndimage.distance_transform_edt(mask, spacing)
        depth = smooth(depth, blur * radius, spacing)
        return watershed(-depth, peaks(depth, mask, distance * radius, spacing), mask=mask)

    def pieces(mask):
        return ndimage.label(mask)[0]

    li_depth = ndimage.distance_transform_edt(li, spacing)
    results = {
        "Li, watershed": split(li, depth=li_depth),
        "Otsu, watershed": split(otsu),
        "Otsu, spots": watershed(-coarse, peaks(coarse, otsu, 0, spacing), mask=otsu),
        "Otsu": pieces(otsu),
        "Li": pieces(li),
        "Li, eager watershed": split(li, 0, 0, li_depth),
        "Li, split by brightness": watershed(
            -fine, peaks(fine, li, 0.3 * radius, spacing), mask=li
        ),
        "Li, shy watershed": split(li, 2.5, depth=li_depth),
        "heavy blur, Otsu": pieces(coarse > filters.threshold_otsu(coarse.ravel()[::7])),
        "heavy blur, mean": pieces(coarse > coarse.mean()),
        "high threshold": pieces(fine > np.median(fine[otsu])),
        "no blur, Otsu": pieces(image > filters.threshold_otsu(image.ravel()[::7])),
    }
    for name, labels in results.items():
        yield name, without_specks(labels, radius, spacing)


def pool_results(image, spacing, radius, methods=POOL):
    """Yield the name and labels of each of `methods` from the `POOL`."""
    blurred = cache(lambda blur: smooth(image, blur * radius, spacing))
    for threshold, blur, split in methods:
        values = blurred(blur)
        mask = values > THRESHOLDS[threshold](values.ravel()[::7])
        if split == "shape":
            values = smooth(ndimage.distance_transform_edt(mask, spacing), 0.2 * radius, spacing)
        if split == "none":
            labels = ndimage.label(mask)[0]
        else:
            labels = watershed(-values, peaks(values, mask, 0.5 * radius, spacing), mask=mask)
        yield f"{threshold}, blur {blur}, split: {split}", without_specks(labels, radius, spacing)


def evenly_spread(scores, count=8):
    """Return the places of the `scores` nearest to even steps from the best to the worst."""
    chosen = []
    for level in np.linspace(scores.max(), scores.min(), count):
        nearest = np.argsort(np.abs(scores - level), kind="stable")
        chosen.append(next(int(i) for i in nearest if i not in chosen))
    return chosen

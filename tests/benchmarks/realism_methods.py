"""The segmenter that judges realism. It shares no code with the product."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import find_boundaries, watershed
from sklearn.ensemble import RandomForestClassifier

SCALES = (0.08, 0.16, 0.32, 0.64)  # in radii
TRAINING_VOXELS = 45_000


def median_radius(labels, spacing):
    sizes = np.bincount(labels.ravel())[1:] * np.prod(spacing)
    size = np.median(sizes[sizes > 0])
    return np.sqrt(size / np.pi) if labels.ndim == 2 else np.cbrt(size * 3 / 4 / np.pi)


def smooth(image, sigma, spacing):
    return ndimage.gaussian_filter(image.astype(np.float32), sigma / spacing, truncate=3)


def without_specks(labels, radius, spacing, share=0.1):
    ball = np.pi * radius**2 if labels.ndim == 2 else 4 / 3 * np.pi * radius**3
    return labels * (np.bincount(labels.ravel()) * np.prod(spacing) >= share * ball)[labels]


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
        return background < 0.5, without_specks(labels, self.radius, self.spacing)

"""The pass over label images, against scikit-image and plain sums."""

import numpy as np
import pytest
from skimage.measure import regionprops

from embryosim.agents.support.centroids import label_centroids, label_sums


@pytest.mark.parametrize("shape", [(9, 11), (3, 9, 11)])
def test_centroids_are_those_of_scikit_image(shape):
    labels = np.random.default_rng(0).integers(0, 40, shape, np.uint16).repeat(3, axis=-1) * 7
    table, regions = label_centroids(labels), regionprops(labels)
    assert table.label.tolist() == [region.label for region in regions]
    assert table.voxels.tolist() == [region.area for region in regions]
    centres = np.array([region.centroid for region in regions])
    assert table.to_numpy()[:, -len(shape) :] == pytest.approx(centres)
    assert label_centroids(0 * labels).empty


def test_each_pair_of_labels_has_the_sums_over_its_voxels():
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 3, (2, 3, 4, 5), np.uint16).repeat(4, axis=-1)
    sums = label_sums(first, second)
    assert len(sums.labels) == 8
    for (one, other), moments in zip(*sums, strict=True):
        inside = (first == one) & (second == other)
        points = np.pad(np.argwhere(inside), ((0, 0), (0, 1)), constant_values=1)
        assert moments == pytest.approx(points.T @ points)

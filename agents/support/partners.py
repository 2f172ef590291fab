"""Pair two sets of points one to one."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

_RIVALS = 12


def partners(points: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    """Return the row in `others` of each point's partner, or -1 if it has none.

    The squared distances add up to the least, and going without a partner counts as `reach`.
    """
    if not (len(points) and len(others)):
        return np.full(len(points), -1)
    distances, near = KDTree(others).query(points, np.arange(min(_RIVALS, len(others))) + 1)
    costs = 1 + np.column_stack([distances / reach, np.ones(len(points))]) ** 2
    columns = np.column_stack([near, len(others) + np.arange(len(points))])
    rows = np.repeat(np.arange(len(points)), columns.shape[1])
    graph = sparse.csr_matrix((costs.ravel(), (rows, columns.ravel())))
    chosen = min_weight_full_bipartite_matching(graph)[1]
    return np.where(chosen < len(others), chosen, -1)

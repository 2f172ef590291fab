"""Real nuclei that stream into and out of the field of view."""

import numpy as np
from scipy.spatial import ConvexHull

from embryosim.agents.support.sampling import evenly
from embryosim.models.guidance.reference import ReferenceTracks

SAMPLED = 2000  # points, steps and ends from which the edges are found
MARGIN_IN_STEPS, MARGIN_IN_SPACINGS = 2, 0.5
ENRICHED, SIGNIFICANT = 2, 4  # times as many as by chance, and standard deviations more


class Crossings:
    """The tracks that begin or end at an edge of the field.

    An edge is a face of the convex hull of the whole movie, near which far more tracks end than
    elsewhere, and on their way out; or begin, on their way in. A tracker's breaks make no edge.
    """

    def __init__(self, reference: ReferenceTracks, spacing: np.ndarray) -> None:
        frames, last = reference.frames, len(reference.times) - 1
        self.entries, self.exits = (
            _at_edges(reference, np.flatnonzero(events), links, float(np.median(spacing)))
            for events, links in (
                (reference.begins & (frames > 0), reference.links),
                ((reference.successors == 0) & (frames < last), reference.links[:, ::-1]),
            )
        )
        """The rows of the first and of the last points, in the order of time."""
        self.entered = np.bincount(frames[self.entries], minlength=last + 1).cumsum()
        self.left = np.bincount(frames[self.exits] + 1, minlength=last + 1).cumsum()
        self.influx = self.entered - self.left
        """How many have entered by each frame, how many have left, and the difference."""


def _at_edges(
    reference: ReferenceTracks, rows: np.ndarray, links: np.ndarray, spacing: float
) -> np.ndarray:
    """Return the `rows` near a face where they gather. `links` lead from them into their tracks."""
    axes = [axis for axis in range(3) if axis != reference.flat_axis]
    if len(rows) <= SIGNIFICANT or 2 * len(reference.links) < len(reference.points):
        return rows[:0]

    def places(chosen: np.ndarray) -> np.ndarray:
        return reference.points[chosen][..., axes]

    anywhere = places(evenly(len(reference.points), SAMPLED))
    sample = rows[evenly(len(rows), SAMPLED)]
    inwards = links[np.isin(links[:, 0], sample)]
    inwards = places(inwards[reference.successors[inwards].max(axis=1) < 2])
    events, links = places(sample), places(links[evenly(len(links), SAMPLED)])
    faces = ConvexHull(np.concatenate([anywhere, events]), qhull_options="QJ").equations
    normals = faces[:, :-1].T
    steps = np.quantile(abs((links[:, 1] - links[:, 0]) @ normals), 0.75, axis=0)
    levels = -faces[:, -1] - MARGIN_IN_STEPS * steps - MARGIN_IN_SPACINGS * spacing

    found = (events @ normals > levels).sum(axis=0)
    chance = (anywhere @ normals > levels).mean(axis=0) * len(events)
    edges = (found > ENRICHED * chance) & (found > chance + SIGNIFICANT * np.sqrt(chance + 1))
    outwards = ((inwards[:, 0] - inwards[:, 1]) @ normals) * (inwards[:, 0] @ normals > levels)
    edges &= outwards.sum(axis=0) > SIGNIFICANT / 2 * np.linalg.norm(outwards, axis=0)
    crossing = np.zeros(len(rows), bool)
    points = places(rows)
    for normal, level in zip(normals.T[edges], levels[edges], strict=True):
        crossing |= points @ normal > level
    return rows[crossing][np.argsort(reference.frames[rows[crossing]], kind="stable")]

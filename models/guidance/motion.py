"""How fast the real nuclei move, and how much like their neighbours."""

import numpy as np

from embryosim.agents.support.sampling import evenly
from embryosim.models.guidance.reference import ReferenceTracks
from embryosim.models.guidance.spacing import SAMPLED_POINTS
from embryosim.models.rules.neighbours import lengths, nearest, quick_tree

NEIGHBOURHOODS = (2, 3, 4, 6, 8, 10)
SAMPLED_FRAMES = 12


def typical_motion(reference: ReferenceTracks, neighbours: int | None) -> tuple[int, float, float]:
    """Return how many neighbours predict a step best, the median miss, and the median step.

    A number of `neighbours` that is given is kept. The others are in µm per source frame.
    """
    sizes = (neighbours,) if neighbours else NEIGHBOURHOODS
    misses, speeds = [], []
    for index in evenly(len(reference.times) - 1, SAMPLED_FRAMES):
        frame = reference.at(reference.times[index])
        rows = evenly(len(frame.positions), SAMPLED_POINTS)
        steps = frame.velocities[rows]
        speeds.append(lengths(steps))
        if len(frame.positions) > 1:
            others = nearest(quick_tree(frame.positions), frame.positions[rows], sizes[-1] + 1)
            near = frame.velocities[others[:, 1:]]
            misses.append([lengths(steps - near[:, :size].mean(axis=1)) for size in sizes])
    speed = float(np.median(np.concatenate(speeds))) if speeds else 0.0
    if not misses:
        return neighbours or 1, 0.0, speed
    miss = np.concatenate(misses, axis=1)
    best = int(miss.mean(axis=1).argmin())
    return sizes[best], float(np.median(miss[best]) or miss[best].mean()), speed

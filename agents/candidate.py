"""A possible nucleus in an image."""

from typing import Final

from numpy.typing import DTypeLike

from embryosim.agents.columns import Column, RowAgent

CANDIDATE_COLUMNS: Final[dict[str, DTypeLike]] = {
    "center": (float, 3),
    "axes": (float, (3, 3)),
    "radius": float,
    "cost": float,
    "confidence": float,
    "chosen": bool,
}


class Candidate(RowAgent):
    """A circle, ellipse or ellipsoid: the points `center + axes @ u` with `|u| <= 1`.

    Lengths are in µm, along z, y, x, from the centre of the first voxel. A 2D image lies at z = 0.

    Parameters
    ----------
    model : SetCoverModel
        The model, which makes its candidates itself.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.segmentation import SetCoverModel
    >>> y, x = np.indices((32, 32))
    >>> model = SetCoverModel(100.0 * (np.hypot(y - 16, x - 16) < 6), random_seed=0)
    >>> model.step()
    >>> all(candidate.radius > 0 for candidate in model.agents)
    True
    """

    center = Column()
    axes = Column()
    radius = Column()
    """That of a disc or ball of the same size."""
    cost = Column()
    """The data term: what choosing it adds to the energy. Good candidates are below 0."""
    confidence = Column()
    """From 0 to 1."""
    chosen = Column()
    """Whether it belongs to the last optimum."""

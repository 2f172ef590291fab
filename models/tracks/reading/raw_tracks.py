"""What the reader of each format hands over."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from embryosim.models.tracks.reading.cells import identifiers, numbers


@dataclass
class RawTracks:
    """Points as a file gives them, before times become frames and ids become links."""

    format: str
    points: pd.DataFrame
    """Columns named by role. The index, and its name, say where in the file a row stands."""
    edges: pd.DataFrame | None = None
    """The `ids` at both ends of each link, as `source` and `target`."""
    ids: pd.Series | None = None
    """What the edges call each point."""
    graph: pd.DataFrame | None = None
    """The `track_id`s of each `child` and its `parent`."""
    lengths: tuple[float | None, ...] = (None, None, None)
    """µm for each unit of z, y and x, where stated."""
    stretch: tuple[float, ...] = (1.0, 1.0, 1.0)
    """The proportions of a voxel whose size is not stated."""
    radius_unit: float | None = None
    """µm for each unit of the radius, where stated. Otherwise it has the unit of x."""
    time_unit: float | None = None
    """Minutes for each unit of `t`."""
    frame_interval: float | None = None
    """Minutes for each frame."""
    notes: list[str] = field(default_factory=list)

    def leave_out(self, rows: np.ndarray, what: str) -> None:
        """Drop the points where `rows` is true, and their edges."""
        if not rows.any():
            return
        if rows.all():
            raise ValueError(f"all of its points are {what}")
        if self.edges is not None and self.ids is not None:
            gone, *ends = identifiers(self.ids[rows], self.edges["source"], self.edges["target"])
            self.edges, self.ids = self.edges[~np.isin(ends, gone).any(axis=0)], self.ids[~rows]
        self.points = self.points[~rows]
        self.notes.append(f"{rows.sum():,} points were left out, as they are {what}.")

    def drop_placeholder_radius(self, *, fewest: int = 2) -> None:
        """Forget a radius that all of `fewest` points or more have, as it was not measured."""
        radii = numbers(self.points["radius"], required=False)
        if len(radii) >= fewest and np.allclose(radii, radii[0]):
            del self.points["radius"]
            self.notes.append(f"Every radius is {radii[0]:g}, a placeholder, so none is used.")

"""The two sides of an evaluation: the truth and a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from embryosim.agents.support.images.frames import ImageFrame
from embryosim.experiments.evaluation.settings import Coordinates
from embryosim.experiments.evaluation.simulations import SimulatedView


class Outlines(NamedTuple):
    """A file of the Challenge's SEG folder."""

    frame: ImageFrame
    z: int | None
    """The one slice that it holds, or None for the whole frame."""


@dataclass(kw_only=True, eq=False)
class Side:
    """Label images, point tracks, or a simulation, which has both."""

    name: str
    labels: Sequence[ImageFrame] = ()
    """Frames that are read as instance labels."""
    outlines: Sequence[Outlines] = ()
    """Where these are given, `labels` may be mere markers."""
    track_list: pd.DataFrame | None = None
    """The `parent` of each label, if labels follow nuclei over time."""
    points: Any = None
    """What `read_tracks` reads."""
    coordinates: Coordinates | None = None
    """Of `points`, if it is certain."""
    images: Sequence[ImageFrame] = ()
    voxel_size: tuple[float, ...] | None = None
    view: SimulatedView | None = None
    notes: Sequence[str] = ()

    @property
    def table(self) -> pd.DataFrame | None:
        """A simulation's rows of the nuclei in view."""
        return self.view.table if self.view else None

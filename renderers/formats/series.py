"""What the writers of one view's time series share."""

from dataclasses import dataclass
from pathlib import Path

from embryosim.agents.support.region import Region
from embryosim.renderers.exposure import Rendering
from embryosim.renderers.scene.views import View


@dataclass(frozen=True)
class Series:
    """One channel of one view, in frames that count from 0."""

    folder: Path
    name: str
    """Such as "01" or "01_MEM"."""
    staging: Path
    """Where all that is unfinished stays."""
    view: View
    frame_count: int
    block: tuple[int, ...]
    """The shape in which it is written: whole rows, and otherwise multiples of 32."""
    label_type: type
    label_count: int

    @property
    def axes(self) -> str:
        """A single slice is stored as a 2D image."""
        return "zyx" if self.view.shape[0] > 1 else "yx"


class SeriesWriter:
    """Blocks may be written from any thread or process, in any order, and more than once."""

    def __init__(self, series: Series) -> None:
        self.series = series

    def open(self) -> None:
        """Get ready, keeping the frames that an earlier run finished."""

    def has(self, index: int) -> bool:
        """Tell whether a frame is finished."""
        raise NotImplementedError

    def begin(self, index: int) -> None:
        """Make room for a frame's blocks."""

    def write(self, index: int, region: Region, rendering: Rendering) -> None:
        """Store one block."""

    def finish(self, index: int) -> None:
        """Mark a frame as finished once all of its blocks are written."""

    def close(self) -> None:
        """Put in place what had to wait for all frames."""

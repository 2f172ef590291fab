"""What a sweep's file holds."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from embryosim.agents.support.validation import Settings
from embryosim.experiments.evaluation.settings import Coordinates

MAX_RUNS = 100_000


class SweepSettings(Settings):
    """A grid of settings, and the method that is scored at each of its points."""

    grid: dict[str, Any] = Field(default={})
    """A list of values for each setting that varies. Every combination is run."""
    settings: dict[str, Any] = Field(default={})
    """Those that stay the same."""
    config: Path | None = None
    """A config file that `settings` and `grid` are laid over."""
    replicates: Annotated[int, Field(ge=1, le=MAX_RUNS)] = 1
    """Runs at each point, with the seeds `seed`, `seed` + 1 and so on."""
    score: Literal["method", "embryo"] = "method"
    """"method" scores a segmentation or a tracking; "embryo", the embryo against the real one."""

    images: Path | None = None
    """Your own images, in place of a simulation."""
    labels: Path | None = None
    """Their true labels."""
    channel: NonNegativeInt | None = None
    """Of `images`, counted from 0."""
    axes: str | None = None
    """Of `images` and `labels`, such as "TYX", where the files do not state them."""

    segmenter: str | Callable[..., Any] | None = None
    """"FILE.py:NAME" or "MODULE:NAME" of a function from an image to labels, or "truth" for the
    true nuclei. Unset: embryosim's own segmentation."""
    tracker: str | Callable[..., Any] | None = None
    """A function from a table of detections to a table of tracks."""
    command: Annotated[list[str], Field(min_length=1)] | None = None
    """A program and its arguments, which reads {images} and writes into the folder {result}."""
    coordinates: Coordinates | None = None
    """Of the point tracks that `command` writes."""
    timeout: PositiveFloat | None = None
    """Seconds after which a run is stopped and counts as failed."""

    @model_validator(mode="before")
    @classmethod
    def _no_shell(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(values.get("command"), str):
            raise ValueError('`command` is a list, as no shell reads it: ["program", "{images}"]')
        return values

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.images is None) != (self.labels is None):
            raise ValueError("`images` and `labels` go together")
        if self.command and (self.segmenter or self.tracker):
            raise ValueError("give either a `command`, or a `segmenter` and a `tracker`")
        if self.score == "embryo" and (
            self.images or self.command or self.segmenter or self.tracker
        ):
            raise ValueError('score = "embryo" takes neither images nor a method')
        if self.segmenter == "truth" and not self.tracker:
            raise ValueError('segmenter = "truth" needs a `tracker`')
        return self

"""The settings of an evaluation."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat

from embryosim.agents.support.validation import Settings
from embryosim.models.tracks.reading.settings import ReadingSettings

Coordinates = Literal["voxels", "image", "table"]


class EvaluationSettings(Settings):
    """What the truth and the result cannot say for themselves."""

    view: NonNegativeInt | None = None
    """Of a generated dataset, counted from 0. Derived: the one that a path names, or the first."""
    coordinates: Coordinates | None = None
    """Of point tracks: "voxels" of the images, "image" for µm from the first voxel's centre, or
    "table" for the positions and `t` of the truth's table."""
    voxel_size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """z, y, x in µm. Derived: what the images state, or else 1."""
    max_distance: PositiveFloat | None = None
    """How far, in µm, a point may lie from its nucleus. Derived: the nucleus's radius, or half the
    spacing of the nuclei where that is unknown."""
    label_column: str | None = None
    """The column of a tracker's table that holds each row's label. Unset: go by position."""
    linked: bool = False
    """Whether label images without a list of tracks keep a nucleus's label over time."""
    reading: ReadingSettings = ReadingSettings()
    """How the result's tracks are read."""

"""The settings of an evaluation."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat

from embryosim.agents.support.images.axes import checked_axes
from embryosim.agents.support.validation import Settings
from embryosim.models.tracks.reading.settings import ReadingSettings

Coordinates = Literal["voxels", "image", "table"]
Sizes = Annotated[tuple[PositiveFloat, ...], Field(min_length=2, max_length=3)]


class ImageSettings(Settings):
    """What images and label images cannot say for themselves."""

    view: NonNegativeInt | None = None
    """The view of a generated dataset, counted from 0. By default, the paths and the result's shape
    choose a view or the fused truth."""
    voxel_size: Sizes | None = None
    """z, y, x in µm, or y, x for 2D images. By default, what the images state, or else 1."""
    axes: Annotated[str, AfterValidator(checked_axes)] | None = None
    """The axes of the image files in their stored order, such as "TYX" for a 2D movie in one plain
    TIFF. By default, what the files state."""
    channel: NonNegativeInt | None = None
    """The channel of a fusion, or of the images that the page shows, counted from 0."""


class EvaluationSettings(ImageSettings):
    """What the truth and the result cannot say for themselves."""

    coordinates: Coordinates | None = None
    """What point tracks are given in: "voxels" of the images, "image" for µm from the first voxel's
    centre, or "table" for the positions and `t` of the truth's table."""
    margin: float = 0.0
    """A nucleus whose centre lies less than this many µm inside the field counts neither as missed
    nor as false. A negative margin counts nuclei whose centre lies up to so far outside. The Cell
    Tracking Challenge's scores count every nucleus."""
    max_distance: PositiveFloat | None = None
    """How far, in µm, a point may lie from its nucleus. By default, the nucleus's radius, or half
    the spacing of the nuclei where that is unknown."""
    label_column: str | None = None
    """The column of a tracker's table that holds each row's label. By default, rows go to labels by
    their position."""
    linked: bool = False
    """Whether label images without a list of tracks keep a nucleus's label over time."""
    reading: ReadingSettings = ReadingSettings()
    """How the result's tracks are read, or the truth's if the result has none. The keys are those
    of `read_tracks`."""

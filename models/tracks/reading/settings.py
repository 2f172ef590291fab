"""What to tell the readers where a file of tracks cannot speak for itself."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, field_validator

from embryosim.agents.support.validation import Settings

Role = Literal[
    "frame", "t", "z", "y", "x", "id", "parent_id", "track_id", "parent_track_id", "radius",
    "solution",
]  # fmt: skip


class ReadingSettings(Settings):
    """How tracks are read."""

    scale: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """µm for each unit of the tracks' coordinates, along z, y, x: the voxel size of tracks that are
    in voxels. One number stands for all three. By default, what the file states, or else 1."""
    columns: dict[Role, str | int] = Field(default={})
    """The names of a table's columns, or their numbers from 1, where they are unusual:
    {x = "east", track_id = "cell"}. The keys are frame, t, z, y, x, id, parent_id, track_id,
    parent_track_id, radius and solution; "" ignores a column."""
    time_step: PositiveFloat | None = None
    """The time from one frame to the next, in the unit of the time column, for tracks that have no
    frame numbers. By default, the step between the times in the file."""
    links_file: str | None = None
    """The table of links or of splits, or the napari graph, that belongs to a table of points; ""
    for none. By default, the file beside it that is named to match."""
    visible_only: bool = False
    """Whether to leave out what the filters of a TrackMate file hide, and spots in no track."""
    stray_points: Literal["refuse", "drop", "keep"] = "refuse"
    """What to do with a few points that lie far outside the embryo: refuse to simulate from such
    tracks, leave the points out, or take them for nuclei."""

    @field_validator("scale", mode="before")
    @classmethod
    def _three_numbers(cls, value: Any) -> Any:
        value = value.split(",") if isinstance(value, str) else value
        value = [value] if isinstance(value, int | float) else value
        return list(value) * 3 if isinstance(value, list | tuple) and len(value) == 1 else value

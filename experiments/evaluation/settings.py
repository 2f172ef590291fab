"""The settings of an evaluation."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, ValidationError

from embryosim.models.tracks.settings import ReadingSettings

Coordinates = Literal["voxels", "image", "table"]
Model = TypeVar("Model", bound=BaseModel)


class EvaluationSettings(BaseModel):
    """What the truth and the result cannot say for themselves."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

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


def validated(model: type[Model], values: Any) -> Model:
    """Build settings, and name the first wrong one in one line."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(part for part in first["loc"][:2] if isinstance(part, str))
        cause = first["msg"].removeprefix("Value error, ").replace("Field required", "too few")
        if first["type"] == "extra_forbidden":
            raise ValueError(f"There is no setting {name!r} here") from None
        where = f"The setting {name} cannot be {first['input']!r}: " if name else ""
        raise ValueError(where + cause) from None

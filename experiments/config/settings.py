"""All settings of a run, as one validated object."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Unpack

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.validation import one_line
from embryosim.experiments.config.presets import PRESETS
from embryosim.models.settings import EmbryoSettings
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.renderers.settings import RenderSettings

if TYPE_CHECKING:
    from embryosim.experiments.keywords import ConfigKeywords

ImageFormat = Literal["ctc", "ome-zarr", "bigstitcher"]
TrackFormat = Literal["napari", "geff", "trackmate"]


SECTIONS = ("reading", "embryo", "field", "specimen", "optics", "camera")
"""In the order of the pipeline."""


class _Run(RenderSettings):
    tracks: str | None = None
    """The real tracks: a file or folder, "zebrafish" or "zebrafish-full". Unset: "zebrafish", the
    small built-in embryo."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Decides the lineage and the noise."""
    frames: str | None = None
    """"A:B" keeps the frames from t = A up to but without B. Unset: all."""
    formats: Annotated[tuple[ImageFormat, ...], Field(min_length=1)] = ("ctc",)
    """Of the images: "ctc", "ome-zarr", "bigstitcher"."""
    track_formats: tuple[TrackFormat, ...] = ("napari", "geff")
    """Of the tracks that are exported to lie on each view's images: "napari", "geff",
    "trackmate"."""
    from_presets: tuple[str, ...] = ()
    """The presets that these settings started from. It only names them in the report."""
    reading: ReadingSettings = ReadingSettings()
    """How the tracks are read."""
    embryo: EmbryoSettings = EmbryoSettings()
    """How the embryo is grown."""


@takes_settings(_Run, *(type(_Run.model_fields[name].default) for name in SECTIONS))
class Config(_Run):
    """All settings of a run: the embryo, the microscope, and what is written.

    A setting is named by its last part alone, as `fraction`, or with its section, as
    `embryo={"fraction": 0.5}`. A config cannot be changed; `updated` returns a changed copy.
    Lengths are in µm, along z, y, x.

    Parameters
    ----------
    preset : str or sequence of str, optional
        Named groups of settings, such as "hard" or "dense". A later preset wins over an earlier
        one, and any other keyword wins over both.
    tracks : str or path, optional
        The real tracks: a file or folder, "zebrafish" or "zebrafish-full". By default the small
        built-in zebrafish.

    Examples
    --------
    >>> from embryosim.experiments import Config
    >>> config = Config(preset="hard", fraction=0.5, gain=4)
    >>> config.embryo.fraction, config.updated(gain=1).camera.gain
    (0.5, 1.0)
    """

    def __init__(
        self,
        *,
        preset: str | Sequence[str] | None = None,
        tracks: str | os.PathLike[str] | None = None,
        **settings: "Unpack[ConfigKeywords]",
    ) -> None:
        named: dict[str, Any] = {"preset": preset, **settings}
        if tracks is not None:
            named["tracks"] = tracks
        try:
            super().__init__(**named)
        except ValidationError as error:
            raise ValueError(one_line(error, type(self))) from None

    @model_validator(mode="before")
    @classmethod
    def _by_section(cls, settings: Any) -> Any:
        return _nested(_by_key(settings)) if isinstance(settings, Mapping) else settings

    @field_validator("tracks", mode="before")
    @classmethod
    def _path_as_text(cls, tracks: Any) -> Any:
        return os.fspath(tracks) if isinstance(tracks, os.PathLike) else tracks

    @field_validator("frames", mode="before")
    @classmethod
    def _check_frames(cls, frames: Any) -> Any:
        if frames is not None and not re.fullmatch(r"(-?\d+)?:(-?\d+)?", str(frames)):
            raise ValueError('it must be "A:B", such as "10:20"')
        return frames

    def updated(self, *changes: Mapping[str, Any], **settings: Any) -> Self:
        """Return a copy with other settings; later `changes` win."""
        values = _by_key(self.model_dump(exclude_defaults=True))
        for change in (*changes, settings):
            values = _laid_over(values, _by_key(change))
        return type(self)(**values)

    @property
    def has_tiffs(self) -> bool:
        """Whether one of the `formats` stores each frame as a TIFF."""
        return bool({"ctc", "bigstitcher"} & set(self.formats))

    def value(self, name: str) -> Any:
        """Return a setting by its name, with or without its section."""
        section, _, last = full_key(name).rpartition(".")
        return getattr(getattr(self, section) if section else self, last)

    def kept_frames(self, frames: range) -> range:
        """Return those of a run's `frames` that the setting `frames` keeps."""
        first, _, stop = (self.frames or ":").partition(":")
        kept = range(
            max(int(first or frames.start), frames.start),
            min(int(stop or frames.stop), frames.stop),
        )
        if not kept:
            raise ValueError(
                f"frames {self.frames} holds none of the run's {frames.start}:{frames.stop}"
            )
        return kept


def sections() -> dict[str, type[BaseModel]]:
    """Return the sections in the order of the pipeline."""
    return {name: type(Config.model_fields[name].default) for name in SECTIONS}


FIELDS = {name: field for name, field in Config.model_fields.items() if name not in SECTIONS} | {
    f"{section}.{name}": field
    for section, model in sections().items()
    for name, field in model.model_fields.items()
}
"""Each setting's pydantic field, by its full key."""


def full_key(name: str) -> str:
    """Return the key with its section that `name` stands for."""
    wanted = name.replace("-", "_").lower()
    if wanted in FIELDS:
        return wanted
    matches = [key for key in FIELDS if key.endswith(f".{wanted}")]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"The setting {name!r} could be {' or '.join(matches)}")
    by_last = {key.rpartition(".")[2]: key for key in FIELDS}
    close = difflib.get_close_matches(wanted.rpartition(".")[2], by_last, n=1)
    hint = f"did you mean {by_last[close[0]]}?" if close else "`embryosim config` lists them all"
    raise ValueError(f"There is no setting {name!r}; {hint}")


def _by_key(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out presets, sections and short names as values by full key."""
    values: dict[str, Any] = {}
    presets = settings.get("preset") or ()
    for preset in presets if isinstance(presets, list | tuple) else [presets]:
        if preset == "default":  # as `EmbryoModel` calls it
            continue
        if not isinstance(preset, str) or preset not in PRESETS:
            raise ValueError(f"There is no preset {preset!r}; choose from {', '.join(PRESETS)}")
        values = _laid_over(values, _by_key(PRESETS[preset]) | {"from_presets": (preset,)})
    chosen: dict[str, Any] = {}
    for name, value in settings.items():
        items = {} if name == "preset" else {name: value}
        if name.lower() in SECTIONS and isinstance(value, Mapping | BaseModel):
            items = {f"{name}.{key}": item for key, item in dict(value).items()}
        for key, item in zip(map(full_key, items), items.values(), strict=True):
            if chosen.setdefault(key, item) is not item and chosen[key] != item:
                raise ValueError(f"The setting {key} is given twice: {chosen[key]!r} and {item!r}")
    return _laid_over(values, chosen)


def _laid_over(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Replace values by `changes`, but remember the presets of both."""
    earlier, later = values.get("from_presets"), changes.get("from_presets")
    both = {"from_presets": tuple(dict.fromkeys([*earlier, *later]))} if earlier and later else {}
    return values | changes | both


def _nested(values: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        default = FIELDS[key].default
        if default is None and isinstance(value, str) and value == "auto":
            value = None
        if isinstance(value, bool) and not isinstance(default, bool):
            raise ValueError(f"The setting {key} cannot be {str(value).lower()}")
        if isinstance(default, tuple) and isinstance(value, str | int | float):
            value = (value,)
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return nested

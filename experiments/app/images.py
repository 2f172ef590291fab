"""The user's images: their files, how to read them, and which slice of them is shown."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from embryosim.agents.support.images.axes import checked_axes
from embryosim.agents.support.images.frames import list_frames
from embryosim.agents.support.validation import validated
from embryosim.experiments.app import changes
from embryosim.experiments.app.displays import Plane, middle
from embryosim.experiments.app.parts.chooser import Chooser
from embryosim.experiments.app.parts.files import Upload
from embryosim.experiments.app.parts.form import Control, Form, Options, must
from embryosim.experiments.app.parts.notice import Notice
from embryosim.models.tracks.reading.settings import ReadingSettings


def reading_settings(text: str | None) -> dict[str, Any]:
    """Return the settings of `read_tracks` that were typed into `TRACK_OPTIONS`."""
    settings = {k.removeprefix("reading."): v for k, v in changes.assignments(text or "").items()}
    if settings.get("links_file"):
        raise ValueError("Open the table of links together with its points, named to match")
    validated(ReadingSettings, settings)
    return settings


_CHANNEL = must(
    lambda channel: isinstance(channel, int) and channel >= 0,
    "Channels are counted in whole numbers from 0",
)
_VOXEL_SIZE = must(
    lambda sides: len(sides) in (2, 3) and min(sides) > 0,
    "A voxel size is z, y, x, or y, x for 2D, in positive numbers",
)
_STATED: dict[str, Any] = {"placeholder": "as the file says"}
IMAGE_OPTIONS = [
    Control("channel", "Channel", help="That of the nuclei, counted from 0.", check=_CHANNEL),
    Control("axes", "Axes", "text", help="In stored order, as TYX.", check=checked_axes, **_STATED),
    Control(
        "voxel_size", "Voxel size, µm", "numbers", help="z, y, x", check=_VOXEL_SIZE, **_STATED
    ),
]
TRACK_OPTIONS = Control(
    "set",
    "Track settings",
    "text",
    help="How the tracks are read, as in columns.x=east; scale=2,1,1",
    placeholder="name=value",
    takes=list(ReadingSettings.model_fields),
    check=must(lambda text: bool(reading_settings(text)), "Write a setting as name=value"),
)


class Position(Form):
    """Sliders for the frame and the slice that are shown. They start in the middle."""

    def __init__(self, notice: Notice, *, live: bool = True) -> None:
        self.wanted: dict[str, float | None] = {}
        self._stops: dict[str, Sequence[int]] = {}
        self._live = live
        super().__init__(notice, self._sliders, self.wanted.__setitem__)

    def among(self, name: str, stops: Sequence[int]) -> int:
        """Offer these `stops` on the slider `name`, and return the place of the chosen one."""
        self._stops = self._stops | {name: stops}
        return self._place(name, stops)

    def forget(self) -> None:
        self._stops, self.refused = {}, {}
        self.wanted.clear()

    def _place(self, name: str, stops: Sequence[int]) -> int:
        if (wanted := self.wanted.get(name)) is None:
            return len(stops) // 2
        return int(np.abs(np.subtract(stops, float(wanted))).argmin())

    def _sliders(self) -> list[Control]:
        return [
            Control(name, name, value=at[self._place(name, at)], slider=at, live=self._live)
            for name, at in self._stops.items()
            if len(at) > 1
        ]


class Slice(NamedTuple):
    """The chosen slice of the user's images."""

    plane: Plane
    frame_number: int | None
    depth: float
    """In µm below the first slice."""
    notes: tuple[str, ...]


class Images:
    """Files with their options. `accept` is told of a change to either, and may refuse it."""

    def __init__(
        self,
        label: str,
        uploads: Path,
        notice: Notice,
        accept: Callable[[], None],
        path: Path | None = None,
        *,
        live: bool = True,
    ) -> None:
        self.files, self._accept = Chooser(label, uploads, self._open, path), accept
        self.options = Options(notice, self._controls, lambda entered: accept())
        self.position = Position(notice, live=live)
        self._frames = lru_cache(maxsize=1)(list_frames)
        self._read = lru_cache(maxsize=1)(lambda frame: frame.read())

    def chosen_slice(self, path: Path) -> Slice:
        frames = self._frames(path, **self.options.entered)
        numbers = [frame.number for frame in frames if frame.number is not None]
        stops = numbers if len(numbers) == len(frames) else range(len(frames))
        frame = frames[self.position.among("Frame", stops)]
        image = self._read(frame)
        volume, spacing = image.frames[0], image.spacing or (1.0, 1.0)
        z = self.position.among("Slice", range((1, *volume.shape)[-3]))
        pixels = slice_of(volume, z)
        name = frame.name + f", z = {z}" * (volume.ndim == 3)
        name += ", middle" * (pixels.shape != volume.shape[-2:])
        plane = Plane(name, pixels, spacing[-2:], "µm" if image.calibrated else "pixels")
        return Slice(plane, frame.number, z * spacing[0], image.notes)

    def _controls(self) -> list[Control]:
        return IMAGE_OPTIONS if self.files.path else []

    def _open(self, upload: Upload | None) -> None:
        """Forget what suited the last files."""
        if upload:
            upload.check_images()
        self._accept()
        self._frames.cache_clear()
        self.options.clear()
        self.position.forget()


def slice_of(frame: Any, z: int) -> np.ndarray:
    return np.asarray(frame[(*[z] * (frame.ndim == 3), *map(middle, frame.shape[-2:]))])

"""The user's images: their files, how to read them, and which slice of them is shown."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.images.axes import checked_axes
from embryosim.agents.support.images.frames import ImageFrame, list_frames
from embryosim.agents.support.images.reading import Image
from embryosim.agents.support.validation import validated
from embryosim.experiments.app import changes
from embryosim.experiments.app.displays import Plane, middle
from embryosim.experiments.app.parts.form import Control, Form
from embryosim.experiments.app.parts.notice import Notice
from embryosim.models.tracks.reading.settings import ReadingSettings

_AS_STATED = "as the file says"
IMAGE_OPTIONS = [
    Control("channel", "Channel", help="The channel of the nuclei, counted from 0."),
    Control("axes", "Axes", "text", help="In their stored order, as TYX.", placeholder=_AS_STATED),
    Control("voxel_size", "Voxel size, µm", "numbers", help="z, y, x", placeholder=_AS_STATED),
]
TRACK_OPTIONS = Control(
    "set",
    "Track settings",
    "text",
    help="How the tracks are read, as in columns.x=east; scale=2,1,1",
    placeholder="name=value",
    takes=list(ReadingSettings.model_fields),
)


def checked_option(name: str, value: Any) -> Any:
    """Refuse what no file could be read with. Whether it suits this file shows on reading it."""
    if value is None:
        return None
    if name == "channel" and not (isinstance(value, int) and value >= 0):
        raise ValueError("Channels are counted in whole numbers from 0")
    if name == "voxel_size" and not (len(value) in (2, 3) and min(value) > 0):
        raise ValueError("A voxel size is z, y, x, or y, x for 2D, in positive numbers")
    if name == "set":
        reading_settings(value)
    return checked_axes(value) if name == "axes" else value


def reading_settings(text: str | None) -> dict[str, Any]:
    """Return the settings of `read_tracks` that were typed into `TRACK_OPTIONS`."""
    settings = {k.removeprefix("reading."): v for k, v in changes.assignments(text or "").items()}
    if settings.get("links_file"):
        raise ValueError("Open the table of links together with its points, named to match")
    validated(ReadingSettings, settings)
    return settings


class Position:
    """The frame and the slice that are shown, with a form whose sliders may be `live`."""

    def __init__(self, notice: Notice, changed: Callable[[], None], *, live: bool = True) -> None:
        self._live = live
        self.form = Form(notice, self._controls, self._apply)
        self.form.on_entry = changed
        self._numbers: Sequence[int] = ()
        self._depth = 1
        self.wanted: dict[str, float | None] = {"frame": None, "slice": None}

    def frame_among(self, numbers: Sequence[int]) -> int:
        """Offer the frames with these `numbers`, and return the place of the chosen one."""
        self._numbers = numbers
        self.form.update()
        return self._place

    def slice_among(self, depth: int) -> int:
        """Offer `depth` slices, and return the chosen one."""
        self._depth = depth
        self.form.update()
        return self._slice

    def forget(self) -> None:
        self._numbers, self.wanted = (), dict.fromkeys(self.wanted)
        self.form.refused.clear()

    @property
    def _place(self) -> int:
        wanted = self.wanted["frame"]
        if wanted is None:
            return len(self._numbers) // 2
        return int(np.abs(np.subtract(self._numbers, float(wanted))).argmin())

    @property
    def _slice(self) -> int:
        wanted = self.wanted["slice"]
        return self._depth // 2 if wanted is None else min(max(round(wanted), 0), self._depth - 1)

    def _controls(self) -> list[Control]:
        if not (numbers := self._numbers):
            return []
        live = self._live
        frame = Control("frame", "Frame", value=numbers[self._place], slider=numbers, live=live)
        z = Control("slice", "Slice", value=self._slice, slider=range(self._depth), live=live)
        return [control for control in (frame, z) if len(control.slider) > 1]

    def _apply(self, name: str, value: float | None) -> None:
        self.wanted[name] = value


class Frames:
    """The time points of a file or a folder, read with the options of `read_image`."""

    def __init__(self, path: Path, **options: Any) -> None:
        self.frames = list_frames(path, **options)
        own = [frame.number for frame in self.frames if frame.number is not None]
        self.numbers = own if len(own) == len(self.frames) else list(range(len(self.frames)))
        self.read = lru_cache(maxsize=1)(lambda frame: frame.read())

    def at(self, position: Position) -> tuple[ImageFrame, Image, int]:
        """Return the chosen frame, its image, and the chosen slice."""
        frame = self.frames[position.frame_among(self.numbers)]
        image = self.read(frame)
        return frame, image, position.slice_among((1, *image.frames[0].shape)[-3])


def plane_of(name: str, image: Image, z: int) -> Plane:
    """Return slice `z` of an image's only frame."""
    frame = image.frames[0]
    pixels = slice_of(frame, z)
    name += f", z = {z}" * (frame.ndim == 3) + ", middle" * (pixels.shape != frame.shape[-2:])
    spacing = (image.spacing or (1.0, 1.0))[-2:]
    return Plane(name, pixels, spacing, "µm" if image.calibrated else "pixels")


def slice_of(frame: Any, z: int) -> np.ndarray:
    return np.asarray(frame[(*[z] * (frame.ndim == 3), *map(middle, frame.shape[-2:]))])

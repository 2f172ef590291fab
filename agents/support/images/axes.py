"""Decide what each axis of a stored array means."""

import math

from embryosim.agents.support.guards import MAX_FRAMES, MAX_VOXELS, check_limit
from embryosim.agents.support.images.stored import StoredArray

FEW_CHANNELS, MOST_CHANNELS = 4, 8
"""An axis up to the first length may well be channels, and one beyond the second is not."""
_NARROWEST_IMAGE = 16


def checked_axes(axes: str) -> str:
    """Return axes such as TZCYX in capitals, or refuse them."""
    letters = axes.strip().upper()
    if not {"Y", "X"} <= set(letters) <= set("TZCYX") or len(set(letters)) < len(letters):
        raise ValueError(
            f"--axes takes Y, X and any of T, Z and C in the file's order, as in ZCYX, not {axes!r}"
        )
    return letters


def name_axes(
    array: StoredArray, *, given: str | None, channel: int | None, labels: bool
) -> tuple[str, list[str]]:
    """Return a letter for each axis, with a dash for those to drop, and what had to be assumed."""
    if array.dtype.kind not in "buif":
        raise ValueError(f"values of type {array.dtype} are no intensities")
    if 0 in array.shape or len(array.shape) < 2:
        raise ValueError(f"an array of shape {array.shape} is no image")
    if given:
        names, notes = _given_axes(array, checked_axes(given), labels=labels), list[str]()
    else:
        names, notes = _own_axes(array, channel=channel, labels=labels)
    lengths = dict(zip(names, array.shape, strict=True))
    check_limit(lengths.get("T", 1), MAX_FRAMES, "time points")
    check_limit(math.prod(lengths.get(axis, 1) for axis in "ZYX"), MAX_VOXELS, "voxels")
    return names.replace("Z", "-") if lengths.get("Z") == 1 else names, notes


def _own_axes(array: StoredArray, *, channel: int | None, labels: bool) -> tuple[str, list[str]]:
    """Take the axes that the file states, and guess the others."""
    stated, notes = array.axes, []
    if channel is None and array.axes_if_one_channel and (labels or array.is_likely_one_channel):
        stated = array.axes_if_one_channel
        if "C" in array.axes:
            notes.append(f"The {array.shape[-3]} channels were taken for slices; see --axes.")
    axes = [
        "-" if axis == "P" or (length == 1 and axis not in "YX") else axis
        for axis, length in zip(stated, array.shape, strict=True)
    ]
    if "Q" in axes:
        _guess(axes, array, channel=channel, labels=labels)
    named = "".join(axes).replace("-", "")
    if "Q" in named or len(set(named)) < len(named) or not {"Y", "X"} <= set(named):
        example = "TZCYX"[-len(named) :] if len(named) > 3 else "ZYX, CYX or TYX"
        raise ValueError(
            f"the file does not say what the axes of its shape {_long_shape(array)} are; "
            f"name them with --axes, as in {example}"
        )
    guessed = set(named) - set(stated)
    if "T" in guessed or ("Z" in guessed and "Z" not in array.sizes):
        notes.append(f"The file does not name its axes, so they were read as {named}; see --axes.")
    return "".join(axes), notes


def _guess(axes: list[str], array: StoredArray, *, channel: int | None, labels: bool) -> None:
    """Name the unnamed axes of ordinary files: a z stack, its channels, or a movie of stacks."""
    shape, is_volume = array.shape, "Z" in array.sizes
    if axes[-3:] == list("QYX") and shape[-1] == 1:
        axes[-3:] = "YX-"
    if not {"C", "S"} & set(axes) and not labels:
        is_last = shape[-1] <= MOST_CHANNELS and min(shape[-3:-1]) >= _NARROWEST_IMAGE
        if is_last and axes[-3:] == list("QYX"):
            axes[-3:] = "YXC"
        elif channel is not None:
            unnamed = [i for i, axis in enumerate(axes) if axis == "Q"]
            short = [i for i in unnamed if shape[i] <= FEW_CHANNELS]
            short = short or [i for i in unnamed if shape[i] <= MOST_CHANNELS]
            if len(short) > 1 or (channel and not short):
                return
            if short:
                axes[short[0]] = "C"
    unnamed = [i for i, axis in enumerate(axes) if axis == "Q"]
    has_room = not labels and not {"C", "S"} & set(axes)
    if has_room and len(unnamed) > 1 and shape[unnamed[-1]] <= FEW_CHANNELS:
        return  # z, c, y, x is as likely as t, z, y, x
    if has_room and [shape[i] for i in unnamed] == [2] and "Z" not in axes and not is_volume:
        return  # two planes are more often channels than slices
    if "C" in axes and len(unnamed) > 1:
        return
    for i, name in zip(reversed(unnamed), (n for n in "ZT" if n not in axes), strict=False):
        axes[i] = name


def _given_axes(array: StoredArray, given: str, *, labels: bool) -> str:
    """Lay the user's axes over the array's. One option serves all files of a command, so a file
    may lack T, as one frame of a movie does, and a file of labels may lack C."""
    every = [i for i, axis in enumerate(array.axes) if axis != "P"]
    long = [i for i in every if array.shape[i] > 1 or array.axes[i] in "YX"]
    is_colour = array.axes.endswith("S") and array.shape[-1] > 1 and "C" not in given
    choices = [given, given.replace("C", "")] if labels else [given]
    if all(array.axes[i] != "T" for i in long):
        choices += [letters.replace("T", "") for letters in choices]
    for letters in [letters + "S" for letters in choices] * is_colour + choices:
        for places in (long, every):
            if len(letters) == len(places):
                named = dict(zip(places, letters, strict=True))
                return "".join(named.get(i, "-") for i in range(len(array.shape)))
    raise ValueError(f"--axes {given} does not fit its shape {_long_shape(array)}")


def _long_shape(array: StoredArray) -> tuple[int, ...]:
    lengths = zip(array.axes, array.shape, strict=True)
    return tuple(n for axis, n in lengths if axis != "P" and (n > 1 or axis in "YX"))

"""Imaris 5.5 and later."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.images.formats.volumes import stacked_volumes, volume_at
from embryosim.agents.support.images.stored import StoredArray
from embryosim.agents.support.units import micrometres

FINEST_LEVEL = "DataSet/ResolutionLevel 0"


def described(path: Path, file: Any) -> StoredArray:
    """Describe the finest level, without the padding that fills its last chunks."""
    times, channels = len(file[FINEST_LEVEL]), len(file[f"{FINEST_LEVEL}/TimePoint 0"])
    names = [
        [f"{FINEST_LEVEL}/TimePoint {t}/Channel {c}/Data" for c in range(channels)]
        for t in range(times)
    ]
    dtype = np.result_type(*(volume_at(file, name).dtype for name in names[0]))
    image, channel = _texts(file["DataSetInfo/Image"]), _texts(file[names[0][0][: -len("/Data")]])
    shape = tuple(int(channel.get(f"ImageSize{axis}") or image[axis]) for axis in "ZYX")
    unit, sizes = micrometres(image.get("Unit", "um")), {}
    for i, axis in enumerate("XYZ"):
        if f"ExtMax{i}" in image:
            extent = abs(float(image[f"ExtMax{i}"]) - float(image[f"ExtMin{i}"]))
            sizes[axis] = extent / shape[2 - i] * (unit or 1)
    array = stacked_volumes(path, file, names, shape, dtype)
    return replace(array, sizes=sizes, in_micrometres=bool(unit))


def _texts(group: Any) -> dict[str, str]:
    """Imaris stores each attribute as an array of single characters."""
    return {
        name: value.tobytes().decode(errors="replace").strip("\0")
        if isinstance(value, np.ndarray | np.bytes_)
        else str(value)
        for name, value in group.attrs.items()
    }

"""BigDataViewer's HDF5. Setups that differ only in their channel make one image."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml import ElementTree

from embryosim.agents.support.images.formats.volumes import linked_files, load_volumes, volume_at
from embryosim.agents.support.images.stored import StoredArray
from embryosim.agents.support.units import micrometres

_LOADER = "SequenceDescription/ImageLoader"


def data_file(xml: Path) -> Path:
    """Return the HDF5 file that BigDataViewer's XML describes."""
    root = ElementTree.parse(xml).getroot()
    name = root.findtext(f"{_LOADER}/hdf5") or root.findtext(f"{_LOADER}/Url") or ""
    if not name.lower().endswith((".h5", ".hdf5")):
        raise ValueError("this XML describes no HDF5 file of BigDataViewer's; give the images")
    return xml.parent / root.findtext("BasePath", ".") / name


def is_layout(file: Any) -> bool:
    """Tell BigDataViewer's groups from those of other HDF5 files."""
    return bool(_volumes(file))


def described(path: Path, xml: Path, file: Any, opened: Callable[[], Any]) -> list[StoredArray]:
    """Describe each view. Without the XML, each setup is an image with no voxel size."""
    volumes = _volumes(file)
    root = ElementTree.parse(xml).getroot() if xml.is_file() else ElementTree.XML("<SpimData/>")
    setups = {
        int(setup.findtext("id")): setup for setup in root.iterfind(".//ViewSetups/ViewSetup")
    }
    views = defaultdict(list)
    for number in sorted(set(volumes) & set(setups or volumes)):
        marks = (
            {mark.tag: mark.text for mark in setups[number].iterfind("attributes/*")}
            if setups
            else {}
        )
        is_channel = marks.pop("channel", None) is not None and _channels_differ(setups)
        shape = volume_at(file, next(iter(volumes[number].values()))).shape
        views[(*marks.items(), shape) if is_channel else number].append(number)
    arrays = []
    for numbers in views.values():
        times = sorted({t for number in numbers for t in volumes[number]})
        names = [[f"t{t:05}/s{number:02}/0/cells" for number in numbers] for t in times]
        files = (*linked_files(path, file, names), *[xml] * xml.is_file())
        first = volume_at(file, names[0][0])
        shape, dtype = (len(times), len(numbers), *first.shape), _type(file, numbers[0], first)
        load = partial(load_volumes, opened, names, shape, dtype)
        sizes, in_micrometres = _voxel_sizes(root, setups.get(numbers[0]))
        name = f"setup{numbers[0]}"
        arrays.append(
            StoredArray(
                load,
                shape,
                dtype,
                "TCZYX",
                sizes,
                in_micrometres,
                name=name,
                files=files,
                times=tuple(times),
                notes=(f"Its {len(times)} time points are numbered {times[0]} to {times[-1]}.",)
                * (times[-1] != len(times) - 1),
            )
        )
    return arrays


def _volumes(file: Any) -> dict[int, dict[int, str]]:
    """Return the dataset of each setup at each of its time points."""
    volumes: dict[int, dict[int, str]] = defaultdict(dict)
    for time in filter(re.compile(r"t\d{5,}").fullmatch, file):
        for setup in filter(re.compile(r"s\d\d+").fullmatch, volume_at(file, time)):
            volumes[int(setup[1:])][int(time[1:])] = f"{time}/{setup}/0/cells"
    return volumes


def _channels_differ(setups: dict[int, Any]) -> bool:
    return len({setup.findtext("attributes/channel") for setup in setups.values()}) > 1


def _type(file: Any, setup: int, dataset: Any) -> np.dtype:
    """Unless a setup states its type, its unsigned 16-bit values are stored as signed ones."""
    stated = file.get(f"s{setup:02}", file).attrs.get("dataType")
    return np.dtype(stated or (np.uint16 if dataset.dtype == np.int16 else dataset.dtype))


def _voxel_sizes(root: Any, setup: Any) -> tuple[dict[str, float], bool]:
    if setup is None:
        return {}, False
    unit = micrometres(setup.findtext("voxelSize/unit"))
    sizes = np.array(setup.findtext("voxelSize/size", "1 1 1").split(), float) * (unit or 1)
    view = root.find(f".//ViewRegistration[@setup='{setup.findtext('id')}']")
    if not unit and (sizes == 1).all() and view is not None:  # the calibration is applied first
        affine = np.array(view.findall(".//affine")[-1].text.split(), float).reshape(3, 4)
        sizes = np.linalg.norm(affine[:, :3], axis=0)
    return dict(zip("XYZ", sizes.tolist(), strict=True)), bool(unit)

"""BigDataViewer's HDF5. Setups that differ only in their channel make one image."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml import ElementTree

from embryosim.agents.support.images.formats.volumes import stacked_volumes, volume_at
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


def time_points(file: Any) -> dict[int, list[int]]:
    """Return the time points of each setup. An HDF5 file of another kind has none."""
    times = defaultdict(list)
    for time in filter(re.compile(r"t\d{5,}").fullmatch, file):
        for setup in filter(re.compile(r"s\d\d+").fullmatch, volume_at(file, time)):
            times[int(setup[1:])].append(int(time[1:]))
    return times


def described(path: Path, xml: Path, file: Any, times: dict[int, list[int]]) -> list[StoredArray]:
    """Describe each view. Without the XML, each setup is an image with no voxel size."""
    root = ElementTree.parse(xml).getroot() if xml.is_file() else ElementTree.XML("<SpimData/>")
    setups = {int(each.findtext("id")): each for each in root.iterfind(".//ViewSetups/ViewSetup")}
    has_channels = len({setup.findtext("attributes/channel") for setup in setups.values()}) > 1
    views = defaultdict(list)
    for number in sorted(set(times) & set(setups or times)):
        marks = {m.tag: m.text for m in setups[number].iterfind("attributes/*")} if setups else {}
        is_channel = marks.pop("channel", None) is not None and has_channels
        shape = volume_at(file, _cells(times[number][0], number)).shape
        views[(*marks.items(), shape) if is_channel else number].append(number)
    arrays = []
    for numbers in views.values():
        own = sorted({t for number in numbers for t in times[number]})
        names = [[_cells(t, number) for number in numbers] for t in own]
        first = volume_at(file, names[0][0])
        array = stacked_volumes(path, file, names, first.shape, _type(file, numbers[0], first))
        sizes, in_micrometres = _voxel_sizes(root, setups.get(numbers[0]))
        note = f"Its {len(own)} time points are numbered {own[0]} to {own[-1]}."
        arrays.append(
            replace(
                array,
                sizes=sizes,
                in_micrometres=in_micrometres,
                name=f"setup{numbers[0]}",
                files=(*array.files, xml) if xml.is_file() else array.files,
                times=tuple(own),
                notes=() if own[-1] == len(own) - 1 else (note,),
            )
        )
    return arrays


def _cells(t: int, setup: int) -> str:
    return f"t{t:05}/s{setup:02}/0/cells"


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

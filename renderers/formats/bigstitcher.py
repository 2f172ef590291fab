"""BigStitcher's XML, which points at the TIFFs and holds each view's transform."""

from pathlib import Path
from xml.etree import ElementTree as xml

import numpy as np

from embryosim.agents.support.atomic import atomic
from embryosim.renderers.formats.ctc import TiffWriter
from embryosim.renderers.scene.views import View


def write_bigstitcher(
    path: Path,
    writers: list[list[TiffWriter]],
    channels: tuple[str, ...],
    psfs: list[str],
    *,
    nominal: bool,
) -> None:
    """Describe the files of `writers[view][channel]`, and each view's PSF in the folder `psf`.

    Registrations map each view's voxels to the first view's, stretched along z to be isotropic,
    which are those of the fused truth. If `nominal`, they leave out the stage's errors.
    """
    views = [row[0].series.view for row in writers]
    frames = range(writers[0][0].series.frame_count)
    root = xml.Element("SpimData", version="0.2")
    _add(root, "BasePath", ".", type="relative")
    description = _add(root, "SequenceDescription")
    loader = _add(description, "ImageLoader", format="spimreconstruction.filemap2")
    _add(loader, "ZGrouped", "false")
    files, setups = _add(loader, "files"), _add(description, "ViewSetups")
    timepoints = _add(description, "Timepoints", type="range")
    _add(timepoints, "first", frames[0])
    _add(timepoints, "last", frames[-1])
    _add(description, "MissingViews")  # the image loader needs it, even if it is empty
    registrations = _add(root, "ViewRegistrations")
    box = _add(_add(root, "BoundingBoxes"), "BoundingBoxDefinition", name="fused truth")
    _add(box, "min", "0 0 0")
    _add(box, "max", " ".join(str(side - 1) for side in views[0].isotropic.shape[::-1]))
    assigned = _add(root, "PointSpreadFunctions")
    for angle, row in enumerate(writers):
        for channel, writer in enumerate(row):
            setup = angle * len(channels) + channel
            _add_setup(setups, setup, writer, angle=angle, channel=channel)
            for t in frames:
                mapping = _add(
                    files, "FileMapping", view_setup=setup, timepoint=t, series=0, channel=0
                )
                image = writer.paths(t)["image"].relative_to(path.parent)
                _add(mapping, "file", image.as_posix(), type="relative")
                registration = _add(registrations, "ViewRegistration", timepoint=t, setup=setup)
                _add_transforms(registration, views[angle], views[0], nominal=nominal)
                # BigStitcher does use this tag for a PSF.
                psf = _add(assigned, "BoundingBoxDefinition", timepoint=t, setup=setup)
                _add(psf, "File", psfs[angle])
    names = {
        "illumination": ["0"],
        "channel": list(channels),
        "tile": ["0"],
        "angle": [f"{view.angle:g}" for view in views],
    }
    for attribute, values in names.items():
        group = _add(setups, "Attributes", name=attribute)
        for number, value in enumerate(values):
            entity = _add(group, attribute.capitalize())
            _add(entity, "id", number)
            _add(entity, "name", value)
            if attribute == "angle":  # BigStitcher turns the image back by these degrees
                _add(entity, "axis", "0.0 1.0 0.0")
                _add(entity, "degrees", -views[number].angle % 360)
    xml.indent(root)
    with atomic(path) as staged:
        xml.ElementTree(root).write(staged, encoding="UTF-8", xml_declaration=True)


def _add(parent: xml.Element, tag: str, text: object = None, **attributes: object) -> xml.Element:
    element = xml.SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
    element.text = None if text is None else str(text)
    return element


def _add_setup(setups: xml.Element, number: int, writer: TiffWriter, **attributes: int) -> None:
    view, setup = writer.series.view, _add(setups, "ViewSetup")
    _add(setup, "id", number)
    _add(setup, "name", writer.series.name)
    _add(setup, "size", " ".join(map(str, view.shape[::-1])))
    voxel = _add(setup, "voxelSize")
    _add(voxel, "unit", "µm")
    _add(voxel, "size", " ".join(map(str, view.voxel_size[::-1])))
    listed = _add(setup, "attributes")
    for name, value in {"illumination": 0, "tile": 0, **attributes}.items():
        _add(listed, name, value)


def _add_transforms(registration: xml.Element, view: View, first: View, *, nominal: bool) -> None:
    """The last transform in the list is applied first. BigStitcher's axes are x, y, z."""
    stated = view.nominal if nominal else view
    kind = "true registration" if stated == view else "nominal registration"
    calibration = np.diag([*np.divide(view.voxel_size, view.isotropic.voxel_size[2]), 1])
    turn = calibration @ first.affine @ np.linalg.inv(calibration @ stated.affine)
    for name, matrix in ((kind, turn), ("calibration", calibration)):
        transform = _add(registration, "ViewTransform", type="affine")
        _add(transform, "Name", name)
        rows = matrix[np.ix_([2, 1, 0], [2, 1, 0, 3])].round(10) + 0.0
        _add(transform, "affine", " ".join(map(str, rows.ravel().tolist())))

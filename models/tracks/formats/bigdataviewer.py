"""The unit of BigDataViewer's world coordinates, in which Mastodon and MaMuT place their spots."""

from functools import reduce
from pathlib import Path, PureWindowsPath
from zipfile import Path as ZipPath

import numpy as np
from defusedxml import ElementTree

from embryosim.agents.support.guards import reading
from embryosim.agents.support.units import micrometres
from embryosim.models.tracks.reading.raw_tracks import RawTracks

UNCHECKED_UNIT = (
    "The images' XML file is not at hand to check the unit. On BigStitcher's data, positions are "
    "in units of the smallest voxel side, whatever is stated: give that side as `scale`."
)


def dataset_beside(tracks: Path, named: str) -> Path | None:
    """Find the dataset's XML file that `tracks` name, from their folder or in it."""
    name = PureWindowsPath(named)
    places = (tracks.parent / name.as_posix(), tracks.parent / name.name)
    return next((path for path in places if path.suffix == ".xml" and path.is_file()), None)


def apply_world_unit(raw: RawTracks, dataset: Path | ZipPath | None) -> None:
    """Set the unit to the first view's voxel size over the length of that voxel in the world.

    BigDataViewer's own export makes the two equal, but BigStitcher makes the smallest side 1.
    """
    if dataset is None:
        raw.notes += [UNCHECKED_UNIT] * any(raw.lengths)
        return
    with reading(dataset.name), dataset.open("rb") as stream:
        root = ElementTree.parse(stream).getroot()
        setups = {view.findtext("id"): view.find("voxelSize") for view in root.iter("ViewSetup")}
        for view in root.iter("ViewRegistration"):
            voxel = setups.get(view.get("setup"))
            if voxel is None or not (unit := micrometres(voxel.findtext("unit"))):
                continue
            sides = np.array(voxel.findtext("size").split(), float) * unit
            chain = [np.array(affine.text.split(), float) for affine in view.iter("affine")]
            lengths = _world_unit(sides, [numbers.reshape(3, 4)[:, :3] for numbers in chain])
            if lengths != raw.lengths:
                raw.notes.append(f"By {dataset.name}, positions are in units of {lengths[2]:g} µm.")
            raw.lengths = lengths
            return


def _world_unit(sides: np.ndarray, chain: list[np.ndarray]) -> tuple[float, ...]:
    """Return µm along z, y, x, from a voxel's x, y, z and its transforms, the calibration last."""
    whole = reduce(np.matmul, chain, np.eye(3))
    length, calibration = (np.linalg.norm(matrix[:, 0]) for matrix in (whole, [whole, *chain][-1]))
    if not (length > 0 and sides.min() > 0):
        raise ValueError("the first view's voxels have no size")
    if not np.allclose(whole, np.eye(3)):  # or else the world is in voxels
        # A registration may stretch a view by a few percent, which does not alter the unit.
        sides = sides[[0, 0, 0]] / (calibration if abs(calibration / length - 1) < 0.1 else length)
    return tuple(float(f"{side:.9g}") for side in sides[::-1])

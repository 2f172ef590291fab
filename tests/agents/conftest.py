"""Writers of the files that several tests read."""

import numpy as np
import pytest
import zarr

from embryosim.agents.support.images import stored


@pytest.fixture(params=["at once", "lazily"])
def lazy(request, monkeypatch):
    if request.param == "lazily":
        monkeypatch.setattr(stored, "IN_MEMORY_BYTES", 0)
    return request.param == "lazily"


@pytest.fixture
def write_ome_zarr():
    """Write an image with voxels of 2 × 0.5 × 0.25 µm, or of 2000 × 500 × 250 without a unit."""

    def write(path, array, axes, *, zarr_format=3, unit="nanometer"):
        kinds = {"t": "time", "c": "channel"}
        scale = [{"z": 2000, "y": 500}.get(axis, 250) for axis in axes]
        pyramid = {
            "axes": [
                {"name": axis, "type": kinds.get(axis, "space")}
                | ({} if axis in kinds or not unit else {"unit": unit})
                for axis in axes
            ],
            "datasets": [
                {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}
            ],
        }
        attributes = {"multiscales": [pyramid]}
        attributes = {"ome": attributes | {"version": "0.5"}} if zarr_format == 3 else attributes
        group = zarr.create_group(path, attributes=attributes, zarr_format=zarr_format)
        group.create_array("s0", data=np.ascontiguousarray(array))

    return write

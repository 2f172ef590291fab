"""Run a trained network through ONNX Runtime, a tile at a time."""

import os
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Final

import numba
import numpy as np

from embryosim.agents.support.guards import check_limit, reading
from embryosim.agents.support.region import Region
from embryosim.segmentation.learned.inputs import ALIGNMENT, CELL, as_cells, padded
from embryosim.segmentation.tiling import grown, split

FORMAT_KEY, FORMAT = "embryosim_network", "2"
"""The entry of a model's metadata that says what its inputs and outputs mean."""

QUALITY, OFFSET, SHAPE, FOREGROUND = 0, slice(1, 4), slice(4, 10), slice(10, 14)
"""The channels of the answer for a cell:

- the logit of how well the cell describes a nucleus that it lies in;
- the offset to that nucleus's centre, along z, y, x, in typical radii;
- the matrix logarithm of its ellipsoid's axes in typical radii, as `TRIANGLE` orders it;
- for each of its voxels, the logit of lying in any nucleus.
"""
CHANNELS = 14
TRIANGLE: Final = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
"""The place of each entry of a symmetric matrix among six numbers."""

MAX_MODEL_BYTES = 2**28
_TILE_VOXELS = {2: 2**20, 3: 2**22}
_HALO: Final = {2: np.array([0, 48, 48]), 3: np.array([8, 16, 16])}


class Network:
    """A model file of `embryosim train`, for images of `ndim` dimensions."""

    def __init__(self, content: bytes, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            stated = session.get_modelmeta().custom_metadata_map.get(FORMAT_KEY)
        except Exception as error:  # its errors have no base class of their own
            raise ValueError(f"it is not a model in the ONNX format ({error})") from error
        if stated != FORMAT:
            raise ValueError("it is not a model that this version's `embryosim train` wrote")
        self._session = session
        self.ndim = len(self._session.get_inputs()[0].shape) - 2

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Return (`CHANNELS`, z, y / 2, x / 2) for a normalised (z, y, x) volume."""
        step = ALIGNMENT[self.ndim]
        answers = np.empty((CHANNELS, *-(values.shape // -CELL)), np.float32)
        for tile in split(values.shape, 1 / CELL, _TILE_VOXELS[self.ndim], multiple=step):
            seen = grown(tile, _HALO[self.ndim], values.shape)
            cells = as_cells(padded(values[seen.slices()], -(seen.shape // -step) * step))
            batch = cells.reshape(1, 4, *cells.shape[-self.ndim :])
            answer = self._session.run(None, {"image": batch})[0].reshape(-1, *cells.shape[1:])
            own = Region(tuple(tile.start // CELL), tuple(-(tile.stop // -CELL)))
            answers[:, *own.slices()] = answer[:, *own.slices(seen.start // CELL)]
        return answers


def shipped_model(ndim: int) -> Path:
    """Return the file of the network that comes with embryosim."""
    return Path(str(files("embryosim.segmentation") / f"learned/nuclei_{ndim}d.onnx"))


def read_network(path: Path) -> Network:
    """Return the network in a model file."""
    with reading(path):
        check_limit(path.stat().st_size, MAX_MODEL_BYTES, "bytes")
        threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        return _network(path.read_bytes(), threads, os.getpid())


def load_network(ndim: int, model: Path | None = None) -> Network:
    """Return the network in the file `model`, or the shipped one, for images of `ndim`."""
    network = read_network(model or shipped_model(ndim))
    if network.ndim != ndim:
        raise ValueError(f"The model {model} is for {network.ndim}D images, and this is {ndim}D")
    return network


@lru_cache(maxsize=16)
def _network(content: bytes, threads: int, process: int) -> Network:
    """A forked process needs a network of its own, since it lacks its parent's threads."""
    return Network(content, threads)

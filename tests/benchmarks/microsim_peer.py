"""Time microsim's convolution and camera in seconds a voxel, in microsim's own environment.

python microsim_peer.py SCENE.npy PSF.npy
"""

import sys

import numpy as np
import xarray
from harness import best_time
from microsim.schema.backend import NumpyAPI
from microsim.schema.detectors import CameraCMOS

scene, psf = np.load(sys.argv[1]).astype(np.float32), np.load(sys.argv[2])
backend = NumpyAPI.create("numpy")
camera = CameraCMOS(read_noise=1.5, offset=100, dark_current=1, bit_depth=16)


def image(volume):
    blurred = backend.fftconvolve(volume, psf.astype(np.float32), mode="same")
    camera.simulate(xarray.DataArray(blurred), exposure_ms=1000, xp=backend)


image(scene[:32, :64, :64])  # warms up, as we do
print(best_time(lambda: image(scene)) / scene.size)

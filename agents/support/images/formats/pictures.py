"""PNG, JPEG and BMP."""

import math
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.images.masks import is_grey
from embryosim.agents.support.images.stored import StoredArray, palette_brightness

_DECODERS = {".png": PngImageFile, ".bmp": BmpImageFile}
_RISING = 0.8
"""The least correlation of value and brightness in a palette that shows intensities."""


def open_arrays(path: Path) -> list[StoredArray]:
    """Open a picture. A palette of several hues is a way to show the values, which are kept."""
    decoder = _DECODERS.get(path.suffix.lower(), JpegImageFile)
    with decoder(path) as picture:
        check_limit(math.prod(picture.size), MAX_VOXELS_AT_ONCE, "pixels")
        if getattr(picture, "n_frames", 1) > 1:
            raise ValueError("it is an animation; save its frames as a TIFF")
        if picture.mode == "CMYK":
            raise ValueError("it holds a printer's inks, not light; save it in grey or RGB")
        shape = picture.size[::-1] + (3,) * picture.mode.startswith("RGB")

    def load() -> np.ndarray:
        with decoder(path) as picture:
            array = _pixels(picture, path)
        if array.ndim == 2:
            return array
        return array[..., :3] if len(shape) == 3 else array[..., 0]  # without opacity

    widest = np.dtype(np.uint16)
    return [StoredArray(load, shape, widest, "YXS"[: len(shape)])]


def _pixels(picture: ImageFile, path: Path) -> np.ndarray:
    if picture.mode in ("P", "1"):
        array = np.array(picture, np.uint8)
        palette = np.array(picture.getpalette() or [], np.uint8).reshape(-1, 3)
        light = palette_brightness(palette[: int(array.max()) + 1])
        if light is not None:
            return light[array]
        brightness = palette.sum(axis=1)[: int(array.max()) + 1]
        if is_grey(array) and np.corrcoef(brightness, range(len(brightness)))[0, 1] < _RISING:
            raise ValueError("its values number the colours of a palette; save it in grey or RGB")
        return array
    if picture.format == "PNG":  # Pillow would cut 16-bit colours to 8 bits
        return imagecodecs.png_decode(path.read_bytes())
    return np.array(picture)

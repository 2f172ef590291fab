"""From a nuclei table to images: nucleus videos, scene, optics and camera."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

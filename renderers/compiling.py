"""Compile the largest kernels in a second process, as Numba compiles one at a time.

They reach the first process through Numba's cache, by the time it has simulated and lit a frame.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from numba.core import event

from embryosim.agents.support.region import Region
from embryosim.renderers.camera.camera import Camera
from embryosim.renderers.optics.blur import add_blurred
from embryosim.renderers.optics.illumination import EVEN
from embryosim.renderers.scene.bodies import BODY
from embryosim.renderers.scene.painting import Canvas, paint
from embryosim.renderers.settings import CameraSettings
from embryosim.renderers.videos.atlas import packed


class _Starter(event.Listener):
    helper: subprocess.Popen[bytes] | None = None

    def on_start(self, _: Any) -> None:
        if self.helper is None and numba.config.NUMBA_NUM_THREADS > 1:  # type: ignore[attr-defined]
            command = [sys.executable, "-P", "-m", __name__]
            self.helper = subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Start the second process once a kernel turns out to be missing from the cache."""
    starter = _Starter()
    try:
        with event.install_listener("numba:compile", starter):
            yield
    finally:
        if starter.helper:
            starter.helper.kill()
            starter.helper.wait()


def render_nothing() -> None:
    """Call the kernels with the types that a renderer gives them, in the order that it does."""
    region = Region.of((1, 1, 1))
    raw, labels, light = (np.zeros(region.shape, dtype) for dtype in ("u2", "u2", "f4"))
    atlas = packed(*np.ones((2, 1, 8, 8, 8), np.float32), profile=1.0)
    canvas = Canvas(raw, labels, region.start, region, light, region)
    add_blurred(light, region.start, np.zeros(3, np.float32), light.copy())
    paint(np.zeros(0, BODY), atlas, None, canvas, EVEN)
    Camera(CameraSettings(), region.shape, 0).expose(light, region, np.uint64(0))


if __name__ == "__main__":
    render_nothing()

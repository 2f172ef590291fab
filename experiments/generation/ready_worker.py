"""Importing this loads all that a worker needs to render, the kernels too."""

import gc

import embryosim.experiments.generation.rendering
import embryosim.experiments.generation.worker_plugin  # noqa: F401
from embryosim.renderers.compiling import render_nothing

render_nothing()
gc.freeze()  # no collection need visit all that again, as the one at exit would

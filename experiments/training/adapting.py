"""Adapt a shipped network to the images of one config, such as a calibration's."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import monotonic

import numpy as np

from embryosim.agents.support.atomic import atomic
from embryosim.agents.support.centroids import centres_and_spreads, label_sums
from embryosim.agents.support.filters import nearest_resampled, resampled
from embryosim.agents.support.progress import Progress
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.training.batches import contrast_of, random_batch
from embryosim.experiments.training.patches import Patch, region_around, seen_nuclei
from embryosim.experiments.training.scenes import SHAPES
from embryosim.renderers.renderer import Renderer
from embryosim.segmentation.learned.answers import input_steps
from embryosim.segmentation.learned.network import shipped_model

RATE = 1e-3
RENDERING, MOST_IMAGES = 0.2, 3000
"""The fraction of the time in which images are rendered, and the most that are kept."""
_SCALE_JITTER = 0.13
_PATCHES_OF_A_FRAME = 3


def train(
    config: Config,
    output: Path,
    *,
    minutes: float,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
) -> int:
    """Render and train for `minutes`, write the model, and return its number of dimensions."""
    if not 0 < minutes <= 10_000:
        raise ValueError(f"--minutes must be above 0 and at most 10,000, not {minutes:g}")
    if not (find_spec("torch") and find_spec("onnx")):
        raise ValueError("Training needs PyTorch and ONNX. In the source: pip install '.[train]'")
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise ValueError(f"The model must be a file whose name ends in .onnx, not {output}")
    if output.exists() and not overwrite:
        raise ValueError(f"{output} exists: choose another name, or replace it with --overwrite")
    start = monotonic()

    def done(_: int = 0) -> float:
        fraction = (monotonic() - start) / (60 * minutes)
        progress(int(1000 * min(fraction, 1)), 1000)
        return fraction

    with atomic(output) as staged:
        from embryosim.experiments.training.fitting import fit
        from embryosim.experiments.training.unet import onnx_model, read_weights

        benchmark, rng = Benchmark(config), np.random.default_rng(config.seed)
        renderer, ndim = benchmark.renderer, 2 if benchmark.renderer.shape[0] == 1 else 3
        seen, pool = seen_nuclei(renderer, benchmark.frames), list[Patch]()
        rendered = done() + RENDERING
        while not pool or (done() < rendered and len(pool) < MOST_IMAGES):
            pool += _images_of_a_frame(renderer, seen, ndim, rng)
        if (begun := done()) >= 1:
            raise ValueError(f"Simulating and rendering took all {minutes:g} minutes: allow more")
        weights = fit(
            ndim,
            partial(random_batch, pool, ndim, _varied),
            lambda _: (done() - begun) / (1 - begun),
            seed=config.seed,
            rate=RATE,
            start=read_weights(shipped_model(ndim)),
        )
        staged.write_bytes(onnx_model(weights, ndim))
    return ndim


def _images_of_a_frame(
    renderer: Renderer, seen: np.ndarray, ndim: int, rng: np.random.Generator
) -> list[Patch]:
    """Render parts of a random frame, at about the network's scale and with a contrast of 1."""
    view, row = rng.choice(seen).tolist()
    times, spacing, patches = renderer.specimen.t, np.array(renderer.voxel_size), []
    rows = seen[(seen[:, 0] == view) & (times[seen[:, 1]] == times[row]), 1]
    radius = np.median(renderer.specimen.nuclei["radius"][rows])
    wanted = SHAPES[ndim] * input_steps(spacing, ndim, np.full(3, radius))
    box = np.minimum(np.ceil(wanted), renderer.shape).astype(int)
    for row in rng.choice(rows, _PATCHES_OF_A_FRAME):
        region = region_around(renderer, view, row, box, rng)
        image, _, labels = renderer.frame(int(times[row]), view).render(region, labels=True)
        radii = (
            radius * _proportions(labels, spacing) * rng.lognormal(0, _SCALE_JITTER, 3)[[0, 1, 1]]
        )
        steps = input_steps(spacing, ndim, radii)
        light = resampled(image.astype(np.float32), steps)
        labels = nearest_resampled(labels, steps, light.shape)
        light = (light - light.min()) / contrast_of(Patch(light, labels))
        patches.append(Patch(light.astype(np.float16), labels))
    return patches


def _proportions(labels: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Return the typical nucleus's extent along z, y, x, over that of a ball of its volume."""
    sums = label_sums(labels)
    if len(labels) == 1 or not len(sums.voxels):
        return np.ones(3)
    spread = np.sqrt(centres_and_spreads(sums.moments)[1].diagonal(0, 1, 2)) * spacing
    height, length, width = np.average(spread, axis=0, weights=sums.voxels)
    return (height / np.sqrt(length * width)) ** np.array([2 / 3, -1 / 3, -1 / 3])


def _varied(patch: Patch, ndim: int, rng: np.random.Generator) -> tuple[Patch, float]:
    """Vary the image a little, since no calibration is exact."""
    image = patch.image.astype(np.float32) ** np.float32(rng.uniform(0.85, 1.15))
    image += rng.standard_normal(image.shape, np.float32) * np.float32(0.1 * rng.random() ** 2)
    return Patch(image, patch.labels), 1.0

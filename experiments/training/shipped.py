"""Train a shipped network anew, from simulated images alone.

python -m embryosim.experiments.training.shipped NDIM WORK_FOLDER
"""

from functools import partial
from pathlib import Path
from typing import Final

import numpy as np
import typer

from embryosim.agents.support.atomic import atomic
from embryosim.experiments.commands.terminal import progress_bar
from embryosim.experiments.training.batches import random_batch
from embryosim.experiments.training.degrading import degraded
from embryosim.experiments.training.fitting import fit
from embryosim.experiments.training.patches import Patch
from embryosim.experiments.training.scenes import random_scene
from embryosim.experiments.training.unet import onnx_model
from embryosim.segmentation.learned.network import shipped_model

SEED = 0
SCENES = 6000
STEPS: Final = {2: 68_000, 3: 88_000}
RATE = 2.3e-3


def train_shipped(ndim: int, work: Path) -> None:
    """Replace the package's network. `work` keeps the scenes and a checkpoint to carry on from."""
    work.mkdir(parents=True, exist_ok=True)
    stored = work / f"scenes_{ndim}d.npz"
    if not stored.exists():
        seeds = np.random.default_rng([SEED, ndim]).spawn(SCENES)
        images, labels = zip(*(random_scene(ndim, rng) for rng in seeds), strict=True)
        with atomic(stored) as staged, staged.open("wb") as file:
            np.savez(file, images=images, labels=labels)
    with np.load(stored) as scenes:
        pool = list(map(Patch, scenes["images"], scenes["labels"]))
    with progress_bar("Training") as progress:
        weights = fit(
            ndim,
            partial(random_batch, pool, ndim, degraded),
            lambda step: step / STEPS[ndim],
            seed=SEED,
            rate=RATE,
            checkpoint=work / f"checkpoint_{ndim}d.pt",
            report=lambda fraction, loss: progress(round(fraction * STEPS[ndim]), STEPS[ndim]),
        )
    with atomic(shipped_model(ndim)) as staged:
        staged.write_bytes(onnx_model(weights, ndim))


if __name__ == "__main__":
    typer.run(train_shipped)

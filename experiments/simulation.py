"""Run the embryo that a config describes."""

from collections.abc import Callable

import pandas as pd

from embryosim.experiments.config import Config
from embryosim.models import EmbryoModel, Tracks, read_tracks

Progress = Callable[[int, int], None]
"""Takes the work done and the total."""


def simulate(
    config: Config, *, tracks: pd.DataFrame | Tracks | None = None, progress: Progress | None = None
) -> EmbryoModel:
    """Run the embryo of `config` to its end. `tracks` stand in for those that it names."""
    source = (config.tracks or "zebrafish") if tracks is None else tracks
    read = read_tracks(source, **dict(config.reading))
    model = EmbryoModel(read, random_seed=config.seed, **dict(config.embryo))
    config.kept_frames(model.frames)
    while model.running:
        model.step()
        if progress:
            progress(model.t - model.frames.start + 1, len(model.frames))
    return model

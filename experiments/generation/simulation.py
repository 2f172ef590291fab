"""Run the embryo that a config describes."""

import pandas as pd

from embryosim.agents.nucleus import Nucleus
from embryosim.agents.support.progress import Progress
from embryosim.experiments.config.settings import Config
from embryosim.models import EmbryoModel, Tracks, read_tracks


def tracks_of(config: Config) -> Tracks:
    return read_tracks(config.tracks or "zebrafish", **dict(config.reading))


def new_model(config: Config, tracks: Tracks, agent_class: type[Nucleus] = Nucleus) -> EmbryoModel:
    """Return the model of `config` at its first frame, unless it has none of the wanted frames."""
    model = EmbryoModel(
        tracks, random_seed=config.seed, agent_class=agent_class, **dict(config.embryo)
    )
    config.kept_frames(model.frames)
    return model


def simulate(
    config: Config, *, tracks: pd.DataFrame | Tracks | None = None, progress: Progress | None = None
) -> EmbryoModel:
    """Run the embryo of `config` to its end. `tracks` stand in for those that it names."""
    read = tracks_of(config) if tracks is None else read_tracks(tracks, **dict(config.reading))
    model = new_model(config, read)
    while model.running:
        model.step()
        if progress:
            progress(model.t - model.frames.start + 1, len(model.frames))
    return model

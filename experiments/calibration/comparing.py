"""Render the twins of some real frames."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from embryosim.agents.support.region import Region
from embryosim.agents.support.sampling import evenly
from embryosim.experiments.calibration.estimation import Estimate
from embryosim.experiments.calibration.recording import Recording
from embryosim.experiments.calibration.trust import Comparison, ImageWithTruth
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.renderers.renderer import Renderer

MOST_SIMULATED_ROWS = 500_000
"""A larger embryo is not simulated for the report; its twin's nuclei take the real places."""
_MOST_HELD_OUT, _SHOWN = 4, 4


def held_out_frames(count: int) -> np.ndarray:
    """Return which of a video's fitted frames test the twin. None is first, last or by another."""
    if count < 3:
        return np.empty(0, int)
    first = max(count // 3, 1)
    return first + evenly(count - 1 - first, min(max(count // 4, 1), _MOST_HELD_OUT))


def compare(
    found: Estimate, recording: Recording, config: Config, held_out: np.ndarray, scratch: Path
) -> Iterator[Comparison]:
    """Yield the frames `held_out`, beside a twin that is made without them, and a few others."""
    scenes, path = found.scenes, scratch / "appearance.npz"
    config, renderer = config.updated(appearance=path, dark=found.dark * found.video), None
    shown = evenly(len(scenes), 2 if len(held_out) else _SHOWN)
    if recording.is_video:
        known = np.delete(np.arange(len(scenes)), held_out)
        found.appearance(known, recording.shape).save(path)
        if len(found.survey.table) <= MOST_SIMULATED_ROWS:
            renderer = Benchmark(config).renderer
    for frame in np.union1d(shown, held_out):
        sample, real = scenes[frame].sample, found.table[found.table["t"] == frame]
        if not recording.is_video:
            found.appearance(np.array([frame]), sample.image.shape).save(path)
        own = renderer or Renderer(real.assign(t=sample.t), config)
        exposure = own.frame(sample.t, 0)
        image = exposure.render(Region.of(sample.image.shape, recording.start)).image
        centres = exposure.nuclei["centre"] - recording.start
        centres = centres[
            ((centres > -0.5) & (centres < np.subtract(image.shape, 0.5))).all(axis=1)
        ]
        yield Comparison(
            sample.name,
            ImageWithTruth(sample.image, sample.centres),
            ImageWithTruth(image, centres),
            recording.voxel_size,
            float(found.radii[frame]),
            frame in held_out,
        )

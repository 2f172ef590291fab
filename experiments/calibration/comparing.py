"""Render the twins of some real frames."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from embryosim.agents.support.region import Region
from embryosim.agents.support.sampling import evenly
from embryosim.experiments.calibration.estimation import Estimate
from embryosim.experiments.calibration.samples import within
from embryosim.experiments.calibration.trust import Comparison, ImageWithTruth
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.renderers.renderer import Renderer

MOST_SIMULATED_ROWS = 500_000
"""A larger embryo is not simulated for the report; its twin's nuclei take the real places."""
_SHOWN = 4


def compare(found: Estimate, config: Config, scratch: Path) -> Iterator[Comparison]:
    """Yield the frames that were held out, beside a twin made without them, and a few others."""
    scenes, held_out, path = found.scenes, found.held_out, scratch / "appearance.npz"
    config, renderer = config.updated(appearance=path, dark=found.dark * found.video), None
    recording, shown = found.survey.recording, evenly(len(scenes), 2 if len(held_out) else _SHOWN)
    if found.video:
        found.appearance(found.known, recording.shape).save(path)
        if len(found.survey.table) <= MOST_SIMULATED_ROWS:
            renderer = Benchmark(config).renderer
    for frame in np.union1d(shown, held_out):
        sample, real = scenes[frame].sample, found.table[found.table["t"] == frame]
        if not found.video:
            found.appearance(np.array([frame]), sample.image.shape).save(path)
        own = renderer or Renderer(real.assign(t=sample.t), config)
        exposure = own.frame(sample.t, 0)
        image = exposure.render(Region.of(sample.image.shape, recording.start)).image
        centres = exposure.nuclei["centre"] - recording.start
        yield Comparison(
            sample.name,
            ImageWithTruth(sample.image, sample.centres),
            ImageWithTruth(image, centres[within(centres, image.shape)]),
            recording.voxel_size,
            float(found.radii[frame]),
            frame in held_out,
        )

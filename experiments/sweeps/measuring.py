"""The work of one run: make the data, apply the method, and score it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile

from embryosim.agents.support.images.frames import ImageFrame, list_frames
from embryosim.agents.support.images.masks import instance_labels
from embryosim.agents.support.images.reading import Image
from embryosim.agents.table import POSITION
from embryosim.experiments.config.settings import Config
from embryosim.experiments.evaluation.evaluating import Evaluation, evaluate
from embryosim.experiments.evaluation.masks import Measurer
from embryosim.experiments.evaluation.opening import open_side
from embryosim.experiments.evaluation.pairing import with_images
from embryosim.experiments.evaluation.sides import Side
from embryosim.experiments.evaluation.simulations import VOXEL_POSITION
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.generating import generate
from embryosim.experiments.generation.simulation import simulate
from embryosim.experiments.sweeps.methods import call, load, run_command
from embryosim.experiments.sweeps.plan import Run
from embryosim.models import fidelity
from embryosim.segmentation import segment

_TABLES = (".csv", ".tsv", ".gz", ".parquet", ".xml", ".geff", ".mastodon")


class Measurement:
    """`scratch` is an empty folder that is removed afterwards."""

    def __init__(self, run: Run, scratch: Path) -> None:
        self.sweep, self.run, self.config, self.scratch = run.sweep, run, run.config, scratch
        self.seconds = 0.0

    def scores(self) -> dict[str, Any]:
        """Return the scores, and the `seconds` that the method or the embryo took."""
        if self.sweep.score == "embryo":
            return self._fidelity() | {"seconds": self.seconds}
        truth, facts = self._truth(), {}
        if not self.sweep.images:
            facts["voxel"] = " × ".join(f"{side:g}" for side in truth.voxel_size or ())
        evaluation = self._command(truth) if self.sweep.command else self._functions(truth)
        return evaluation.scores | facts | {"seconds": self.seconds}

    @contextmanager
    def _timed(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start

    def _fidelity(self) -> dict[str, float]:
        with self._timed():
            model = simulate(self.config)
        nuclei = model.nuclei[model.nuclei["t"].isin(self.config.kept_frames(model.frames))]
        fraction, rate = model.learned.fraction, model.settings.frame_rate
        return fidelity(model.tracks, nuclei, fraction=fraction, frame_rate=rate)

    def _truth(self) -> Side:
        if self.sweep.images is None:
            if self._benchmark.lineage(0).empty:
                raise ValueError("no nucleus is in the field of view; see shape and voxel_size")
            return open_side(self._benchmark, "the truth", view=0)
        truth = open_side(self.sweep.labels, "the labels", axes=self.sweep.axes)
        images = list_frames(self.sweep.images, channel=self.sweep.channel, axes=self.sweep.axes)
        truth = with_images(truth, truth, images)
        truth.voxel_size = self.config.field.voxel_size or truth.voxel_size
        return truth

    @property
    def _benchmark(self) -> Benchmark:
        """With its frames stated, so that `generate` leaves none out for a command."""
        return _benchmark(self.config.updated(frames=self.config.frames or ":").model_dump_json())

    def _functions(self, truth: Side) -> Evaluation:
        if self.sweep.segmenter == "truth" and truth.table is not None:  # nothing is rendered
            voxels = truth.table[VOXEL_POSITION].set_axis(POSITION, axis=1)
            detections = truth.table[["t", "radius"]].join(voxels * np.array(truth.voxel_size))
            tracks = self._track(detections, planar=self._benchmark.renderer.shape[0] == 1)
            return evaluate(replace(truth, labels=()), tracks, coordinates="image")
        labels = truth.labels
        if self.sweep.segmenter != "truth":
            labels = [self._segment(truth, t) for t in range(len(truth.images))]
        result = Side(name="the result", labels=labels)
        if not self.sweep.tracker:
            return evaluate(truth, result)
        objects = Measurer(truth.voxel_size, tick=lambda: None)(labels)
        if objects.true.empty:
            return evaluate(truth, result, linked=True)
        tracks = self._track(objects.true, planar=objects.fields[0].planar)
        size = tuple(objects.fields[0].spacing)
        return evaluate(truth, result, tracks=tracks, coordinates="image", voxel_size=size)

    def _segment(self, truth: Side, t: int) -> ImageFrame:
        """Segment one frame, and keep its labels on disk."""
        read = truth.images[t].read()
        image, stated, seed = np.asarray(read.frames[0]), read.spacing, self.config.seed
        spacing = truth.voxel_size[-image.ndim :] if truth.voxel_size else stated
        if self.sweep.segmenter:
            offered = {"spacing": spacing or (1.0,) * image.ndim, "seed": seed}
            with self._timed():
                labels = call(self.sweep.segmenter, image, offered, self.run.options["segmenter"])
        else:
            options = self.run.options["segmentation"]
            with self._timed():
                labels = segment(image, spacing=spacing, random_seed=seed, **options)
        name, path = f"what the segmenter made of {truth.images[t].name}", self.scratch / f"{t}.tif"
        if not hasattr(labels, "shape"):
            raise ValueError(f"the segmenter returned a {type(labels).__name__}, not an array")
        labels = instance_labels(labels, name)[0]
        tifffile.imwrite(path, labels, photometric="minisblack", compression="zstd")
        return ImageFrame(name, lambda: Image([tifffile.imread(path)], spacing, (), bool(spacing)))

    def _track(self, objects: pd.DataFrame, *, planar: bool) -> pd.DataFrame:
        """Hand the tracker the detections, in an order that tells nothing of their identity."""
        detections = objects[["t", *POSITION, "radius"]].assign(**({"z": 0.0} if planar else {}))
        detections = detections.sort_values(["t", *POSITION], ignore_index=True)
        offered = {"seed": self.config.seed}
        with self._timed():
            tracks = call(self.sweep.tracker, detections, offered, self.run.options["tracker"])
        if not isinstance(tracks, pd.DataFrame):
            raise ValueError(f"the tracker returned a {type(tracks).__name__}, not a DataFrame")
        return tracks

    def _command(self, truth: Side) -> Evaluation:
        images, folder = self.sweep.images, self.scratch / "result"
        if images is None:
            truth = open_side(generate(self._benchmark, self.scratch / "data"), "data", view=0)
            zarr = "ctc" not in self.config.formats and "ome-zarr" in self.config.formats
            images = self.scratch / "data" / ("01.ome.zarr" if zarr else "01")
        folder.mkdir()
        size = truth.voxel_size or truth.images[0].read().spacing or (1, 1, 1)
        values = {"images": images, "result": folder, "seed": self.config.seed, "voxel_size": size}
        with self._timed():
            run_command(self.sweep.command or (), values | self.run.options["command"])
        if not any(folder.iterdir()):
            raise ValueError("the command wrote nothing into {result}")
        result = open_side(folder, "the result")
        tables = [path for path in folder.glob("tracks.*") if path.suffix in _TABLES]
        tracks = tables[0] if tables and result.labels else None
        return evaluate(truth, result, tracks=tracks, coordinates=self.sweep.coordinates)


@lru_cache(maxsize=1)
def _benchmark(config: str) -> Benchmark:
    """Runs that differ only in their method's options share one simulation."""
    return Benchmark(Config.model_validate_json(config))


def forget_earlier_runs() -> None:
    """Read the user's tracks and code anew."""
    _benchmark.cache_clear()
    load.cache_clear()

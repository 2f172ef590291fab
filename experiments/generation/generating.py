"""Write a benchmark into a folder, safely: it can be stopped at any moment and carried on."""

import hashlib
import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.atomic import atomic
from embryosim.agents.support.progress import Progress
from embryosim.agents.table import COLUMNS
from embryosim.experiments.config.files import anchored, config_text, input_files
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation import output_folder
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.dataset import (
    BIGSTITCHER,
    INPUTS,
    REPORT,
    STAGING,
    TABLE,
    Dataset,
    generated_paths,
    sequence_name,
)
from embryosim.experiments.generation.exports import export_tracks
from embryosim.experiments.generation.rendering import RenderJob
from embryosim.experiments.generation.sizes import dataset_bytes, readable
from embryosim.experiments.generation.workers import Workers
from embryosim.experiments.reports.dataset import write_report
from embryosim.models import write_tracks
from embryosim.renderers.formats.bigstitcher import write_bigstitcher
from embryosim.renderers.formats.ctc import MAX_LABEL, lineage_path, write_lineage


def generate(
    source: Config | Benchmark,
    folder: str | PathLike[str],
    *,
    overwrite: bool = False,
    workers: Workers | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Write the dataset of `source` into `folder`, or finish the one that was begun there.

    A folder with another dataset needs `overwrite`; one with other data is always refused.
    """
    folder = Path(folder).resolve()
    output_folder.stored_fingerprint(folder)
    benchmark = source if isinstance(source, Benchmark) else Benchmark(source)
    config, inputs = _self_contained(benchmark.config)
    fingerprint = _fingerprint(benchmark, config, inputs)
    resumed = output_folder.check_fingerprint(folder, fingerprint, overwrite=overwrite)
    _check_labels(benchmark)
    _check_room(benchmark, folder)
    if not resumed:
        planned = generated_paths(config, len(benchmark.frames))
        output_folder.check_replaceable(folder, planned, config.tracks)
        output_folder.check_inputs_replaceable(folder, inputs)
    workers = workers or Workers()
    workers.check()
    text = config_text(config, _derived(benchmark, fingerprint))
    try:
        with output_folder.claimed(folder, fingerprint, text, inputs, overwrite=overwrite):
            (folder / REPORT).unlink(missing_ok=True)
            job = RenderJob(benchmark.renderer, benchmark.frames, config, folder, folder / STAGING)
            job.run(workers, progress or (lambda done, total: None))
            _write_ground_truth(benchmark, job, folder)
            write_report(folder / REPORT, benchmark, job.previews)
    except OSError as error:
        raise OSError(
            f"Writing into {folder} failed ({error}). If the disk is full, make room: "
            "the same command carries on"
        ) from error
    return Dataset(folder)


def _write_ground_truth(benchmark: Benchmark, job: RenderJob, folder: Path) -> None:
    config, renderer = benchmark.config, benchmark.renderer
    with atomic(folder / TABLE) as staged:
        write_tracks(benchmark.nuclei, staged)
    for (view, _), writer in job.tiffs.items():
        write_lineage(folder / lineage_path(writer.sequence.name), benchmark.lineage(view))
    for view in range(len(renderer.views)) if config.track_formats else ():
        export_tracks(benchmark.tracks(view), config.track_formats, folder, renderer, view)
    if "bigstitcher" in config.formats:
        views = range(len(renderer.views))
        writers = [[job.tiffs[view, channel] for channel in renderer.channels] for view in views]
        write_bigstitcher(folder / BIGSTITCHER, writers, renderer.channels)


def _self_contained(config: Config) -> tuple[Config, dict[str, bytes]]:
    """Return the config as the dataset stores it, and the input files that go along with it."""
    config, inputs = anchored(config, Path.cwd()), {}
    for key, path in input_files(config).items():
        if path.is_file():
            name = key.partition(".")[2] + path.suffix.lower()
            inputs[name] = path.read_bytes()
            config = config.updated({key: f"{INPUTS}/{name}"})
    return config, inputs


def _fingerprint(benchmark: Benchmark, config: Config, inputs: dict[str, bytes]) -> str:
    """Digest all that the bytes depend on; where the tracks are kept is no part of it."""
    settings = config.updated(tracks=None, links_file=None).model_dump(mode="json")
    digest = hashlib.sha256(json.dumps([settings, benchmark.derived], sort_keys=True).encode())
    tracks, table = benchmark.model.tracks, benchmark.renderer.specimen.table
    columns = (table[name].to_numpy() for name in (*COLUMNS, "brightness"))
    for array in (tracks.t, tracks.positions, tracks.links, *columns):
        digest.update(np.ascontiguousarray(array).data)
    for content in inputs.values():
        digest.update(content)
    return digest.hexdigest()


def _derived(benchmark: Benchmark, fingerprint: str) -> dict[str, Any]:
    views = [
        {"name": sequence_name(number), "angle": view.angle, "affine": view.affine.tolist()}
        for number, view in enumerate(benchmark.renderer.views)
    ]
    frames = [int(benchmark.frames.start), int(benchmark.frames.stop)]
    return {"fingerprint": fingerprint, "frames": frames, **benchmark.derived, "views": views}


def _check_labels(benchmark: Benchmark) -> None:
    labels = max(map(len, benchmark.renderer.lineages))
    if labels > MAX_LABEL and "ctc" in benchmark.config.formats:
        raise ValueError(
            f"The run has {labels:,} tracks, and the Cell Tracking Challenge's masks hold "
            f"{MAX_LABEL:,}: use --format ome-zarr, or a smaller fraction"
        )


def _check_room(benchmark: Benchmark, folder: Path) -> None:
    size = dataset_bytes(benchmark.config, benchmark.renderer, benchmark.frames)
    room = output_folder.bytes_free(folder) + output_folder.bytes_held(folder)
    if size > room:
        raise ValueError(
            f"The dataset needs about {readable(size)}, and the disk has {readable(room)} free: "
            "choose fewer frames, a smaller shape or a larger voxel size"
        )

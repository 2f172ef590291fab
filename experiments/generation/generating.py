"""Write a benchmark into a folder, safely: it can be stopped at any moment and carried on."""

import shutil
import warnings
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from embryosim.agents.support.atomic import atomic
from embryosim.agents.support.output.fingerprints import fingerprint
from embryosim.agents.support.output.folder import UNFINISHED, OutputFolder, in_the_way
from embryosim.agents.support.output.record import size_of
from embryosim.agents.support.progress import Progress
from embryosim.experiments.config.files import anchored, config_text, input_files
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.dataset import (
    BEADS,
    BIGSTITCHER,
    CONFIG,
    INPUTS,
    REPORT,
    TABLE,
    TRUE_BIGSTITCHER,
    Dataset,
    generated_paths,
    psf_path,
    sequence_name,
)
from embryosim.experiments.generation.exports import export_tracks
from embryosim.experiments.generation.fiducials import write_psf
from embryosim.experiments.generation.rendering import RenderJob
from embryosim.experiments.generation.sizes import dataset_bytes, readable
from embryosim.experiments.generation.unrecorded import recognise
from embryosim.experiments.generation.workers import Workers
from embryosim.experiments.reports.dataset import write_report
from embryosim.models import write_tracks
from embryosim.models.tracks.formats.table import write_csv
from embryosim.renderers.formats.bigstitcher import write_bigstitcher
from embryosim.renderers.formats.ctc import MAX_LABEL, lineage_path, write_lineage
from embryosim.renderers.formats.ome_zarr import foreign_groups
from embryosim.renderers.scene.views import FUSED

_NAME = ""
"""A folder holds one dataset, so its record needs no name."""


def generate(
    source: Config | Benchmark,
    folder: str | PathLike[str],
    *,
    overwrite: bool = False,
    workers: Workers | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Write a dataset of images with their ground truth, or finish one that was begun.

    If neither `frames` nor `voxel_size` is set and the whole run would pass 10 GB, only the frames
    with most nuclei are written, with a warning. `frames=":"` writes all.

    Parameters
    ----------
    source : Config or Benchmark
        What to write.
    folder : str or path
        Where to write. A folder with other data and no dataset is always refused.
    overwrite : bool, default False
        Replace the dataset that is there. Files that embryosim did not write stay.
    workers : Workers, optional
        Where the images are rendered. By default, in one thread for each core.
    progress : callable, optional
        Is called with the number of blocks that are done, and their total.

    Returns
    -------
    Dataset
        The finished folder, opened.

    Examples
    --------
    >>> from embryosim.experiments import Config, generate
    >>> dataset = generate(Config(frames="0:2", fraction=0.1, shape=(8, 32, 32)), "out")
    >>> len(dataset.labels())
    2
    """
    dataset_folder(folder)
    whole = source if isinstance(source, Benchmark) else Benchmark(source)
    benchmark, shortened = whole.within_size()
    if shortened:
        warnings.warn(f'{shortened} Set frames=":" to get all.', stacklevel=2)
    config, inputs = _self_contained(benchmark.config)
    output = dataset_folder(folder, overwrite=overwrite, inputs=list(inputs))
    path, mark, workers = output.path, _fingerprint(benchmark), workers or Workers()
    if not overwrite and output.is_done(_NAME, mark):
        return Dataset(path)
    first = {Path(CONFIG): config_text(config, _derived(benchmark)).encode()} | {
        name: content for name, content in inputs.items() if not _is_users(output, name, content)
    }
    paths = [*first, *generated_paths(config, len(benchmark.frames))]
    _check_labels(benchmark)
    with output.claimed():
        _check_replaceable(output, mark, paths, config)
        _check_room(benchmark, output)
        workers.check()
        with output.in_place(_NAME, mark, paths, needed=first) as staging:
            for name, content in first.items():
                with atomic(path / name) as staged:
                    staged.write_bytes(content)
            (path / REPORT).unlink(missing_ok=True)
            job = RenderJob(benchmark.renderer, benchmark.frames, config, path, staging)
            job.run(workers, progress or (lambda done, total: None))
            _write_ground_truth(benchmark, job, path)
            write_report(path / REPORT, benchmark, job.previews)
    return Dataset(path)


def dataset_folder(
    folder: str | PathLike[str], *, overwrite: bool = False, inputs: list[Path] | None = None
) -> OutputFolder:
    """Return the folder for a dataset with copies of `inputs`, unless it holds other data."""
    unrecorded = partial(recognise, inputs=inputs or ())
    return OutputFolder(
        folder, "dataset", overwrite=overwrite, recognise=unrecorded, editable=[CONFIG]
    )


def _write_ground_truth(benchmark: Benchmark, job: RenderJob, folder: Path) -> None:
    config, renderer = benchmark.config, benchmark.renderer
    with atomic(folder / TABLE) as staged:
        write_tracks(benchmark.nuclei, staged)
    for (view, _), writer in job.tiffs.items():
        lineage = benchmark.lineage(0 if view == FUSED else view)
        write_lineage(folder / lineage_path(writer.series.name), lineage)
    views = range(len(renderer.views))
    for view in views:
        write_psf(folder / psf_path(view), benchmark.psf(view), renderer.voxel_size)
    if config.specimen.beads:
        with atomic(folder / BEADS) as staged:
            write_csv(benchmark.beads, staged)
    for view in views if config.track_formats else ():
        table, count = benchmark.tracks(view), len(benchmark.frames)
        export_tracks(table, config.track_formats, folder, renderer, view, count)
    if "bigstitcher" in config.formats:
        writers = [[job.tiffs[view, channel] for channel in renderer.channels] for view in views]
        psfs = [psf_path(view).name for view in views]
        for name, nominal in ((BIGSTITCHER, True), (TRUE_BIGSTITCHER, False)):
            write_bigstitcher(folder / name, writers, renderer.channels, psfs, nominal=nominal)


def _self_contained(config: Config) -> tuple[Config, dict[Path, bytes]]:
    """Return the config as the dataset stores it, and the input files that go along with it."""
    config, inputs = anchored(config, Path.cwd()), {}
    for key, path in input_files(config).items():
        if path.is_file():
            name = Path(INPUTS, key.partition(".")[2] + path.suffix.lower())
            inputs[name] = path.read_bytes()
            config = config.updated({key: name.as_posix()})
    return config, inputs


def _is_users(output: OutputFolder, name: Path, content: bytes) -> bool:
    """Tell whether the user has put this very input in its place already."""
    path = output.path / name
    return path.is_file() and path not in output.files(_NAME) and path.read_bytes() == content


def _fingerprint(benchmark: Benchmark) -> str:
    """Digest all that the images and the truth depend on, but not where the inputs are kept."""
    settings = benchmark.config.updated(tracks=None, links_file=None).model_dump()
    del settings["from_presets"]
    return fingerprint(settings, benchmark.derived, benchmark.renderer.specimen.table)


def _derived(benchmark: Benchmark) -> dict[str, Any]:
    views = [
        {"name": sequence_name(number), "angle": view.angle, "affine": view.affine.tolist()}
        | ({} if view == view.nominal else {"nominal_affine": view.nominal.affine.tolist()})
        for number, view in enumerate(benchmark.renderer.views)
    ]
    frames = [int(benchmark.frames.start), int(benchmark.frames.stop)]
    derived = {"frames": frames, **benchmark.derived, "views": views}
    if benchmark.config.field.fused_truth:
        grid = benchmark.renderer.grid(FUSED)
        sides = {"voxel_size": list(grid.voxel_size), "shape": list(grid.shape)}
        derived["fused"] = sides | {"affine": grid.affine.tolist()}
    return derived


def _check_labels(benchmark: Benchmark) -> None:
    labels = max(map(len, benchmark.renderer.lineages))
    if labels > MAX_LABEL and "ctc" in benchmark.config.formats:
        raise ValueError(
            f"The run has {labels:,} tracks, and the Cell Tracking Challenge's masks hold "
            f"{MAX_LABEL:,}: use --format ome-zarr, or a smaller fraction"
        )


def _check_replaceable(output: OutputFolder, mark: str, paths: list[Path], config: Config) -> None:
    if output.continues(_NAME, mark):
        output.check(_NAME, mark, paths)
        return
    sources = [config.tracks, config.reading.links_file, *input_files(config).values()]
    output.check(
        _NAME, mark, paths, inputs=[Path(s) for s in sources if s and Path(s).is_absolute()]
    )
    for store in output.files(_NAME):
        for group in foreign_groups(store) if store.suffix == ".zarr" else ():
            raise ValueError(in_the_way(group))


def _check_room(benchmark: Benchmark, output: OutputFolder) -> None:
    size = dataset_bytes(benchmark.config, benchmark.renderer, benchmark.frames)
    held = [*output.files(_NAME), *(output.path / UNFINISHED).glob("*.zarr")]
    room = shutil.disk_usage(output.path).free + sum(map(size_of, held))
    if size > room:
        raise ValueError(
            f"The dataset needs about {readable(size)}, and the disk has {readable(room)} free: "
            "choose fewer frames, a smaller shape or a larger voxel size"
        )

"""Write a benchmark into a folder, safely: it can be stopped at any moment and carried on."""

import shutil
import warnings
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
from embryosim.experiments.generation.rendering import RenderJob
from embryosim.experiments.generation.sizes import dataset_bytes, readable
from embryosim.experiments.generation.unrecorded import recognise
from embryosim.experiments.generation.workers import Workers
from embryosim.experiments.reports.dataset import write_report
from embryosim.models import write_tracks
from embryosim.models.tracks.formats.table import write_csv
from embryosim.renderers.formats.bigstitcher import write_bigstitcher
from embryosim.renderers.formats.ctc import MAX_LABEL, write_lineage
from embryosim.renderers.formats.imagej import write_imagej
from embryosim.renderers.formats.names import lineage_path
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
    output = DatasetFolder(folder, overwrite=overwrite)
    whole = source if isinstance(source, Benchmark) else Benchmark(source)
    benchmark, shortened = whole.within_size()
    if shortened:
        warnings.warn(f'{shortened} Set frames=":" to get all.', stacklevel=2)
    output.write(benchmark, workers or Workers(), progress or (lambda done, total: None))
    return Dataset(output.path)


class DatasetFolder(OutputFolder):
    """Refuses a folder with other data at once, and so before the embryo is simulated."""

    def __init__(self, path: str | PathLike[str], *, overwrite: bool) -> None:
        self._inputs: dict[Path, bytes] = {}
        super().__init__(
            path,
            "dataset",
            overwrite=overwrite,
            recognise=lambda folder: recognise(folder, self._inputs),
            editable=[CONFIG],
        )

    def write(self, benchmark: Benchmark, workers: Workers, progress: Progress) -> None:
        """Write what is missing of all the frames of `benchmark`."""
        (config, self._inputs), mark = _self_contained(benchmark.config), _fingerprint(benchmark)
        if not self.overwrite and self.is_done(_NAME, mark):
            return
        _check_labels(benchmark)
        with self.claimed():
            first = {Path(CONFIG): config_text(config, _derived(benchmark)).encode()}
            first |= {name: data for name, data in self._inputs.items() if not self._is_users(name)}
            paths = [*first, *generated_paths(config, len(benchmark.frames))]
            self._check_replaceable(mark, paths, config)
            self._check_room(dataset_bytes(config, benchmark.renderer, benchmark.frames))
            workers.check()
            with self.in_place(_NAME, mark, paths, needed=first) as staging:
                for name, content in first.items():
                    with atomic(self.path / name) as staged:
                        staged.write_bytes(content)
                (self.path / REPORT).unlink(missing_ok=True)
                job = RenderJob(benchmark.renderer, benchmark.frames, config, self.path, staging)
                job.run(workers, progress)
                _write_ground_truth(benchmark, job, self.path)
                write_report(self.path / REPORT, benchmark, job.previews)

    def _is_users(self, name: Path) -> bool:
        """Tell whether the user has put this very input in its place already."""
        path = self.path / name
        is_foreign = path.is_file() and path not in self.files(_NAME)
        return is_foreign and path.read_bytes() == self._inputs[name]

    def _check_replaceable(self, mark: str, paths: list[Path], config: Config) -> None:
        if self.continues(_NAME, mark):
            return self.check(_NAME, mark, paths)
        named = filter(
            None, [config.tracks, config.reading.links_file, *input_files(config).values()]
        )
        self.check(_NAME, mark, paths, inputs=filter(Path.is_absolute, map(Path, named)))
        for store in self.files(_NAME):
            if store.suffix == ".zarr" and (groups := foreign_groups(store)):
                raise ValueError(in_the_way(groups[0]))

    def _check_room(self, size: int) -> None:
        held = [*self.files(_NAME), *(self.path / UNFINISHED).glob("*.zarr")]
        room = shutil.disk_usage(self.path).free + sum(map(size_of, held))
        if size > room:
            raise ValueError(
                f"The dataset needs about {readable(size)}, and the disk has {readable(room)} "
                "free: choose fewer frames, a smaller shape or a larger voxel size"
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
        write_imagej(folder / psf_path(view), [benchmark.psf(view)], renderer.voxel_size)
        if config.track_formats:
            export_tracks(benchmark, view, folder)
    if config.specimen.beads:
        with atomic(folder / BEADS) as staged:
            write_csv(benchmark.beads, staged)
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

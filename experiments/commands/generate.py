"""`embryosim generate`: simulate and render."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from embryosim.experiments.commands import options

if TYPE_CHECKING:
    from embryosim.experiments.config.settings import Config
    from embryosim.experiments.generation.benchmark import Benchmark
    from embryosim.experiments.generation.workers import Workers

_MISSCORED_LABELS = 2**15
_FEWEST_PIXELS_IN_A_RADIUS = 2
_PLAUSIBLE_RADII = (0.2, 200)


def generate(
    output: options.FolderOption,
    tracks: options.TracksArgument = None,
    config_file: options.ConfigOption = None,
    assignments: options.SetOption = None,
    presets: options.PresetOption = None,
    fraction: options.FractionOption = None,
    seed: options.SeedOption = None,
    frames: options.FramesOption = None,
    voxel_size: Annotated[
        str | None, typer.Option(metavar="Z,Y,X", help="In µm. Y,X does for 2D.")
    ] = None,
    shape: Annotated[
        str | None,
        typer.Option(metavar="Z,Y,X", help="Voxels, centred on the embryo. Y,X gives 2D."),
    ] = None,
    psf: Annotated[
        str | None, typer.Option(metavar="FILE", help="A measured PSF, gaussian or diffraction.")
    ] = None,
    views: Annotated[
        str | None, typer.Option(metavar="0,180", help="Angles about y, in degrees.")
    ] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="NAME", help="ctc, ome-zarr or bigstitcher; repeatable."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the dataset in DIR.")
    ] = False,
    threads: Annotated[
        int | None, typer.Option(metavar="N", help="Threads in each process. [default: all cores]")
    ] = None,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
) -> None:
    """Simulate an embryo and render it, with exact ground truth. Run it again to carry on."""
    config = options.build_config(
        config_file,
        presets,
        assignments,
        tracks=tracks,
        fraction=fraction,
        seed=seed,
        frames=frames,
        voxel_size=options.numbers(voxel_size),
        shape=options.numbers(shape),
        psf=psf,
        views=options.numbers(views),
        formats=formats,
    )
    from embryosim.experiments.generation.workers import Workers

    where = Workers(threads=threads, processes=workers, scheduler=scheduler)
    with ExitStack() as stack:
        if workers and sys.platform == "linux":  # elsewhere, forking is not safe
            from embryosim.experiments.generation.cluster import forking

            stack.enter_context(forking("embryosim.experiments.generation.ready_worker", where))
        _write(config, output, where, overwrite, is_2d=len(options.numbers(voxel_size) or ()) == 2)


def _write(config: "Config", output: Path, where: "Workers", overwrite: bool, is_2d: bool) -> None:
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.generation.benchmark import Benchmark
    from embryosim.experiments.generation.dataset import REPORT
    from embryosim.experiments.generation.generating import DatasetFolder
    from embryosim.renderers.compiling import compiling_ahead

    folder = DatasetFolder(output, overwrite=overwrite)
    with compiling_ahead():
        with progress_bar("Simulating") as progress:
            benchmark, shortened = Benchmark(config, progress=progress).within_size()
        if is_2d and benchmark.renderer.shape[0] > 1:
            raise ValueError(
                "The images are 3D, so --voxel-size needs Z,Y,X. `--shape Y,X` gives 2D"
            )
        console.print("\n".join(_summary(benchmark)))
        if shortened:
            console.print(f"Note: {shortened} For all of them, add `--frames :`.")
        with progress_bar("Rendering") as progress:
            folder.write(benchmark, where, progress)
    console.print(f"Done. See {output / REPORT}")


def _summary(benchmark: "Benchmark") -> list[str]:
    from embryosim.experiments.reports.dataset import facts

    config, renderer, model = benchmark.config, benchmark.renderer, benchmark.model
    small, radius = renderer.specimen.small_radius, config.embryo.radius
    is_twin = bool(renderer.imitation and renderer.imitation.twin)
    notes = list(model.tracks.notes if model else ())
    if small < _FEWEST_PIXELS_IN_A_RADIUS * min(renderer.voxel_size):
        notes.append("Small nuclei are under 4 pixels across; see --voxel-size and --shape.")
    if not (is_twin or _PLAUSIBLE_RADII[0] < small < _PLAUSIBLE_RADII[1]):
        notes.append("No nucleus has such a radius. If the tracks are not in µm, set `scale`.")
    if radius and model and model.mode == "simulate" and radius > model.learned.spacing.min():
        notes.append(
            f"Nuclei of radius {radius:g} µm do not fit among the real ones, so the embryo swells; "
            "`--set radius=auto` learns their size."
        )
    if not all(len(benchmark.lineage(view)) for view in range(len(renderer.views))):
        notes.append("No nucleus reaches into the field of view; see --shape and --voxel-size.")
    if config.field.crop and not is_twin and not renderer.row_labels[0].all():
        notes.append("The field holds only a part of the embryo; see `crop` and --shape.")
    if "ctc" in config.formats and max(map(len, renderer.lineages)) >= _MISSCORED_LABELS:
        notes.append(
            "py-ctcmetrics misscores labels from 32,768 up; `embryosim evaluate` does not."
        )
    lines = [f"{name:<11}{value}" for name, value in facts(benchmark).items()]
    return lines + [f"Note: {note}" for note in notes]

"""`embryosim sweep`: a batch run over any settings."""

from pathlib import Path
from typing import Annotated

import typer

from embryosim.experiments.commands import options


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The grid and the method.")],
    output: options.FolderOption,
    workers: Annotated[
        int | None,
        typer.Option(
            "--workers", "--processes", metavar="N", help="Runs at a time, each in its own process."
        ),
    ] = None,
    scheduler: options.SchedulerOption = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Drop the runs in DIR that are not of this sweep.")
    ] = False,
) -> None:
    """Score a method or the embryo over a grid of settings. Run it again to carry on.

    \b
    An example of FILE.toml:
      replicates = 3
      [settings]
      frames = "0:2"
      [grid]
      photons = [10, 30, 100]
      segmentation.method = ["cover", "otsu"]
    """
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.generation.workers import Workers
    from embryosim.experiments.sweeps import sweeping
    from embryosim.experiments.sweeps.outcomes import LOG, PAGE
    from embryosim.experiments.sweeps.report import summary

    where = Workers(processes=workers, scheduler=scheduler)
    with progress_bar("Sweeping") as progress:
        table = sweeping.sweep(file, output, workers=where, overwrite=overwrite, progress=progress)
    errors = table["error"][table["error"] != ""]
    if len(errors) == len(table):
        raise ValueError(f"Every run failed (see {output / LOG}). The first: {errors.iloc[0]}")
    print(summary(table).to_string(index=False, max_rows=60))
    if len(errors):
        console.print(f"{len(errors)} of {len(table)} runs failed. The first: {errors.iloc[0]}")
    console.print(f"Done. See {output / PAGE}")

"""`embryosim evaluate`: score a segmentation or a tracking."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from embryosim.experiments.commands import options


def evaluate(
    truth: Annotated[
        Path,
        typer.Argument(help="A generated dataset, Challenge ground truth, label images or tracks."),
    ],
    result: Annotated[
        Path, typer.Argument(help="Label images, a folder with res_track.txt, or point tracks.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="PAGE.html, or a folder for the page and the tables."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
    view: Annotated[
        str | None, typer.Option(metavar="02", help="The dataset's view. [default: 01]")
    ] = None,
    tracks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A tracker's table for RESULT's labels.")
    ] = None,
    coordinates: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Of point tracks: voxels; image (µm from the first voxel); or table (as in the "
            "truth's table).",
        ),
    ] = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column of --tracks that holds labels.")
    ] = None,
    linked: Annotated[
        bool, typer.Option("--linked", help="Labels follow nuclei, without a list of tracks.")
    ] = False,
    max_distance: Annotated[
        float | None,
        typer.Option(metavar="µm", help="From a nucleus to its point. [default: its radius]"),
    ] = None,
    voxel_size: Annotated[str | None, typer.Option(metavar="Z,Y,X", help="In µm.")] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The images, for the page's pictures.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="How to read tracks: columns.x=east."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
) -> None:
    """Score a segmentation or a tracking, and show where it fails."""
    from embryosim.experiments.evaluation.summary import check_output, score_rows

    if view is not None and not re.fullmatch(r"(?!00)[0-9]{2}", view):
        raise ValueError(f"--view takes the name of a view's folder, as 01 or 02, not {view!r}")
    if output:
        check_output(output, overwrite=overwrite)
    reading = options.parse_assignments(assignments)
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.evaluation import evaluating

    with progress_bar("Comparing") if console.is_terminal else nullcontext() as progress:
        evaluation = evaluating.evaluate(
            truth,
            result,
            tracks=tracks,
            images=images,
            progress=progress,
            view=view and int(view) - 1,
            coordinates=coordinates,
            label_column=label_column,
            linked=linked,
            max_distance=max_distance,
            voxel_size=options.numbers(voxel_size),
            reading={key.removeprefix("reading."): value for key, value in reading.items()},
        )
    if as_json:
        print(evaluation.to_json())
    else:
        for name, value, meaning in score_rows(evaluation.scores):
            print(f"{name:<20}{value:>7}  {meaning}")
        if findings := evaluation.findings:
            print("", *findings, sep="\n")
        for note in evaluation.notes:
            console.print(f"Note: {note}")
    if output:
        console.print(f"See {evaluation.save(output, overwrite=overwrite)}")

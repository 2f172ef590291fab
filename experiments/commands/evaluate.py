"""`embryosim evaluate`: score a segmentation, a tracking or a fusion, or compare several."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from embryosim.experiments.commands import options

_OPTIONS_OF_TASK = {"fusion": ("view", "voxel_size", "axes", "channel"), "registration": ()}


def evaluate(
    truth: Annotated[
        Path,
        typer.Argument(metavar="TRUTH", help="A dataset, Challenge truth, label images or tracks."),
    ],
    results: Annotated[
        list[Path],
        typer.Argument(
            metavar="RESULT...",
            help="Label images, a folder with res_track.txt, or points; see --task for others. "
            "Several are compared.",
        ),
    ],
    task: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="What RESULT is: nuclei (labels or tracks); fusion (fused, deconvolved or "
            "denoised images); or registration (BigStitcher's XML, or matrices).",
        ),
    ] = "nuclei",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="PAGE.html, or a folder for the page and the tables."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
    view: Annotated[
        str | None, typer.Option(metavar="02", help="The dataset's view. [default: 01]")
    ] = None,
    tracks: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A tracker's table for RESULT's labels. Repeat it to compare trackers, or to give "
            "each RESULT its own.",
        ),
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
    margin: Annotated[
        float | None,
        typer.Option(
            metavar="µm",
            help="Nuclei whose centre lies less far inside the field count neither as missed nor "
            "as false. [default: 0]",
        ),
    ] = None,
    max_distance: Annotated[
        float | None,
        typer.Option(metavar="µm", help="From a nucleus to its point. [default: its radius]"),
    ] = None,
    voxel_size: options.StatedVoxelSizeOption = None,
    axes: options.AxesOption = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The images, for the page's pictures.")
    ] = None,
    channel: options.ChannelOption = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="How to read tracks: columns.x=east."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
) -> None:
    """Score a segmentation, tracking, fusion or registration, or compare several."""
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.evaluation.saving import check_output

    if task not in ("nuclei", *_OPTIONS_OF_TASK):
        raise ValueError(f"--task takes nuclei, fusion or registration, not {task!r}")
    if view is not None and not re.fullmatch(r"(?!00)[0-9]{2}", view):
        raise ValueError(f"--view takes the name of a view's folder, as 01 or 02, not {view!r}")
    if output:
        check_output(output, overwrite=overwrite)
    reading = options.parse_assignments(assignments)
    settings = {
        "view": view and int(view) - 1,
        "tracks": tracks,
        "coordinates": coordinates,
        "label_column": label_column,
        "linked": linked or None,
        "margin": margin,
        "max_distance": max_distance,
        "voxel_size": options.parse_voxel_size(voxel_size),
        "axes": axes,
        "images": images,
        "channel": channel,
        "reading": {key.removeprefix("reading."): value for key, value in reading.items()} or None,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    if unused := [name for name in given if name not in _OPTIONS_OF_TASK.get(task, given)]:
        option = unused[0].replace("reading", "set").replace("_", "-")
        raise ValueError(f"--{option} has no meaning with --task {task}")
    with progress_bar("Scoring") if console.is_terminal else nullcontext() as progress:
        found = _scored(task, truth, results, progress=progress, **given)
    page = output and found.save(output, overwrite=overwrite)  # before a closed pipe can end us
    print(found.to_json() if as_json else found)
    for note in () if as_json else found.notes:
        console.print(f"Note: {note}")
    if page:
        console.print(f"See {page}")


def _scored(task: str, truth: Path, paths: list[Path], **given: Any) -> Any:
    from embryosim import experiments
    from embryosim.experiments.evaluation.comparing import by_name

    result = by_name(paths, "result") if len(paths) > 1 else paths[0]
    if task == "registration":
        return experiments.evaluate_registration(truth, result)
    if task == "fusion":
        return experiments.evaluate_fusion(truth, result, **given)
    tracks = given.pop("tracks", [])
    if len(paths) > 1 or len(tracks) > 1:
        return experiments.compare(truth, paths, tracks=tracks, **given)
    return experiments.evaluate(truth, paths[0], tracks=tracks[0] if tracks else None, **given)

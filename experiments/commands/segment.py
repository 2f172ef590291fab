"""`embryosim segment`: find the nuclei in images."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embryosim.experiments.commands import options


def segment(
    images: Annotated[
        Path,
        typer.Argument(metavar="IMAGE|DIR", help="An image or a time series, or a folder of them."),
    ],
    output: options.FolderOption,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="cover, mbsc, mbc, mbsc-mbc or otsu. [default: cover]"),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="MODEL.onnx", help="From `embryosim train`. [default: built in]"),
    ] = None,
    radius: Annotated[
        str | None,
        typer.Option(metavar="MIN:MAX", help="Of the nuclei, in µm. [default: from each image]"),
    ] = None,
    voxel_size: options.StatedVoxelSizeOption = None,
    channel: options.ChannelOption = None,
    axes: options.AxesOption = None,
    overlays: Annotated[
        bool, typer.Option("--overlays", help="Also draw the outlines, in DIR/overlays.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change any segmentation setting."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Decides what is sampled.")] = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace other results in DIR.")
    ] = False,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
) -> None:
    """Write STEM.tif of labels and STEM.csv of nuclei for each image. Run it again to carry on."""
    given = options.parse_assignments(assignments).items()
    settings = {key.removeprefix("segmentation."): value for key, value in given}
    settings |= _radii(radius) | {
        name: value for name, value in (("method", method), ("model", model)) if value is not None
    }
    sizes = options.parse_voxel_size(voxel_size)
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.generation.workers import Workers
    from embryosim.experiments.segmenting.job import SegmentationJob
    from embryosim.segmentation.settings import checked_settings

    job = SegmentationJob(checked_settings(**settings), sizes, channel, axes, seed, overlays)
    where = Workers(processes=workers, scheduler=scheduler)
    with progress_bar("Segmenting") as progress:
        nuclei, failures = job.run(
            images,
            output,
            overwrite=overwrite,
            workers=where,
            progress=progress,
            note=console.print,
        )
    if len(failures) == 1 and not nuclei:
        raise ValueError(failures[0])
    for failure in failures:
        console.print(failure)
    if failures:
        total = len(failures) + len(nuclei)
        raise ValueError(f"{len(failures)} of {total} images could not be segmented")
    files = "1 image" if len(nuclei) == 1 else f"{len(nuclei):,} images"
    console.print(f"Done. Found {sum(nuclei):,} nuclei in {files}; see {output}")


def _radii(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    try:
        ends = zip(("min_radius", "max_radius"), text.split(":"), strict=True)
        return {name: float(end) for name, end in ends if end}
    except ValueError:
        raise ValueError(f"--radius takes MIN:MAX, such as 4:12, not {text!r}") from None

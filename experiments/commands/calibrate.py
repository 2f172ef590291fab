"""`embryosim calibrate`: learn to imitate real images."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from embryosim.experiments.commands import options


def calibrate(
    images: Annotated[
        Path, typer.Argument(metavar="IMAGES", help="An image file or store, or a folder of them.")
    ],
    output: options.FolderOption,
    tracks: Annotated[
        Path | None,
        typer.Option(
            "--tracks", metavar="TRACKS", help="In any format. [default: find and link the nuclei]"
        ),
    ] = None,
    coordinates: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="What TRACKS are in: image (µm from the first voxel) or voxels. [default: image]",
        ),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Outlines, as label images paired by name or number."),
    ] = None,
    voxel_size: options.StatedVoxelSizeOption = None,
    channel: options.ChannelOption = None,
    axes: options.AxesOption = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another calibration in DIR.")
    ] = False,
) -> None:
    """Write a config with which `generate` imitates IMAGES; a time lapse gives its twin."""
    sizes = options.parse_voxel_size(voxel_size)
    from embryosim.experiments.calibration import calibrating
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.generation.dataset import CONFIG, REPORT

    with progress_bar("Calibrating") as progress:
        result = calibrating.calibrate(
            images,
            output,
            tracks=tracks,
            coordinates=cast(Any, coordinates),
            labels=labels,
            voxel_size=sizes,
            channel=channel,
            axes=axes,
            overwrite=overwrite,
            progress=progress,
        )
    console.print("\n".join(f"{name:<12}{value}" for name, value in result.facts))
    console.print(f"Done. See {output / REPORT}, and give {output / CONFIG} to generate --config")

"""`embryosim calibrate`: learn to imitate real images."""

from pathlib import Path
from typing import Annotated

import typer

from embryosim.experiments.commands import options


def calibrate(
    images: Annotated[
        Path, typer.Argument(metavar="IMAGES", help="A TIFF, PNG or OME-Zarr, or a folder of them.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")],
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Label images, paired by name or frame number. [default: segment IMAGES]",
        ),
    ] = None,
    voxel_size: options.StatedVoxelSizeOption = None,
    channel: options.ChannelOption = None,
    axes: options.AxesOption = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another calibration in DIR.")
    ] = False,
) -> None:
    """Write a config and a library of real nuclei with which `generate` imitates IMAGES."""
    sizes = options.parse_voxel_size(voxel_size)
    from embryosim.experiments.calibration import calibrating
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.generation.dataset import CONFIG, REPORT

    with progress_bar("Calibrating") as progress:
        result = calibrating.calibrate(
            images,
            output,
            labels=labels,
            voxel_size=sizes,
            channel=channel,
            axes=axes,
            overwrite=overwrite,
            progress=progress,
        )
    console.print("\n".join(f"{name:<11}{value}" for name, value in result.facts))
    console.print(f"Done. See {output / REPORT}, and give {output / CONFIG} to generate --config")

"""`embryosim train` and `embryosim patches`: a network, or data for one, from a config."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embryosim.experiments.commands import options


def train(
    config: Annotated[
        Path, typer.Argument(metavar="CONFIG", help="A config.toml, such as that of a calibration.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL.onnx", help="Where to write.")
    ],
    minutes: Annotated[float, typer.Option(metavar="M", help="How long to take in all.")] = 8,
    assignments: options.SetOption = None,
    seed: options.SeedOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace MODEL.onnx.")] = False,
) -> None:
    """Adapt the segmenter's network to the images of CONFIG, for `segment --model`."""
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.training import adapting

    settings = options.build_config(config, None, assignments, seed=seed)
    with progress_bar("Training") as progress:
        ndim = adapting.train(
            settings, output, minutes=minutes, overwrite=overwrite, progress=progress
        )
    console.print(f"Done. Segment {ndim}D images with: embryosim segment --model {output}")


def patches(
    output: options.FolderOption,
    config: Annotated[
        Path | None,
        typer.Argument(metavar="CONFIG", help="A config.toml. Without it, a synthetic zebrafish."),
    ] = None,
    layout: Annotated[str, typer.Option(metavar="NAME", help="cellpose or stardist.")] = "cellpose",
    shape: Annotated[
        str, typer.Option(metavar="Y,X|Z,Y,X", help="Of a patch, in voxels.")
    ] = "128,128",
    train: Annotated[int, typer.Option(metavar="N", min=1, help="Patches to train on.")] = 400,
    test: Annotated[
        int, typer.Option(metavar="N", min=0, help="Patches to test on, from another embryo.")
    ] = 100,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=LOW:HIGH|KEY=A,B", help="Draw a setting from a range or a list."),
    ] = None,
    presets: options.PresetOption = None,
    assignments: options.SetOption = None,
    seed: options.SeedOption = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the patches in DIR.")
    ] = False,
) -> None:
    """Write images and labels to train and test on, in the folders of Cellpose or StarDist."""
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.training.splits import write_splits

    sides = [side.strip() for side in shape.split(",")]
    if len(sides) not in (2, 3) or not all(map(str.isdecimal, sides)):
        raise ValueError(f"--shape takes whole numbers as Y,X or Z,Y,X, not {shape!r}")
    with progress_bar("Rendering") as progress:
        write_splits(
            options.build_config(config, presets, assignments, seed=seed),
            output,
            layout=layout,
            shape=tuple(map(int, sides)),
            train=train,
            test=test,
            ranges=dict(map(_range, vary or ())),
            overwrite=overwrite,
            progress=progress,
        )
    console.print(
        f"Done. Wrote {train:,} patches to train on and {test:,} to test on; see {output}"
    )


def _range(text: str) -> tuple[str, Any]:
    from embryosim.experiments.config.files import parse_value

    key, _, values = text.partition("=")
    parsed = tuple(map(parse_value, values.split(":"))) if ":" in values else parse_value(values)
    if not isinstance(parsed, tuple | list):
        raise ValueError(f"--vary takes KEY=LOW:HIGH or KEY=A,B, not {text!r}")
    return key.strip(), parsed

"""The options that several commands share, and the config that they add up to."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from embryosim.experiments.config.settings import Config


def _checked_axes(text: str | None) -> str | None:
    if text is None:
        return None
    from embryosim.agents.support.images.axes import checked_axes

    return checked_axes(text)


TracksArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="TRACKS",
        help="A file or folder of real tracks, in any format. Without it, a synthetic zebrafish.",
    ),
]
FolderOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE.toml", help="Start from these settings.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change any setting of `embryosim config`."),
]
PresetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--preset",
        metavar="NAME",
        help="paper, easy, medium, hard, very-hard, dense, fast, confocal, widefield.",
    ),
]
FractionOption = Annotated[
    float | None, typer.Option(metavar="P", help="Simulated nuclei for each real one. [default: 1]")
]
SeedOption = Annotated[
    int | None, typer.Option(metavar="N", help="Decides lineage and noise. [default: 0]")
]
FramesOption = Annotated[
    str | None, typer.Option(metavar="A:B", help="Keep the frames from A up to but without B.")
]
WorkersOption = Annotated[
    int | None, typer.Option(metavar="N", help="Start a dask cluster of N processes.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Join a running dask cluster.")
]
StatedVoxelSizeOption = Annotated[
    str | None,
    typer.Option(metavar="Z,Y,X", help="In µm; Y,X for 2D. [default: what the files state]"),
]
ChannelOption = Annotated[
    int | None, typer.Option(metavar="N", help="The channel of the nuclei, counted from 0.")
]
AxesOption = Annotated[
    str | None,
    typer.Option(
        "--axes",
        metavar="TZCYX",
        callback=_checked_axes,
        help="The files' axes in their stored order, such as TYX. [default: what the files state]",
    ),
]


def build_config(
    file: Path | None,
    presets: Sequence[str] | None,
    assignments: Sequence[str] | None,
    **options: Any,
) -> "Config":
    """Lay the presets over the file, `--set` over those, and the named options on top."""
    from embryosim.experiments.config.files import read_config
    from embryosim.experiments.config.settings import Config

    given = {name: value for name, value in options.items() if value not in (None, [])}
    config = read_config(file) if file else Config()
    return config.updated({"preset": presets}, parse_assignments(assignments), given)


def parse_assignments(assignments: Sequence[str] | None) -> dict[str, Any]:
    from embryosim.experiments.config.files import parse_value

    settings: dict[str, Any] = {}
    for assignment in assignments or ():
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ValueError(f"--set takes KEY=VALUE, not {assignment!r}")
        name, _, role = key.rpartition(".")
        if name.rpartition(".")[2] == "columns":
            settings[name] = settings.get(name, {}) | {role: parse_value(text)}
        else:
            settings[key] = parse_value(text)
    return settings


def parse_voxel_size(text: str | None) -> tuple[float, ...] | None:
    """Return Z,Y,X or Y,X as positive numbers."""
    if text is None:
        return None
    with suppress(ValueError):
        sizes = tuple(map(float, text.split(",")))
        if len(sizes) in (2, 3) and all(0 < size < math.inf for size in sizes):
            return sizes
    raise ValueError(f"--voxel-size takes positive numbers as Z,Y,X, or Y,X for 2D, not {text!r}")


def numbers(text: str | None) -> list[str] | None:
    """Split an option such as 2,0.5,0.5; the settings check its parts."""
    return None if text is None else text.split(",")

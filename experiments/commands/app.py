"""`embryosim app`: the browser view."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from embryosim.experiments.commands import options

_EXTRA = ("altair", "anywidget", "solara", "starlette", "uvicorn")


def browser_app(
    tracks: options.TracksArgument = None,
    config_file: options.ConfigOption = None,
    assignments: options.SetOption = None,
    presets: options.PresetOption = None,
    fraction: options.FractionOption = None,
    seed: options.SeedOption = None,
    video: Annotated[
        Path | None, typer.Option(metavar="IMAGES", help="A video to make a twin of, with TRACKS.")
    ] = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A truth, as `evaluate` takes it.")
    ] = None,
    result: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A result to show against the truth.")
    ] = None,
    agent_class: Annotated[
        str | None, typer.Option(metavar="FILE.py:CLASS", help="Your own subclass of Nucleus.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where uploads and results go.")
    ] = Path("embryosim-app"),
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65_535, help="0 takes any free one.")
    ] = 8765,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the page.")] = False,
) -> None:
    """Watch and perturb an embryo, make a twin of a video, or score a result, in the browser."""
    if not all(map(find_spec, _EXTRA)):
        raise ValueError("The browser view needs its extra. In the source: pip install '.[app]'")
    config = options.build_config(
        config_file, presets, assignments, tracks=tracks, fraction=fraction, seed=seed
    )
    from embryosim.experiments.app.server import serve

    serve(
        config,
        folder=output,
        port=port,
        open_browser=not no_browser,
        agent_class=agent_class,
        video=video,
        truth=truth,
        result=result,
    )

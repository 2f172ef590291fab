"""The command line."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from embryosim.agents.support.version import VERSION
from embryosim.experiments.commands.app import browser_app
from embryosim.experiments.commands.calibrate import calibrate
from embryosim.experiments.commands.config import config
from embryosim.experiments.commands.evaluate import evaluate
from embryosim.experiments.commands.generate import generate
from embryosim.experiments.commands.inspect import inspect
from embryosim.experiments.commands.segment import segment
from embryosim.experiments.commands.simulate import simulate
from embryosim.experiments.commands.sweep import sweep
from embryosim.experiments.commands.train import patches, train

app = typer.Typer(
    help="Simulated embryos, imaged through a simulated microscope, with exact ground truth.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print("embryosim", VERSION)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


app.command()(generate)
app.command()(simulate)
app.command()(inspect)
app.command()(segment)
app.command()(evaluate)
app.command()(sweep)
app.command("app")(browser_app)
app.command()(calibrate)
app.command()(train)
app.command()(patches)
app.command()(config)


def main() -> None:
    """Run a command; bad input ends it with one line and a non-zero exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # TOML and JSON are, whatever the locale
    # Full collections, during the imports and at exit, would spend a second on the libraries.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: out of memory ({error})" if str(error) else "Error: out of memory")

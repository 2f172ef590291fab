"""The command line."""

import sys

import typer

from embryosim.experiments.commands.inspect import inspect

app = typer.Typer(
    help="Simulated embryos, filmed through a simulated microscope, with exact ground truth.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def root() -> None:
    pass


app.command()(inspect)


def main() -> None:
    """Run a command; bad input ends it with one line and a non-zero exit."""
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")

"""Messages and progress bars. They go to standard error, which leaves the output to results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar, and yield the function that takes the work done and the total."""
    _announce_compiling()
    with Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=console) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@cache
def _announce_compiling() -> None:
    """Explain the wait, once, if a kernel is not in Numba's cache."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                console.print("Compiling kernels for this machine. Later runs reuse them.")

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Announcer())

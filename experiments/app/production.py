"""Generate a dataset in the background."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

from embryosim.experiments.app.displays import State
from embryosim.experiments.app.files import new_folder
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.dataset import CONFIG, REPORT
from embryosim.experiments.generation.generating import generate
from embryosim.experiments.reports.dataset import facts


class _Stopped(Exception):
    pass


def produce(
    config: Config, parent: Path, name: str, *, show: Callable[[State], None], stop: Event
) -> None:
    """Write the dataset of `config` into a new folder of `parent`, unless `stop` is set first."""
    known: dict[str, str] = {}
    folder = None

    def progress(stage: str, done: int, total: int) -> None:
        if stop.is_set():
            raise _Stopped
        show({"text": stage, "percent": 100 * done // total, "facts": known, "working": True})

    try:
        progress("Simulating", 0, 1)
        benchmark = Benchmark(config, progress=partial(progress, "Simulating"))
        folder = new_folder(parent, name)
        known = facts(benchmark) | {"Folder": str(folder)}
        progress("Filming", 0, 1)
        generate(benchmark, folder, progress=partial(progress, "Filming"))
        show({"text": f"Done. See {folder / REPORT}", "percent": 100, "facts": known})
    except _Stopped:
        text = "Stopped."
        if folder and (folder / CONFIG).exists():
            command = ["embryosim", "generate", "--config", str(folder / CONFIG), "-o", str(folder)]
            text += f" To carry on: {shlex.join(command)}"
        show({"text": text})
    except Exception:
        show({})
        raise
    finally:
        if folder:
            with suppress(OSError):
                folder.rmdir()  # only if nothing was written

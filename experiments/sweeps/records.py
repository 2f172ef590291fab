"""A sweep's folder, with one small file for each run that has ended."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from embryosim.agents.support.atomic import atomic
from embryosim.experiments.generation.output_folder import locked, refuse_other_data

TABLE, PAGE, LOG = "results.csv", "report.html", "log.txt"
_MARK = ".embryosim-sweep"


class Records:
    """A record has the run's `scores`, or else its `error`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.runs, self.work = folder, folder / "runs", folder / ".unfinished"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock a folder that is empty or a sweep's."""
        mark = self.folder / _MARK
        if not mark.is_dir():
            refuse_other_data(self.folder)
        mark.mkdir(parents=True, exist_ok=True)
        self.runs.mkdir(exist_ok=True)
        with locked(self.folder, mark / "lock"):
            yield

    def ids(self) -> set[str]:
        return {path.stem for path in self.runs.glob("[0-9a-f]" * 16 + ".json")}

    def read(self, run: str) -> dict[str, Any]:
        return json.loads(self._path(run).read_text(encoding="utf-8"))

    def write(self, run: str, *, scores: dict[str, Any] | None = None, error: str = "") -> None:
        with atomic(self._path(run)) as staged:
            record = {"scores": scores or {}, "error": " ".join(error.split())[:500]}
            staged.write_text(json.dumps(record), encoding="utf-8")

    def remove(self, run: str) -> None:
        self._path(run).unlink()

    def scratch(self, run: str) -> Path:
        """Return the folder of a run that starts now. Its name tells its process and start."""
        return self.work / f"{run}-{os.getpid()}-{time.time_ns()}"

    def running(self) -> Iterator[tuple[str, int, float, Path]]:
        """Yield the id, the process, the seconds so far and the folder of each unfinished run."""
        for path in self.work.glob("*-*-*"):
            run, process, start = path.name.split("-")
            yield run, int(process), (time.time_ns() - int(start)) / 1e9, path

    def has(self, run: str) -> bool:
        return self._path(run).exists()

    def _path(self, run: str) -> Path:
        return self.runs / f"{run}.json"

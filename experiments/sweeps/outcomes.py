"""A sweep's folder, with one small file for the outcome of each run that has ended."""

import json
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from embryosim.agents.support.output.folder import OutputFolder

TABLE, PAGE, LOG = "results.csv", "report.html", "log.txt"
SUMMARY = ""
"""The name under which the folder records those three. Each run is recorded under its id."""
_MARK_OF_0_1_0 = ".embryosim-sweep"


class Outcome(TypedDict):
    """A run has its `scores`, or else an `error`."""

    scores: dict[str, Any]
    error: str


def failure(error: str) -> Outcome:
    return {"scores": {}, "error": " ".join(error.split())[:500]}


class SweepFolder(OutputFolder):
    def __init__(self, path: str | PathLike[str], *, overwrite: bool) -> None:
        super().__init__(path, "sweep", overwrite=overwrite, recognise=_unrecorded, editable=[LOG])

    def outcome(self, run: str) -> Outcome | None:
        """Return how a run ended, unless it has not, or another version of embryosim ran it."""
        if not self.is_done(run, run):
            return None
        return json.loads((self.path / _path(run)).read_text(encoding="utf-8"))

    def store(self, run: str, outcome: Outcome) -> None:
        with self.staged(run, run) as staging:
            (staging / _path(run)).parent.mkdir()
            (staging / _path(run)).write_text(json.dumps(outcome), encoding="utf-8")


def _path(run: str) -> Path:
    return Path("runs", f"{run}.json")


def _unrecorded(folder: Path) -> dict[str, list[Path]]:
    if not (folder / _MARK_OF_0_1_0).is_dir():
        return {}
    runs = {path.stem: [_path(path.stem)] for path in folder.glob(f"runs/{'[0-9a-f]' * 16}.json")}
    return runs | {SUMMARY: [Path(name) for name in (TABLE, PAGE, LOG, _MARK_OF_0_1_0)]}

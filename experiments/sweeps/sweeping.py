"""Run a sweep into a folder, or carry on with it."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from embryosim.agents.support.atomic import atomic
from embryosim.agents.support.progress import Progress
from embryosim.experiments.generation.workers import MAX_WORKERS
from embryosim.experiments.sweeps.plan import Plan, read_plan
from embryosim.experiments.sweeps.records import PAGE, TABLE, Records
from embryosim.experiments.sweeps.report import write_report
from embryosim.experiments.sweeps.supervisor import complete
from embryosim.models.tracks.formats.table import write_csv


def sweep(
    source: str | PathLike[str] | Mapping[str, Any],
    folder: str | PathLike[str],
    *,
    processes: int = 1,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Run a sweep's file, or its content as a dictionary, and return a row for each run.

    Runs that `folder` holds already are kept, and those that failed are tried again. If it holds
    runs that are no part of this sweep, `overwrite` is needed to drop them.
    """
    if not 1 <= processes <= MAX_WORKERS:
        raise ValueError(
            f"The number of processes must be from 1 to {MAX_WORKERS}, not {processes}"
        )
    plan, records = read_plan(source), Records(Path(folder).resolve())
    wanted = {run.id for run in plan.runs}

    def report() -> None:
        if progress:
            progress(len(wanted & records.ids()), len(wanted))

    with records.claimed():
        failed = {run for run in records.ids() if records.read(run)["error"]}
        foreign = records.ids() - wanted - failed
        if foreign and not overwrite:
            raise ValueError(
                f"{folder} holds {len(foreign)} runs with other settings, code or data: "
                "choose another folder, or drop them with --overwrite"
            )
        for name in failed | foreign:
            records.remove(name)
        for name in (TABLE, PAGE):
            (records.folder / name).unlink(missing_ok=True)
        for run in plan.runs:
            if run.error:
                records.write(run.id, error=run.error)
        report()
        try:
            complete(plan, records, processes, report)
        finally:  # an interrupted sweep shows what it has
            table = _table(plan, records)
            with atomic(records.folder / TABLE) as staged:
                write_csv(table, staged)
        title = "Sweep" if isinstance(source, Mapping) else f"Sweep of {Path(source).name}"
        write_report(records.folder / PAGE, title, table)
    return table


def _table(plan: Plan, records: Records) -> pd.DataFrame:
    """Return the grid's values, `replicate`, `seed`, the scores and `error` of each run."""
    rows, errors = [], []
    for run in plan.runs:
        ended = records.has(run.id)
        record = records.read(run.id) if ended else {"scores": {}, "error": "not run yet"}
        point = {name: _cell(value) for name, value in run.point.items() if name != "seed"}
        rows.append(
            (point, {"replicate": run.replicate, "seed": run.config.seed}, record["scores"])
        )
        errors.append(record["error"])
    points, seeds, scores = (pd.DataFrame(part) for part in zip(*rows, strict=True))
    taken = {name: f"setting.{name}" for name in points if name in scores}
    table = pd.concat([points.rename(columns=taken), seeds, scores], axis=1)
    return table.assign(error=errors)


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return value if isinstance(value, int | float | str) else str(value)

"""Run a sweep into a folder, or carry on with it."""

from collections.abc import Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from embryosim.agents.support import version
from embryosim.agents.support.atomic import atomic
from embryosim.agents.support.progress import Progress
from embryosim.experiments.generation.workers import Workers
from embryosim.experiments.sweeps.outcomes import (
    LOG,
    PAGE,
    SUMMARY,
    TABLE,
    Outcome,
    SweepFolder,
    failure,
)
from embryosim.experiments.sweeps.plan import Plan, read_plan
from embryosim.experiments.sweeps.report import write_report
from embryosim.experiments.sweeps.running import outcomes
from embryosim.models.tracks.formats.table import write_csv


def sweep(
    source: str | PathLike[str] | Mapping[str, Any],
    folder: str | PathLike[str],
    *,
    processes: int | None = None,
    workers: Workers | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Score methods, or the embryo, at every point of a grid of settings.

    Runs that `folder` holds already are kept, and those that failed are tried again.

    Parameters
    ----------
    source : str, path or dict
        A sweep's TOML file, or its content. A dictionary may hold the functions themselves.
    folder : str or path
        Where `results.csv`, `report.html` and `log.txt` are written.
    processes : int, optional
        Short for `workers=Workers(processes=processes)`.
    workers : Workers, optional
        Where the runs are done. Each process does one run at a time. By default there is one.
    overwrite : bool, default False
        Drop the runs in `folder` that are no part of this sweep, in place of refusing.
    progress : callable, optional
        Is called with the number of runs that have ended, and their total.

    Returns
    -------
    DataFrame
        A row for each run: the grid's values, `replicate`, `seed`, the scores, the method's
        `seconds`, and `error`, which is empty unless the run failed.

    Examples
    --------
    >>> from embryosim.experiments import sweep
    >>> table = sweep({"score": "embryo", "grid": {"fraction": [0.1, 0.2]}}, "fractions")
    >>> table["fraction"].tolist()
    [0.1, 0.2]
    """
    if workers and processes is not None:
        raise ValueError("Give either `processes` or `workers`")
    workers = workers or Workers(processes=processes)
    output = SweepFolder(folder, overwrite=overwrite)
    plan = read_plan(source)
    workers.check()
    with output.claimed():
        ended = _kept_outcomes(plan, output)
        with output.in_place(SUMMARY, "sweep", [TABLE, PAGE, LOG]):
            for name in (TABLE, PAGE):
                (output.path / name).unlink(missing_ok=True)
            (output.path / LOG).touch()
            try:
                _run_the_rest(plan, output, ended, workers, progress or (lambda done, total: None))
            finally:  # an interrupted sweep shows what it has
                table = _table(plan, ended)
                with atomic(output.path / TABLE) as staged:
                    write_csv(table, staged)
            title = "Sweep" if isinstance(source, Mapping) else f"Sweep of {Path(source).name}"
            write_report(output.path / PAGE, title, table)
    return table


def _kept_outcomes(plan: Plan, output: SweepFolder) -> dict[str, Outcome]:
    """Return the runs of `plan` that have succeeded already, and drop all others in the folder."""
    output.check(SUMMARY, "sweep", [TABLE, PAGE, LOG])
    held = {run: output.outcome(run) for run in output.records if run != SUMMARY}
    good = {run: outcome for run, outcome in held.items() if outcome and not outcome["error"]}
    foreign = good.keys() - {run.id for run in plan.runs}
    foreign |= {run for run in held if output.records[run].version != version.VERSION}
    if foreign and not output.overwrite:
        raise ValueError(
            f"{output.path} holds {len(foreign)} runs with other settings, code or data: "
            "choose another folder, or drop them with --overwrite"
        )
    kept = {run: outcome for run, outcome in good.items() if run not in foreign}
    for run in held.keys() - kept.keys():
        output.remove(run)
    return kept


def _run_the_rest(
    plan: Plan, output: SweepFolder, ended: dict[str, Outcome], workers: Workers, progress: Progress
) -> None:
    """Add each run's outcome to `ended`. The first replicate of every point goes first."""
    runs = {run.id: run for run in sorted(plan.runs, key=lambda run: run.replicate)}
    ended |= {run.id: failure(run.error) for run in runs.values() if run.error}
    progress(len(ended), len(runs))
    if not (rest := [run for run in runs.values() if run.id not in ended]):
        return
    with output.scratch() as scratch:
        places = {"folder": plan.folder, "scratch": scratch, "log": output.path / LOG}
        with closing(outcomes(rest, workers, **places)) as ending:
            for run, outcome in ending:
                output.store(run.id, outcome)
                ended[run.id] = outcome
                progress(len(ended), len(runs))


def _table(plan: Plan, ended: Mapping[str, Outcome]) -> pd.DataFrame:
    """Return the grid's values, `replicate`, `seed`, the scores and `error` of each run."""
    rows, errors = [], []
    for run in plan.runs:
        outcome = ended.get(run.id) or failure("not run yet")
        point = {name: _cell(value) for name, value in run.point.items() if name != "seed"}
        seeds = {"replicate": run.replicate, "seed": run.config.seed}
        rows.append((point, seeds, outcome["scores"]))
        errors.append(outcome["error"])
    points, replicates, scores = (pd.DataFrame(part) for part in zip(*rows, strict=True))
    taken = {name: f"setting.{name}" for name in points if name in scores}
    table = pd.concat([points.rename(columns=taken), replicates, scores], axis=1)
    return table.assign(error=errors)


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return value if isinstance(value, int | float | str) else str(value)

"""Run a pool's calls ahead of the one who needs their results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from embryosim.experiments.generation.workers import Pool


def finished_groups(
    pool: Pool,
    method: str,
    groups: Iterable[Sequence[tuple[Any, ...]]],
    report: Callable[[int, float], None],
) -> Iterator[list[Future[Any]]]:
    """Yield the ended futures of each group of calls, in turn.

    `report` takes the number of groups that are done, and the fraction of the next. Later groups
    are begun only as far as keeps the workers busy.
    """
    upcoming, begun = iter(groups), deque[list[Future[Any]]]()
    running, yielded = 0, 0
    while True:
        while not begun or running <= 2 * pool.threads():
            if (calls := next(upcoming, None)) is None:
                break
            begun.append([pool.submit(method, *arguments) for arguments in calls])
            running += len(calls)
        if not begun:
            return
        done = sum(future.done() for future in begun[0])
        if done == len(begun[0]):
            yielded += 1
            yield begun.popleft()
        else:
            report(yielded, done / len(begun[0]))
            running -= len(pool.wait())

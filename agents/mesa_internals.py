"""The one place that imports Mesa's core and uses its private names."""

import multiprocessing
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# Importing Mesa 3.3 switches the whole program's multiprocessing to "spawn".
_start_method = multiprocessing.get_start_method(allow_none=True)
from mesa import Agent, DataCollector, Model  # noqa: E402
from mesa.agent import AgentSet  # noqa: E402
from mesa.experimental.continuous_space import ContinuousSpace  # noqa: E402

multiprocessing.set_start_method(_start_method, force=True)

__all__ = ["Agent", "AgentSet", "ContinuousSpace", "DataCollector", "Model"]


def drop_id_counter(model: Model) -> None:
    """Before Mesa 3.4.2, a registry of id counters keeps every model alive."""
    getattr(Agent, "_ids", {}).pop(model, None)


def serve_records(
    collector: DataCollector, records: Callable[[int], list[tuple]], steps: Sequence[int]
) -> None:
    """Make `mesa.batch_run` get the agents' `records` of each of `steps` from a function."""
    collector._agent_records, collector._collection_steps = _Records(records, steps), steps


class _Records(NamedTuple):
    """Answers for Mesa's dictionary of records, so that only the steps it asks for are made."""

    records: Callable[[int], list[tuple]]
    steps: Sequence[int]

    def get(self, step: int, default: Any = None) -> Any:
        return self.records(int(step)) if 0 <= step < len(self.steps) else default

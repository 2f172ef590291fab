"""Segmenters, trackers and commands as axes of a sweep's grid."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

METHODS = ("segmenter", "tracker", "command")


class Variant(NamedTuple):
    method: Any
    """As at the top of a sweep's file. None is embryosim's own segmentation."""
    options: dict[str, Any]
    """Those of this variant alone."""


def variants(kind: str, entries: list[Any]) -> dict[str, Variant]:
    """Return the methods that the grid lists for `kind`, by their names in the results.

    An entry is a method, or a table of `use`, which is the method, its `name` and its options.
    """
    found: dict[str, Variant] = {}
    for entry in entries:
        options = dict(entry) if isinstance(entry, Mapping) else {"use": entry}
        if "use" not in options:
            raise ValueError(f"a table in the grid's `{kind}` names its {kind} as `use`: {entry}")
        method, name = options.pop("use"), options.pop("name", None)
        if method in ("default", "truth") and (options or kind != "segmenter"):
            raise ValueError(f'"{method}" is a `segmenter`, and takes no options of its own')
        listed = (f"{key}={value}" for key, value in options.items())
        name = str(name or " ".join([_name(method), *listed]))
        if name in found:
            raise ValueError(
                f"the grid has two of `{kind}` that are called {name}: "
                'write one as {use = ..., name = "another"}'
            )
        found[name] = Variant(None if method == "default" else method, options)
    return found


def _name(method: Any) -> str:
    if isinstance(method, partial):
        return " ".join([_name(method.func), *(f"{k}={v}" for k, v in method.keywords.items())])
    if isinstance(method, list | tuple):
        return " ".join(map(str, method))
    return method if isinstance(method, str) else getattr(method, "__name__", type(method).__name__)

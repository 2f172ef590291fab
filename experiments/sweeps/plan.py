"""From a sweep's file to its runs."""

import hashlib
import inspect
import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from embryosim.agents.support.guards import check_limit
from embryosim.agents.support.validation import validated
from embryosim.experiments.config.files import anchored, input_files, read_config, read_toml
from embryosim.experiments.config.settings import Config, full_key
from embryosim.experiments.sweeps.settings import MAX_RUNS, SweepSettings
from embryosim.segmentation.settings import SegmentationSettings, checked_settings

METHODS = ("segmenter", "tracker", "command")
_OF_IMAGES = ("seed", "field.voxel_size", "segmentation.", *METHODS)
_SCRIPTS = (".py", ".sh", ".r", ".jl", ".m", ".ijm", ".groovy")


@dataclass(frozen=True, kw_only=True)
class Run:
    """One point of the grid, with one seed."""

    id: str
    """A digest of all that the scores depend on."""
    point: dict[str, Any]
    """The grid's values, by the names that the user gave them."""
    replicate: int
    config: Config
    options: dict[str, dict[str, Any]]
    """For `segmentation` and for each of `METHODS`."""
    error: str = ""
    """Why these settings cannot be run."""


@dataclass(frozen=True)
class Plan:
    settings: SweepSettings
    folder: Path
    """What relative paths count from, and where the user's code runs."""
    runs: list[Run]


def read_plan(source: str | PathLike[str] | Mapping[str, Any]) -> Plan:
    """Read a sweep's file or its content, and check all that can be checked before a run."""
    if isinstance(source, Mapping):
        return _plan(dict(source), Path.cwd())
    content = read_toml(Path(source))
    try:
        return _plan(content, Path(source).resolve().parent)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error


def _plan(content: dict[str, Any], folder: Path) -> Plan:
    if strays := [name for name in content if name not in SweepSettings.model_fields]:
        raise ValueError(
            f"{strays[0]!r} is none of {', '.join(SweepSettings.model_fields)}; "
            "a setting goes under [settings] or [grid]"
        )
    sweep = validated(SweepSettings, content)
    paths = {name: getattr(sweep, name) for name in ("config", "images", "labels")}
    paths = {name: folder / path.expanduser() for name, path in paths.items() if path}
    sweep = sweep.model_copy(update=paths)
    base = read_config(sweep.config) if sweep.config else Config()
    fixed = {_key(name, sweep): value for name, value in _flat(sweep.settings)}
    grid = {name: _values(name, values) for name, values in _flat(sweep.grid)}
    keys = [_key(name, sweep) for name in grid]
    if len(set(keys)) < len(keys):
        raise ValueError(f"the grid names {max(keys, key=keys.count)} twice")
    if "seed" in keys and sweep.replicates > 1:
        raise ValueError("give either `replicates` or a list of seeds")
    check_limit(math.prod(map(len, grid.values())) * sweep.replicates, MAX_RUNS, "runs")

    digests = _Digests()
    method = sweep.model_dump(include={"score", "channel", "coordinates", "command"})
    method["code"] = [
        _code(function, folder, digests) for function in (sweep.segmenter, sweep.tracker)
    ]
    scripts = [folder / part for part in sweep.command or () if part.lower().endswith(_SCRIPTS)]
    inputs = [*filter(Path.is_file, scripts), *filter(None, (sweep.images, sweep.labels))]
    method["inputs"] = [digests[path] for path in inputs]
    runs = []
    for values in itertools.product(*grid.values()):
        chosen = fixed | dict(zip(keys, values, strict=True))
        if "preset" in keys and "preset" in fixed:
            chosen["preset"] = [*_listed(fixed["preset"]), *_listed(chosen["preset"])]
        config, options, error = _settings(base, chosen, folder)
        described = chosen if error else _described(config, digests)
        for replicate in range(sweep.replicates):
            text = json.dumps([method, described, options, replicate], sort_keys=True, default=str)
            runs.append(
                Run(
                    id=hashlib.sha256(text.encode()).hexdigest()[:16],
                    point=dict(zip(grid, values, strict=True)),
                    replicate=replicate,
                    config=config.model_copy(update={"seed": config.seed + replicate}),
                    options=options,
                    error=error,
                )
            )
    if all(run.error for run in runs):
        raise ValueError(runs[0].error)
    return Plan(sweep, folder, runs)


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values of nested tables under dotted names."""
    for name, value in table.items():
        if isinstance(value, Mapping) and not prefix and name.rpartition(".")[2] != "columns":
            yield from _flat(value, f"{name}.")
        else:
            yield prefix + name, value


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _values(name: str, values: Any) -> list[Any]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, list | tuple | range) or not len(values):
        raise ValueError(f"the grid needs a list of values for {name}, not {values!r}")
    check_limit(len(values), MAX_RUNS, "runs")
    if len(set(map(repr, values))) < len(values):
        raise ValueError(f"the grid has a value of {name} twice")
    return list(values)


def _key(name: str, sweep: SweepSettings) -> str:
    """Return a setting's full key, unless it would have no effect in this sweep."""
    section, _, last = name.rpartition(".")
    if section in METHODS:
        if getattr(sweep, section) in (None, "truth"):
            raise ValueError(f"{name} is an option of a `{section}`, and there is none")
        if section == "command" and not any(f"{{{last}}}" in part for part in sweep.command or ()):
            raise ValueError(f"{name} needs {{{last}}} in the `command`")
        return name
    last = last.replace("-", "_")
    if section in ("", "segmentation") and last in SegmentationSettings.model_fields:
        if sweep.score == "embryo" or sweep.segmenter or sweep.command:
            raise ValueError(
                f"{name} is of embryosim's segmentation, which this sweep does not run"
            )
        return f"segmentation.{last}"
    if section == "segmentation":
        raise ValueError(f"{name} is none of {', '.join(SegmentationSettings.model_fields)}")
    if name in SweepSettings.model_fields:
        raise ValueError(f"`{name}` goes at the top of the file, above [settings] and [grid]")
    key = name if name == "preset" else full_key(name)
    if sweep.images and not key.startswith(_OF_IMAGES):
        raise ValueError(f"{name} is of a simulation, and this sweep has its own images")
    if sweep.score == "embryo" and key.startswith(("field.", "specimen.", "optics.", "camera.")):
        raise ValueError(f"{name} is of the film, and this sweep scores the embryo alone")
    return key


def _settings(
    base: Config, chosen: Mapping[str, Any], folder: Path
) -> tuple[Config, dict[str, dict[str, Any]], str]:
    """Return the config, the options of the methods, and what is wrong with them."""
    options: dict[str, dict[str, Any]] = {name: {} for name in ("segmentation", *METHODS)}
    rest = {}
    for key, value in chosen.items():
        section, _, name = key.partition(".")
        if section in options:
            options[section][name] = value
        else:
            rest[key] = value
    options["segmentation"] = {k: v for k, v in options["segmentation"].items() if v != "auto"}
    try:
        checked_settings(**options["segmentation"])
        return anchored(base.updated(rest), folder), options, ""
    except ValueError as error:
        return base, options, str(error)


class _Digests(dict[Path, str]):
    """Of a file's content, or of the names, sizes and dates of a folder's files."""

    def __missing__(self, path: Path) -> str:
        if path.is_dir():
            files = sorted(p for p in path.rglob("*") if p.is_file() and p.name[0] != ".")
            facts = [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files]
            self[path] = hashlib.sha256(repr(facts).encode()).hexdigest()
        else:
            with path.open("rb") as file:
                self[path] = hashlib.file_digest(file, "sha256").hexdigest()
        return self[path]


def _described(config: Config, digests: _Digests) -> dict[str, Any]:
    """Return the settings with digests in place of the files that they name."""
    paths = input_files(config)
    paths |= {k: Path(p) for k in ("tracks", "reading.links_file") if (p := config.value(k))}
    files = {key: digests[path] for key, path in paths.items() if path.exists()}
    return (
        config.updated(dict.fromkeys(files)).model_dump(mode="json", exclude_defaults=True) | files
    )


def _code(function: Any, folder: Path, digests: _Digests) -> Any:
    """Describe a user's function, so that an edit of it does not pass for the same sweep."""
    if function is None or function == "truth":
        return function
    if isinstance(function, str):
        module, _, name = function.rpartition(":")
        if not module or not name.isidentifier():
            raise ValueError(
                f'a function is named as "FILE.py:NAME" or "MODULE:NAME", not {function!r}'
            )
        return [name, digests[folder / module] if module.endswith(".py") else module]
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):  # made at a prompt, or no plain function
        return getattr(function, "__qualname__", type(function).__qualname__)

"""From a sweep's file to its runs."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from embryosim.agents.support.guards import check_limit
from embryosim.agents.support.output.fingerprints import fingerprint
from embryosim.agents.support.validation import validated
from embryosim.experiments.config.files import anchored, read_config, read_toml
from embryosim.experiments.config.settings import Config, full_key
from embryosim.experiments.sweeps.identity import Describer
from embryosim.experiments.sweeps.settings import MAX_RUNS, SweepSettings
from embryosim.experiments.sweeps.variants import METHODS, variants
from embryosim.segmentation.settings import SegmentationSettings, checked_settings

_OF_IMAGES = ("seed", "field.voxel_size", "segmentation.", *METHODS)


@dataclass(frozen=True, kw_only=True)
class Run:
    """One point of the grid, with one seed."""

    id: str
    """A digest of all that the scores depend on."""
    point: dict[str, Any]
    """The grid's values, by the names that the user gave them."""
    replicate: int
    sweep: SweepSettings
    """With the methods of this point."""
    config: Config
    options: dict[str, dict[str, Any]]
    """For `segmentation` and for each of `METHODS`."""
    error: str = ""
    """Why these settings cannot be run."""


def read_plan(source: str | PathLike[str] | Mapping[str, Any]) -> "Plan":
    """Read a sweep's file or its content, and check all that can be checked before a run."""
    if isinstance(source, Mapping):
        return Plan(dict(source), Path.cwd())
    content = read_toml(Path(source))
    try:
        return Plan(content, Path(source).resolve().parent)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error


class Plan:
    """The `runs` of a sweep. Relative paths count from `folder`, where the user's code runs."""

    def __init__(self, content: dict[str, Any], folder: Path) -> None:
        self.folder, self._describer, grid = folder, Describer(folder), _grid(content)
        self._variants = {kind: variants(kind, grid[kind]) for kind in METHODS if kind in grid}
        grid |= {kind: list(named) for kind, named in self._variants.items()}
        self._sweeps = {
            names: _top(content | self._methods(names), folder)
            for names in itertools.product(*self._variants.values())
        }
        """The top of the file, for each choice of methods."""
        sweep, *_ = every = list(self._sweeps.values())
        self._base = read_config(sweep.config) if sweep.config else Config()
        self._fixed = {_key(name, every): value for name, value in _flat(sweep.settings)}
        self._keys = keys = [name if name in METHODS else _key(name, every) for name in grid]
        if len(set(keys)) < len(keys):
            raise ValueError(f"the grid names {max(keys, key=keys.count)} twice")
        if "seed" in keys and sweep.replicates > 1:
            raise ValueError("give either `replicates` or a list of seeds")
        check_limit(math.prod(map(len, grid.values())) * sweep.replicates, MAX_RUNS, "runs")
        points = (dict(zip(grid, at, strict=True)) for at in itertools.product(*grid.values()))
        self.runs = [run for point in points for run in self._runs_at(point)]
        if all(run.error for run in self.runs):
            raise ValueError(self.runs[0].error)

    def _methods(self, names: tuple[str, ...]) -> dict[str, Any]:
        chosen = zip(self._variants.items(), names, strict=True)
        return {kind: named[name].method for (kind, named), name in chosen}

    def _runs_at(self, point: dict[str, Any]) -> Iterator[Run]:
        chosen = self._fixed | dict(zip(self._keys, point.values(), strict=True))
        if "preset" in point and "preset" in self._fixed:
            chosen["preset"] = [*_listed(self._fixed["preset"]), *_listed(point["preset"])]
        names = {kind: chosen.pop(kind) for kind in self._variants}
        sweep = self._sweeps[tuple(names.values())]
        options, settings = _options(chosen, sweep)
        for kind, name in names.items():
            options[kind] |= self._variants[kind][name].options
        try:
            checked_settings(**options["segmentation"])
            config, error = anchored(self._base.updated(settings), self.folder), ""
            described = self._describer.config(config)
        except ValueError as problem:
            config, error, described = self._base, str(problem), settings
        mark = fingerprint(self._describer.method(sweep, options), names, described)
        for replicate in range(sweep.replicates):
            yield Run(
                id=fingerprint(mark, replicate)[:16],
                point=point,
                replicate=replicate,
                sweep=sweep,
                config=config.model_copy(update={"seed": config.seed + replicate}),
                options=options,
                error=error,
            )


def _grid(content: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the values of each axis, once the file's layout is seen to be right."""
    if strays := [name for name in content if name not in SweepSettings.model_fields]:
        raise ValueError(
            f"{strays[0]!r} is none of {', '.join(SweepSettings.model_fields)}; "
            "a setting goes under [settings] or [grid]"
        )
    if not isinstance(content.get("grid", {}), Mapping):
        raise ValueError("`grid` is a table, with a list of values for each setting")
    grid = {name: _values(name, values) for name, values in _flat(content.get("grid", {}))}
    if twice := grid.keys() & content.keys() & set(METHODS):
        raise ValueError(f"`{twice.pop()}` is both at the top of the file and in the grid")
    return grid


def _top(content: dict[str, Any], folder: Path) -> SweepSettings:
    """Return the file's content without the grid, and with its paths counted from `folder`."""
    sweep = validated(SweepSettings, content | {"grid": {}})
    paths = {name: getattr(sweep, name) for name in ("config", "images", "labels")}
    return sweep.model_copy(
        update={name: folder / path.expanduser() for name, path in paths.items() if path}
    )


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


def _key(name: str, sweeps: list[SweepSettings]) -> str:
    """Return a setting's full key, unless it would have no effect in this sweep."""
    (section, _, last), sweep = name.rpartition("."), sweeps[0]
    if section in METHODS:
        if not any(_uses(each, section) for each in sweeps):
            raise ValueError(f"{name} is an option of a `{section}`, and there is none")
        parts = (part for each in sweeps for part in each.command or ())
        if section == "command" and not any(f"{{{last}}}" in part for part in parts):
            raise ValueError(f"{name} needs {{{last}}} in the `command`")
        return name
    last = last.replace("-", "_")
    if section in ("", "segmentation") and last in SegmentationSettings.model_fields:
        if not any(_uses(each, "segmentation") for each in sweeps):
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
        raise ValueError(f"{name} is of the images, and this sweep scores the embryo alone")
    return key


def _uses(sweep: SweepSettings, section: str) -> bool:
    """Tell whether a sweep runs embryosim's "segmentation", or the user's method of that kind."""
    if section == "segmentation":
        return not (sweep.score == "embryo" or sweep.segmenter or sweep.command)
    return getattr(sweep, section) not in (None, "truth")


def _options(
    chosen: Mapping[str, Any], sweep: SweepSettings
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Return the options of each method that runs, and the settings of the config."""
    options: dict[str, dict[str, Any]] = {name: {} for name in ("segmentation", *METHODS)}
    settings = {}
    for key, value in chosen.items():
        section, _, name = key.partition(".")
        if section not in options:
            settings[key] = value
        elif _uses(sweep, section) and not (section == "segmentation" and value == "auto"):
            options[section][name] = value
    return options, settings

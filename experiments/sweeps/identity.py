"""What a run's scores depend on, so that no run is taken for one that is done."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from embryosim.agents.support.images.listing import find_images, find_labels
from embryosim.agents.support.output.fingerprints import fingerprint
from embryosim.experiments.config.files import input_files
from embryosim.experiments.config.settings import Config
from embryosim.experiments.sweeps.methods import own_file
from embryosim.experiments.sweeps.settings import SweepSettings
from embryosim.models import read_tracks

_SCRIPTS = (".py", ".sh", ".r", ".jl", ".m", ".ijm", ".groovy")
_PLAIN = int | float | str | tuple | None


def _labelled_images(images: Path, labels: Path) -> str:
    """Take in the files that hold the pixels, which may lie beside the one that is named."""
    stored = [*find_images(images), *find_labels(labels)]
    return fingerprint([(each.name, each.series, each.parts or each.path) for each in stored])


class Describer:
    """Puts fingerprints in place of files, and reads each file once. Paths count from `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.content: Callable[[Path], str] = cache(fingerprint)
        self._labelled_images = cache(_labelled_images)
        self._tracks: dict[tuple[str, str], str] = {}

    def config(self, config: Config) -> dict[str, Any]:
        files = {
            key: self.content(path) for key, path in input_files(config).items() if path.exists()
        }
        if config.tracks and Path(config.tracks).exists():
            files |= {"tracks": self._read(config.tracks, config), "reading.links_file": ""}
        others = config.updated(dict.fromkeys(files))
        dumped = others.model_dump(mode="json", exclude_defaults=True, exclude={"from_presets"})
        return dumped | files

    def _read(self, name: str, config: Config) -> str:
        """Read the tracks, as a reader may also find links or a scale in the files beside them."""
        key = name, config.reading.model_dump_json()
        if key not in self._tracks:
            tracks = read_tracks(name, **dict(config.reading))
            read = tracks.t, tracks.positions, tracks.links, tracks.attributes
            self._tracks[key] = fingerprint(Path(name), read)
        return self._tracks[key]

    def method(self, sweep: SweepSettings, options: dict[str, dict[str, Any]]) -> list[Any]:
        program, *arguments = sweep.command or [""]
        scripts = [part for part in arguments if part.lower().endswith(_SCRIPTS)]
        named = [program, *scripts, *map(str, options["segmentation"].values())]
        files = [path for name in named if (path := self.folder / name).is_file()]
        return [
            sweep.model_dump(include={"score", "channel", "axes", "coordinates", "command"}),
            [self._code(function) for function in (sweep.segmenter, sweep.tracker)],
            list(map(self.content, files)),
            sweep.images and self._labelled_images(sweep.images, sweep.labels),
            options,
        ]

    def _code(self, function: Any) -> Any:
        """Describe a user's function, so that an edit of it does not pass for the same one."""
        if function is None or function == "truth":
            return function
        if isinstance(function, str):
            module, _, name = function.rpartition(":")
            if not module or not name.isidentifier():
                raise ValueError(
                    f'a function is named as "FILE.py:NAME" or "MODULE:NAME", not {function!r}'
                )
            file = own_file(module, self.folder)
            return [name, self.content(file) if file else module]
        if isinstance(function, partial):
            return [self._code(function.func), function.args, function.keywords]
        if not inspect.isfunction(function):
            state = getattr(getattr(function, "__self__", function), "__dict__", {})
            name = getattr(function, "__qualname__", type(function).__qualname__)
            return [name, [value for value in state.values() if isinstance(value, _PLAIN)]]
        outer, code = inspect.getclosurevars(function), function.__code__
        values = [
            *(function.__defaults__ or ()),
            *outer.nonlocals.values(),
            *outer.globals.values(),
        ]
        values += [*(function.__kwdefaults__ or {}).values(), *code.co_consts, *code.co_names]
        try:
            source = inspect.getsource(function)
        except OSError:  # it was typed at a prompt
            source = ""
        return [source, code.co_code, [value for value in values if isinstance(value, _PLAIN)]]

"""Call the user's function or command."""

import inspect
import pkgutil
import re
import runpy
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any


def call(function: Any, data: Any, offered: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
    """Call a function, or the one so named, with `options` and what it names of `offered`."""
    function = load(function) if isinstance(function, str) else function
    named = inspect.signature(function).parameters
    return function(data, **{k: v for k, v in offered.items() if k in named} | dict(options))


@cache
def load(reference: str) -> Callable[..., Any]:
    """Return what "FILE.py:NAME" or "MODULE:NAME" names, as a file of the user's has it now."""
    module, _, name = reference.rpartition(":")
    file = own_file(module, Path.cwd())
    sys.path.append(str(file.resolve().parent if file and module.endswith(".py") else Path.cwd()))
    if not file:
        return pkgutil.resolve_name(reference)
    if module.endswith(".py"):
        names = runpy.run_path(module)
    else:  # an import would return what an earlier sweep left in this worker
        spec: Any = spec_from_file_location(module, file)
        sys.modules[module] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[module])
        names = vars(sys.modules[module])
    if not callable(names.get(name)):
        raise ValueError(f"{module} has no function {name}")
    return names[name]


def own_file(module: str, folder: Path) -> Path | None:
    """Return the file of "FILE.py" or "MODULE", unless that is an installed module."""
    if module.endswith(".py"):
        return folder / module
    beside = folder / f"{module.replace('.', '/')}.py"
    return beside if beside.is_file() else None


def run_command(command: Sequence[str], values: Mapping[str, Any]) -> None:
    """Run a program, without a shell, with each {NAME} of `values` filled in."""

    def fill(match: re.Match[str]) -> str:
        value = values.get(match[1], match[0])
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    arguments = [re.sub(r"\{([\w-]+)\}", fill, part) for part in command]
    done = subprocess.run(
        arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    print(done.stderr, end="", file=sys.stderr)
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        raise ValueError(f"{command[0]} ended with status {done.returncode}: {last}".rstrip(": "))

"""Call the user's function or command."""

import inspect
import pkgutil
import re
import runpy
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any


def call(function: Any, data: Any, offered: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
    """Call a function, or the one so named, with `options` and what it names of `offered`."""
    function = load(function) if isinstance(function, str) else function
    named = inspect.signature(function).parameters
    return function(data, **{k: v for k, v in offered.items() if k in named} | dict(options))


@cache
def load(reference: str) -> Callable[..., Any]:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py"):
        sys.path.append(str(Path.cwd()))
        return pkgutil.resolve_name(reference)
    sys.path.append(str(Path(file).resolve().parent))
    names = runpy.run_path(file)
    if not callable(names.get(name)):
        raise ValueError(f"{file} has no function {name}")
    return names[name]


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

"""Write each package's keywords.pyi, from which editors and mypy learn the settings' types."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from embryosim.agents.support.keywords import type_name

ROOT = Path(__file__).parents[1]
PACKAGES = ("agents", "models", "renderers", "segmentation", "experiments")
HEADER = """\
# Written by docs/make_keywords.py from the settings' models. Do not edit.
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Optional, TypedDict, Union
"""


def exports(package):
    module = import_module(f"embryosim.{package}")
    return {name: getattr(module, name) for name in module.__all__}


def stub(package):
    """Return the text of the package's stub, or None if no export of it takes settings."""
    classes = {}
    for export in exports(package).values():
        function = export.__init__ if inspect.isclass(export) else export
        if declared := getattr(function, "__keywords__", None):
            classes.setdefault(re.fullmatch(r"Unpack\[(\w+)\]", declared[0])[1], declared[1])
    if not classes:
        return None
    text = HEADER
    for name, keywords in sorted(classes.items()):
        text += f"class {name}(TypedDict, total=False):\n"
        text += "".join(f"    {key.name}: {type_name(key.annotation)}\n" for key in keywords)
    for command in ("check", "--fix-only", "--unsafe-fixes"), ("format",):
        ruff = [sys.executable, "-m", "ruff", *command, "-q", "--stdin-filename", "keywords.pyi"]
        text = subprocess.check_output(ruff, input=text, encoding="utf-8", cwd=ROOT)
    return text


if __name__ == "__main__":
    for package in PACKAGES:
        if text := stub(package):
            (ROOT / package / "keywords.pyi").write_text(text, "utf-8")

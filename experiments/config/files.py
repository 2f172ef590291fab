"""Settings as TOML."""

import textwrap
import tomllib
from collections.abc import Mapping
from datetime import date, time
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel

from embryosim.experiments.config.migration import from_format_1
from embryosim.experiments.config.settings import FIELDS, SECTIONS, Config

CONFIG_VERSION = 2


def read_toml(path: Path) -> dict[str, Any]:
    """Return a TOML file's content, without its format version."""
    return _versioned_toml(path)[1]


def _versioned_toml(path: Path) -> tuple[int, dict[str, Any]]:
    if path.is_dir():
        raise ValueError(f"{path} is a folder: give a TOML file, such as {path / 'config.toml'}")
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from error
    version = content.pop("format_version", CONFIG_VERSION)
    if version not in range(1, CONFIG_VERSION + 1):
        raise ValueError(
            f"{path} has format_version {version!r}, and this embryosim reads 1 to {CONFIG_VERSION}"
        )
    return version, content


def read_config(path: str | PathLike[str]) -> Config:
    """Read a config from a TOML file, of this or any earlier format version.

    Parameters
    ----------
    path : str or path
        A file such as a dataset's `config.toml`. Paths in it count from its folder. Its
        `[derived]` section is ignored, since each run works that out anew.

    Returns
    -------
    Config
        The file's settings, with the defaults for those that it leaves out.

    Examples
    --------
    >>> from pathlib import Path
    >>> from embryosim.experiments import read_config
    >>> _ = Path("mine.toml").write_text("camera.gain = 4")
    >>> read_config("mine.toml").camera.gain
    4.0
    """
    path = Path(path)
    version, settings = _versioned_toml(path)
    settings.pop("derived", None)
    try:
        config = from_format_1(settings) if version == 1 else Config(**settings)
        return anchored(config, path.parent)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def anchored(config: Config, folder: Path) -> Config:
    """Return `config` with its relative paths counted from `folder`."""
    folder = folder.resolve()
    paths: dict[str, Any] = {key: folder / path for key, path in input_files(config).items()}
    for key in ("tracks", "reading.links_file"):
        if (name := config.value(key)) and (folder / name).exists():
            paths[key] = str((folder / name).resolve())
    return config.updated(paths)


def input_files(config: Config) -> dict[str, Path]:
    """Return the files that the images depend on, by the keys of their settings."""
    values = {key: config.value(key) for key in FIELDS}
    return {key: value for key, value in values.items() if isinstance(value, Path)}


def config_text(config: Config, derived: Mapping[str, Any] | None = None) -> str:
    """Return every setting with its meaning, and apart from them what was `derived`."""
    parts = [f"format_version = {CONFIG_VERSION}\n", describe(config)]
    parts += [f"[{name}]\n\n{describe(getattr(config, name))}" for name in SECTIONS]
    if derived:
        parts += ["# What this run worked out. Reading the config ignores it."]
        parts += [tomli_w.dumps({"derived": derived})]
    return "\n".join(parts)


def describe(settings: BaseModel) -> str:
    """Return one section's lines; a setting that is unset is a comment."""
    lines = []
    for name, value in settings.model_dump(mode="json", exclude=set(SECTIONS)).items():
        meaning = " ".join((type(settings).model_fields[name].description or "").split())
        lines += textwrap.wrap(meaning, 100, initial_indent="# ", subsequent_indent="# ")
        lines += [f'# {name} = "auto"' if value is None else f"{name} = {toml_value(value)}", ""]
    return "\n".join(lines)


def toml_value(value: Any) -> str:
    """Return a value as TOML, on one line."""
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} = {toml_value(item)}' for key, item in value.items())}}}"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")


def parse_value(text: str) -> Any:
    """Read a value from the command line: TOML, a list with commas, or else plain text."""
    try:
        value = tomllib.loads(f"v = {text}")["v"]
        return text if isinstance(value, date | time) else value  # no setting is a date
    except tomllib.TOMLDecodeError:
        if "," in text and not Path(text).suffix[1:].isalpha():
            return [parse_value(part.strip()) for part in text.split(",")]
        return text

"""Configs of format 1, which relied on other defaults and presets."""

from collections.abc import Mapping
from typing import Any, Final

from embryosim.experiments.config.settings import Config

_DEFAULTS: Final[dict[str, Any]] = {}
"""What format 1 meant by a setting that it left out, or did not have."""

_PRESETS: Final[dict[str, dict[str, Any]]] = {}
"""The presets that have changed since."""


def from_format_1(settings: Mapping[str, Any]) -> Config:
    """Return the config that means what the format-1 `settings` meant."""
    names = Config(preset=settings.get("preset")).from_presets
    presets = (_PRESETS.get(name, {"preset": name}) for name in names)
    own = {name: value for name, value in settings.items() if name != "preset"}
    return Config(**_DEFAULTS).updated(*presets, own)

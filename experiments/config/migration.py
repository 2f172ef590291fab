"""Configs of format 1, which relied on other defaults and presets."""

from collections.abc import Mapping
from typing import Any, Final

from embryosim.experiments.config.settings import Config
from embryosim.models.settings import SEPARATE
from embryosim.renderers.settings import PLAIN

_DEFAULTS: Final[dict[str, Any]] = {
    **SEPARATE,
    **PLAIN,
    "coarsen": True,
    "photons": 200,
    "brightness_spread": 0.2,
    "flatten_contacts": False,
    "mitosis_clock": "cycle",
    "deepest_transmission": 0.3,
    "shortest_attenuation": 100,
    "scatter_radii": 0.12,
    "haze": 0.3,
}
"""What format 1 meant by a setting that it left out, or did not have."""

_PRESETS: Final[dict[str, dict[str, Any]]] = {
    "easy": {
        "photons": 1000,
        "brightness_spread": 0.05,
        "attenuation": "none",
        "sheet_thickening": False,
    },
    "hard": {
        "photons": 60,
        "brightness_spread": 0.35,
        "bleaching": 0.001,
        "autofluorescence": 5,
        "debris": 20,
        "stripes": 0.4,
        "haze": 0.6,
        "gain_pattern": 0.01,
        "offset_pattern": 1,
        "hot_pixels": 2e-05,
    },
    "very-hard": {
        "photons": 22,
        "brightness_spread": 0.5,
        "bleaching": 0.002,
        "autofluorescence": 6,
        "debris": 100,
        "stripes": 0.7,
        "haze": 1,
        "read_noise": 5,
        "gain_pattern": 0.03,
        "offset_pattern": 3,
        "hot_pixels": 0.0002,
    },
    "confocal": {
        "microscope": "confocal",
        "detector": "pmt",
        "photons": 60,
        "haze": 0.05,
        "dark": 0.1,
        "gain": 8,
    },
    "widefield": {"microscope": "widefield", "haze": 1, "photons": 600, "dark": 10},
}
"""The presets that have changed since."""


def from_format_1(settings: Mapping[str, Any]) -> Config:
    """Return the config that means what the format-1 `settings` meant."""
    names = Config(preset=settings.get("preset")).from_presets
    presets = (_PRESETS.get(name, {"preset": name}) for name in names)
    own = {name: value for name, value in settings.items() if name != "preset"}
    config = Config(from_presets=names).updated(_DEFAULTS, *presets, own)
    embryo = config.embryo  # some division rules turned entries and exits off
    return config.updated(
        entries=embryo.entries and embryo.division_rule == "share",
        exits=embryo.exits and embryo.division_rule != "cycle",
    )

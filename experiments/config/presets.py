"""Named groups of settings. What the user sets wins over a preset, and a later preset too."""

from typing import Any

from embryosim.models.settings import PAPER

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "embryo": PAPER,
        "brightness_spread": 0,
        "attenuation": "ramp",
        "sheet_thickening": False,
        "gain": 1,
        "offset": 0,
        "dark": 100,
    },
    "easy": {
        "photons": 1000,
        "brightness_spread": 0.05,
        "attenuation": "none",
        "sheet_thickening": False,
    },
    "medium": {},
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
        "hot_pixels": 0.00002,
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

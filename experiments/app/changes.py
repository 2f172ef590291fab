"""How an entry changes a config, and which settings are then without effect."""

import re
from pathlib import Path
from typing import Any

from embryosim.experiments.commands.options import parse_assignments
from embryosim.experiments.config.files import input_files
from embryosim.experiments.config.presets import PRESETS
from embryosim.experiments.config.settings import FIELDS, Config, full_key
from embryosim.models import EmbryoModel
from embryosim.models.tracks.zebrafish import BUILT_IN

_RULES = ("default", "paper", "dense", "fast")
PRESET_GROUPS = {
    "rules": _RULES,
    "imaging": ("medium", *(name for name in PRESETS if name not in (*_RULES, "medium"))),
}
"""The presets of each list, of which one at a time is in force. The first changes nothing."""


def changed(config: Config, name: str, value: Any) -> Config:
    """Return `config` with the value of a setting or a list of presets. None is the default.

    The name "set" stands for a text of assignments.
    """
    if name == "set":
        return _assigned(config, value or "")
    if group := PRESET_GROUPS.get(name):
        return _with_preset(config, group, value or group[0])
    if name == "tracks":  # what suited other tracks need not suit these
        return config.updated(tracks=value, frames=None, reading=Config().reading)
    if name == "embryo.fraction":
        config = config.updated(initial_count=None)
    return config.updated({name: FIELDS[name].default if value is None else value})


def _assigned(config: Config, text: str) -> Config:
    """Return `config` with `name=value` set. Only the command line may name files."""
    new = config.updated(assignments(text))
    paths = [(each.tracks, each.reading.links_file, input_files(each)) for each in (config, new)]
    if paths[0] != paths[1]:
        raise ValueError("A setting that names a file is given on the command line")
    return new.updated(columns=config.reading.columns | new.reading.columns)


def assignments(text: str) -> dict[str, Any]:
    """Return the settings in a text such as `gain=4; columns.x=east`."""
    parts = [part for part in text.split(";") if part.strip()]
    if wrong := [part for part in parts if not re.search(r"\w\s*=", part)]:
        raise ValueError(f"Write a setting as name=value, not as “{wrong[0].strip()}”")
    return parse_assignments(parts)


def value_of(config: Config, name: str) -> Any:
    """Return the value of a setting, or the preset of a list that is in force."""
    if group := PRESET_GROUPS.get(name):
        return next((each for each in reversed(config.from_presets) if each in group), group[0])
    return config.value(name)


def differences(config: Config) -> dict[str, Any]:
    """Return each list of presets and each setting, by its full key, that is not at its default."""
    defaults = {group: names[0] for group, names in PRESET_GROUPS.items()}
    defaults |= {key: field.default for key, field in FIELDS.items() if key != "from_presets"}
    values = {name: value_of(config, name) for name in defaults}
    return {name: value for name, value in values.items() if value != defaults[name]}


def without_effect(config: Config, model: EmbryoModel) -> dict[str, str]:
    """Return why each setting that now does nothing does nothing, by its full key."""
    optics, shape = config.optics, config.field.shape
    is_flat = model.learned.reference.flat_axis == 0 and (not shape or shape[0] == 1)
    has_sheet = optics.microscope == "light-sheet" and not is_flat
    is_psf_given = isinstance(optics.psf, Path) or (
        optics.psf_sigma and optics.psf != "diffraction"
    )
    rules = {
        "in a replay": (model.mode == "replay", "flow_weight share_weight division_rule"),
        "on built-in tracks": ((config.tracks or "zebrafish") in BUILT_IN, "scale"),
        "with a given PSF": (
            is_psf_given and not (has_sheet and optics.sheet_waist),
            "numerical_aperture",
        ),
        "without a light sheet": (not has_sheet, "stripes"),
        "without “tissue”": (optics.attenuation != "tissue", "attenuation_length haze"),
        "without noise": (not config.camera.noise, "read_noise detector"),
        "on 2D images": (is_flat, "attenuation attenuation_length haze stripes"),
    }
    return {
        full_key(name): f"No effect {reason}"
        for reason, (applies, names) in rules.items()
        for name in names.split()
        if applies
    }


def _with_preset(config: Config, group: tuple[str, ...], name: str) -> Config:
    """Take back what the group's last preset set and the user has left so, then apply `name`."""
    known = [preset for preset in config.from_presets if preset in PRESETS]
    kept = [preset for preset in known if preset not in group]
    before, after = Config(preset=known), Config(preset=kept)
    undone = {key: after.value(key) for key in FIELDS if config.value(key) == before.value(key)}
    chosen = {} if name == group[0] else {"preset": name}
    return config.updated(undone | {"from_presets": ()}, {"from_presets": kept}, chosen)

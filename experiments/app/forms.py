"""The controls. Their values, choices and meanings come from the settings."""

from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from embryosim.experiments.app.colours import COLOURINGS
from embryosim.experiments.config.presets import PRESETS
from embryosim.experiments.config.settings import Config, full_key, setting_fields
from embryosim.models.settings import PAPER
from embryosim.segmentation.settings import SegmentationSettings

Control = dict[str, Any]

_FIELDS = dict(setting_fields())
_PRESET_GROUPS: dict[str, dict[str, dict[str, Any]]] = {
    "rules": {"default": {}, "paper": {f"embryo.{name}": value for name, value in PAPER.items()}},
    "imaging": {name: values for name, values in PRESETS.items() if name != "paper"},
}


def with_changes(config: Config, name: str, value: Any) -> Config:
    """Return `config` as a control leaves it. An empty control gives the default."""
    if group := _PRESET_GROUPS.get(name):
        keys = {full_key(key) for preset in group.values() for key in preset}
        return config.updated({key: _FIELDS[key].default for key in keys}, group[value])
    if name == "tracks":  # what suited other tracks need not suit these
        return config.updated(tracks=value, frames=None, reading=Config().reading)
    if value is None:
        value = _FIELDS[name].default
    elif name == "field.voxel_size":
        value = value.split(",")
    if name == "embryo.fraction":
        config = config.updated(initial_count=None)
    return config.updated({name: value})


def values_of(config: Config) -> dict[str, Any]:
    return {name: config.value(name) for name in _SHOWN}


def _control(name: str, label: str, field: FieldInfo, *slider: float, **more: Any) -> Control:
    control: Control = {"name": name, "label": label, "kind": "number"}
    control["help"] = " ".join((field.description or "").split())
    if get_origin(field.annotation) is Literal:
        control |= {"kind": "choice", "choices": get_args(field.annotation)}
    elif field.annotation is bool:
        control["kind"] = "switch"
    elif slider:
        control["slider"] = slider
    return control | more


def _setting(name: str, label: str, *slider: float, **more: Any) -> Control:
    """`slider` is the least value, the greatest and the step; others can be typed."""
    return _control(full_key(name), label, _FIELDS[full_key(name)], *slider, **more)


def _segmentation(name: str, label: str, *slider: float, **more: Any) -> Control:
    return _control(name, label, SegmentationSettings.model_fields[name], *slider, **more)


def _presets(name: str, label: str) -> Control:
    return {"name": name, "label": label, "kind": "choice", "choices": list(_PRESET_GROUPS[name])}


TRACKS = [
    _setting("tracks", "Tracks", kind="choice", choices=[]),
    _setting("reading.scale", "Scale, µm: z, y, x", kind="text"),
]
EMBRYO = [
    _setting("fraction", "Fraction", 0.05, 2, 0.05),
    _setting("frame_rate", "Frame rate", 0.25, 4, 0.25),
    _setting("flow_weight", "Flow", 0, 2, 0.05),
    _setting("share_weight", "Pull to share", 0, 1, 0.05),
    _setting("division_rule", "Division rule"),
    _presets("rules", "Preset"),
    _setting("embryo.radius", "Radius, µm"),
    _setting("seed", "Seed"),
]
MICROSCOPE = [
    _presets("imaging", "Preset"),
    _setting("microscope", "Microscope"),
    _setting("photons", "Photons", 5, 1000, 5, live=True),
    _setting("numerical_aperture", "Aperture", 0.03, 1.2, 0.01, live=True),
    _setting("attenuation", "Attenuation"),
    _setting("attenuation_length", "Its length, µm", 10, 500, 5, live=True),
    _setting("haze", "Haze", 0, 1, 0.05, live=True),
    _setting("stripes", "Stripes", 0, 1, 0.05, live=True),
    _setting("autofluorescence", "Tissue glow", 0, 50, 1, live=True),
    _setting("read_noise", "Read noise", 0, 30, 0.5, live=True),
    _setting("detector", "Detector"),
    _setting("voxel_size", "Voxel, µm: z, y, x", kind="text"),
]
FRAMES = [_setting("frames", "Frames, as A:B", kind="text")]
_SHOWN = [c["name"] for c in TRACKS + EMBRYO + MICROSCOPE + FRAMES if c["name"] in _FIELDS]

_METHODS = get_args(SegmentationSettings.model_fields["method"].annotation)
SEGMENTATION = [
    _segmentation("method", "Method", choices=[name for name in _METHODS if name != "otsu"]),
    _segmentation("samples_per_nucleus", "Samples", 0.25, 10, 0.25),
    _segmentation("min_radius", "Least radius, µm"),
    _segmentation("max_radius", "Greatest radius, µm"),
    _segmentation("rounds", "Rounds"),
    _segmentation("reweight", "Reweight"),
]

VIEW = {"colouring": COLOURINGS[0], "z": 0.5, "y": 0.5, "outlines": True, "name": "dataset"}
"""What changes no setting, with its first values."""
COLOURING = [{"name": "colouring", "label": "Colour by", "kind": "choice", "choices": COLOURINGS}]
SLICES: list[Control] = [
    *(
        {"name": axis, "label": f"Slice in {axis}", "kind": "number", "slider": (0, 1, 0.01)}
        | {"live": True, "help": "The share of the nuclei that lie before the slice."}
        for axis in "zy"
    ),
    {"name": "outlines", "label": "Outlines", "kind": "switch"},
]
NAME = [{"name": "name", "label": "Folder name", "kind": "text"}]

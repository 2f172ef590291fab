# Written by docs/make_keywords.py from the settings' models. Do not edit.
from os import PathLike
from typing import Literal, TypedDict

class SegmentationKeywords(TypedDict, total=False):
    method: Literal["cover", "mbsc", "mbc", "mbsc-mbc", "otsu"]
    model: str | PathLike[str] | None
    min_radius: float | None
    max_radius: float | None
    rounds: int | None
    samples_per_nucleus: float
    reweight: bool
    min_confidence: float
    outline_level: float | None
    block_voxels: int
    separation: float
    nuclei_per_component: float
    contrast_threshold: float

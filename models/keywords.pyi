# Written by docs/make_keywords.py from the settings' models. Do not edit.
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

class EmbryoKeywords(TypedDict, total=False):
    mode: Literal["auto", "simulate", "replay"]
    fraction: float
    initial_count: int | None
    frame_rate: float
    start: Literal["even", "random"]
    flatten: bool
    neighbour_distance: float | None
    spacing: float | None
    radius: float | None
    packing: float | None
    source_radii: bool
    radius_spread: float
    clearance: float | None
    allow_overlap: bool
    density_radius: float | None
    division_rule: Literal["share", "density", "oldest", "cycle"]
    daughters: Literal["learned", "touching"]
    cycle_min: float | None
    cycle_max: float | None
    count_tolerance: float | None
    exits: bool
    entries: bool
    regulation: bool
    neighbours: int | None
    individual_motion: float | None
    jostling: float
    flow_weight: float
    repulsion_weight: float
    attraction_weight: float
    share_weight: float

class ModelKeywords(TypedDict, total=False):
    mode: Literal["auto", "simulate", "replay"]
    fraction: float
    initial_count: int | None
    frame_rate: float
    start: Literal["even", "random"]
    flatten: bool
    neighbour_distance: float | None
    spacing: float | None
    radius: float | None
    packing: float | None
    source_radii: bool
    radius_spread: float
    clearance: float | None
    allow_overlap: bool
    density_radius: float | None
    daughters: Literal["learned", "touching"]
    cycle_min: float | None
    cycle_max: float | None
    count_tolerance: float | None
    exits: bool
    entries: bool
    regulation: bool
    neighbours: int | None
    individual_motion: float | None
    jostling: float
    flow_weight: float
    repulsion_weight: float
    attraction_weight: float
    share_weight: float
    scale: Sequence[float] | None
    columns: Mapping[str, Any]
    time_step: float | None
    links_file: str | None
    visible_only: bool
    stray_points: Literal["refuse", "drop", "keep"]

class ReadingKeywords(TypedDict, total=False):
    scale: Sequence[float] | None
    columns: Mapping[str, Any]
    time_step: float | None
    links_file: str | None
    visible_only: bool
    stray_points: Literal["refuse", "drop", "keep"]

# Written by docs/make_keywords.py from the settings' models. Do not edit.
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

class ConfigKeywords(TypedDict, total=False):
    field: Mapping[str, Any]
    specimen: Mapping[str, Any]
    optics: Mapping[str, Any]
    camera: Mapping[str, Any]
    seed: int
    frames: str | None
    formats: Sequence[Literal["ctc", "ome-zarr", "bigstitcher"]]
    track_formats: Sequence[Literal["napari", "geff", "trackmate"]]
    from_presets: Sequence[str]
    reading: Mapping[str, Any]
    embryo: Mapping[str, Any]
    scale: Sequence[float] | None
    columns: Mapping[str, Any]
    time_step: float | None
    links_file: str | None
    visible_only: bool
    stray_points: Literal["refuse", "drop", "keep"]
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
    voxel_size: Sequence[float] | None
    shape: Sequence[int] | None
    crop: bool
    coarsen: bool
    views: Sequence[float]
    angle_error: Sequence[float]
    shift_error: Sequence[float]
    time_lag: Sequence[float]
    fused_truth: bool
    library: str | PathLike[str] | None
    appearance: str | PathLike[str] | None
    photons: float
    brightness_spread: float
    brightness_inheritance: float
    dim: float
    texture: float
    speckled: float
    rimmed: float
    lobed: float
    elongation: float
    tissue_aspect: float
    flatten_contacts: bool
    contact_gap: float
    mitosis_clock: Literal["own", "cycle"]
    mitosis_frames: Sequence[float]
    loose_chromosomes: float
    dying_frames: float
    cytoplasm: float
    yolk_glow: float
    granules: float
    granule_size: float
    bleaching: float
    autofluorescence: float
    debris: int
    polar_bodies: int
    beads: int
    drift: Sequence[float]
    jitter: float
    membrane_photons: float
    microscope: Literal["light-sheet", "confocal", "widefield"]
    psf: Literal["gaussian", "diffraction"] | str | PathLike[str] | None
    psf_sigma: Sequence[float] | None
    halo: float
    halo_sigma: float
    halo_depth: float
    numerical_aperture: float | None
    wavelength: float
    excitation_wavelength: float
    refractive_index: float
    pinhole: float
    sheet_sides: int
    sheet_waist: float | None
    sheet_thickening: bool
    stripes: float
    attenuation: Literal["tissue", "ramp", "none"]
    attenuation_length: float | None
    deepest_transmission: float
    shortest_attenuation: float
    least_transmission: float
    scatter_blur: float | None
    scatter_radii: float
    yolk: float
    haze: float
    deep_haze: float
    detector: Literal["scmos", "emccd", "pmt"]
    noise: bool
    gain: float
    offset: float
    read_noise: float
    dark: float
    dark_image: str | PathLike[str] | None
    gain_pattern: float
    offset_pattern: float
    hot_pixels: float
    hot_pixel_photons: float
    bit_depth: int
    saturation: int | None

class EvaluationKeywords(TypedDict, total=False):
    view: int | None
    voxel_size: Sequence[float] | None
    axes: str | None
    channel: int | None
    coordinates: Literal["voxels", "image", "table"] | None
    margin: float
    max_distance: float | None
    label_column: str | None
    linked: bool
    reading: Mapping[str, Any]

class FusionKeywords(TypedDict, total=False):
    view: int | None
    voxel_size: Sequence[float] | None
    axes: str | None
    channel: int | None

class StudyKeywords(TypedDict, total=False):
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

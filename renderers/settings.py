"""Settings of the field of view, the specimen, the optics and the camera."""

from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from embryosim.agents.support.validation import Settings

MAX_SIDE = 32_768
"""Voxels along one axis."""

Channel = Literal["nuclei", "membranes"]
Fraction = Annotated[float, Field(ge=0, le=1)]
Photons = Annotated[float, Field(ge=0, le=1e6)]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Count = Annotated[int, Field(ge=0, le=1_000_000)]
_SOME = Field(min_length=1)


class FieldSettings(Settings):
    """What the camera sees."""

    voxel_size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """z, y, x in µm, or y, x for 2D. Derived: a fifth of a small nucleus's radius, and 0.4 of it
    in z; a tenth in 2D."""
    shape: tuple[Side, Side, Side] | None = None
    """z, y, x in voxels, centred on the embryo; z = 1, or y, x alone, gives 2D images. Derived:
    the whole embryo."""
    crop: bool = False
    """Where the whole embryo would make the dataset larger than 10 GB, or 1 GB for the built-in
    one, derive a shape that holds only the part with most nuclei."""
    coarsen: bool = False
    """Where the dataset would be larger than that, derive larger voxels, even if they no longer
    resolve the nuclei."""
    views: Annotated[tuple[float, ...], Field(min_length=1, max_length=99)] = (0.0,)
    """Angles in degrees by which the specimen is turned about y, one for each view."""
    angle_error: Annotated[tuple[Annotated[float, Field(ge=0, le=180)], ...], _SOME] = (0.0,)
    """Degrees by which the stage misses each view's angle, about a random axis. Give one value for
    all views after the first, or one for each view, starting with 0."""
    shift_error: Annotated[tuple[Annotated[float, Field(ge=0, le=1e6)], ...], _SOME] = (0.0,)
    """The µm by which the stage misses each view's place, in a random direction. One value, or
    one for each view, as for `angle_error`."""
    time_lag: Annotated[tuple[Fraction, ...], _SOME] = (0.0,)
    """Fraction of a frame from one view to the next, in which the nuclei move on. Or each view's
    own lag behind the first, starting with 0."""
    fused_truth: bool = False
    """Also write the scene, with the tissue's glow, and the labels on one isotropic grid, in the
    first view's orientation, as the truth for fusion."""

    @property
    def lags(self) -> list[float]:
        """The fraction of a frame by which each view is later than the first."""
        lag, count = self.time_lag, len(self.views)
        return list(lag) if len(lag) > 1 else [number * lag[0] for number in range(count)]

    @model_validator(mode="after")
    def _check_views(self) -> Self:
        for name in ("angle_error", "shift_error", "time_lag"):
            values = getattr(self, name)
            if len(values) > 1 and (len(values) != len(self.views) or values[0]):
                raise ValueError(
                    f"{name} needs one value, or one for each of the {len(self.views)} views with "
                    f"0 for the first, which is the reference; it has {values}"
                )
        if max(self.lags) > 1:
            raise ValueError(
                f"A time_lag of {self.time_lag[0]:g} puts the last of {len(self.views)} views "
                "beyond the next frame"
            )
        return self

    @field_validator("voxel_size", "shape", mode="before")
    @classmethod
    def _with_z(cls, values: Any, info: ValidationInfo) -> Any:
        """Take y and x alone for one slice, as thick as a pixel is high."""
        if isinstance(values, list | tuple) and len(values) == 2:
            return (1 if info.field_name == "shape" else values[0], *values)
        return values


class SpecimenSettings(Settings):
    """What glows."""

    library: Path | None = None
    """A library of real nuclei from `embryosim calibrate`. Unset: the procedural videos."""
    appearance: Path | None = None
    """What else `embryosim calibrate` measured, over time and place. It decides the nuclei's
    shapes, in place of the settings of rims, lobes, speckles and mitosis."""
    photons: Photons = 200.0
    """Photons detected in a voxel of an average nucleus, before any loss."""
    brightness_spread: Annotated[float, Field(ge=0, le=2)] = 0.3
    """Standard deviation of the logarithm of brightness between nuclei."""
    brightness_inheritance: Fraction = 0.8
    """Correlation between mother and daughter, of that logarithm and of the other looks."""
    dim: Fraction = 0.05
    """Fraction of the nuclei that have only 15 to 40% of their brightness."""
    texture: Annotated[float, Field(ge=0, le=3)] = 1.0
    """Contrast of chromatin, nucleoli and speckles, over the library's own; 0 is smooth."""
    speckled: Fraction = 0.15
    """Fraction of the nuclei whose light lies mostly in bright speckles."""
    rimmed: Fraction = 0.1
    """Fraction of the nuclei with a bright rim and a dark middle."""
    lobed: Fraction = 0.1
    """Fraction of the nuclei that have a kidney's shape, or lobes."""
    elongation: Annotated[float, Field(ge=1, le=3)] = 1.1
    """Further length over width of the median nucleus; each has from 1 to its square."""
    tissue_aspect: Annotated[float, Field(ge=0.25, le=4)] = 0.8
    """Height over width of a nucleus at a surface or in a sheet: flat below 1, columnar above."""
    flatten_contacts: bool = True
    """Nuclei flatten against their neighbours and keep their volume. If false, they overlap."""
    contact_gap: Annotated[float, Field(ge=0, le=1)] = 0.06
    """Width of the dark seam between flattened nuclei, in radii."""
    mitosis_clock: Literal["own", "cycle"] = "own"
    """Mitosis takes `mitosis_frames`, or 27% of each cycle as the paper's stretched videos do."""
    mitosis_frames: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat] = (2, 1, 1, 2)
    """Frames of the source that prophase, metaphase, anaphase and the daughters' growth take."""
    loose_chromosomes: Fraction = 0.7
    """Fraction of the nuclei whose chromosomes are coarse in mitosis, with arms that stick out."""
    dying_frames: NonNegativeFloat = 6.0
    """Frames of the source over which a nucleus that dies shrinks, brightens and breaks up."""
    cytoplasm: Annotated[float, Field(ge=0, le=10)] = 0.15
    """Glow of the label in the cells' cytoplasm, as a fraction of `photons`."""
    yolk_glow: Annotated[float, Field(ge=0, le=10)] = 0.1
    """The same for all else within the specimen's outline."""
    granules: Fraction = 0.7
    """Fraction of that glow that dark granules take away where they lie."""
    granule_size: Annotated[float, Field(ge=0.1, le=10)] = 0.8
    """Diameter of a granule, in radii of a small nucleus."""
    bleaching: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Fraction of the fluorescence that is lost in each frame."""
    autofluorescence: Photons = 0.0
    """Photons that a voxel of tissue gives without any label."""
    debris: Count = 0
    """Number of unlabelled bright specks that wander about the embryo."""
    polar_bodies: Annotated[int, Field(ge=0, le=100)] = 0
    """Number of small, bright, unlabelled balls of chromatin on the specimen's outline."""
    beads: Count = 0
    """Number of fiducial beads, fixed in the medium around the embryo."""
    drift: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Steady movement of the whole specimen: z, y, x in µm a frame."""
    jitter: NonNegativeFloat = 0.0
    """Standard deviation, in µm, of the specimen's random offset in each frame."""
    membrane_photons: Photons = 0.0
    """Photons in a voxel of cell membrane. Above 0 adds that channel, with whole-cell labels."""

    @property
    def channels(self) -> tuple[Channel, ...]:
        return ("nuclei", "membranes") if self.membrane_photons else ("nuclei",)

    @property
    def tissue_glows(self) -> bool:
        return bool(self.cytoplasm or self.yolk_glow or self.autofluorescence)


class OpticsSettings(Settings):
    """The microscope, and light in tissue."""

    microscope: Literal["light-sheet", "confocal", "widefield"] = "light-sheet"
    """Decides the PSF and the path of the exciting light: along x for a sheet, else along z."""
    psf: Literal["gaussian", "diffraction"] | Path | None = Field(
        default=None, union_mode="left_to_right"
    )
    """"gaussian", "diffraction" or the file of a measured PSF. Derived: "diffraction" for
    widefield, else "gaussian"."""
    psf_sigma: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] | None = None
    """Standard deviation of the Gaussian PSF: z, y, x in µm. Derived from the microscope."""
    halo: Fraction = 0.0
    """Fraction of the light that the PSF spreads in a wide skirt."""
    halo_sigma: PositiveFloat = 5.0
    """Standard deviation of that skirt within a slice, in µm."""
    halo_depth: NonNegativeFloat = 0.0
    """Its standard deviation along z, in µm, as from light that a pinhole lets through."""
    numerical_aperture: Annotated[float, Field(ge=0.01, le=1.7)] | None = None
    """Of the detection objective. Derived: one that suits the voxel size."""
    wavelength: Annotated[float, Field(ge=0.2, le=2)] = 0.52
    """Of the emitted light, in µm."""
    excitation_wavelength: Annotated[float, Field(ge=0.2, le=2)] = 0.488
    """Of the exciting light, in µm."""
    refractive_index: Annotated[float, Field(ge=1, le=2)] = 1.33
    """Of the immersion medium."""
    pinhole: Annotated[float, Field(gt=0, le=10)] = 1.0
    """Diameter of the confocal pinhole, in Airy units."""
    sheet_sides: Annotated[int, Field(ge=1, le=2)] = 1
    """Light sheets: one from low x, or one from each side."""
    sheet_waist: PositiveFloat | None = None
    """The sheet's 1/e² half thickness in µm. Derived: its Rayleigh range spans the field."""
    sheet_thickening: bool = True
    """Whether the sheet thickens away from its waist."""
    stripes: Fraction = 0.0
    """Fraction of the sheet's light that the darkest shadow stripes take away."""
    attenuation: Literal["tissue", "ramp", "none"] = "tissue"
    """Light is attenuated by the tissue that it crosses, or linearly from the first slice to the
    last, or not at all."""
    attenuation_length: PositiveFloat | None = None
    """Tissue, in µm, that dims light to 1/e. Derived: from the next two."""
    deepest_transmission: Annotated[float, Field(gt=0, lt=1)] = 0.3
    """Fraction of their light that a derived `attenuation_length` leaves the deepest nuclei behind
    cells. Behind yolk they keep at least half as much."""
    shortest_attenuation: PositiveFloat = 30.0
    """A derived `attenuation_length` is at least this, in µm, so that thin specimens stay clear."""
    least_transmission: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Lengthen `attenuation_length` if the deepest nuclei would keep less of their light."""
    scatter_blur: NonNegativeFloat | None = None
    """Further blur, as a standard deviation in µm, for each attenuation length of tissue
    crossed. Derived: from `scatter_radii`."""
    scatter_radii: Annotated[float, Field(ge=0, le=5)] = 0.25
    """A derived `scatter_blur`, in radii of a small nucleus."""
    yolk: Annotated[float, Field(ge=0, le=100)] = 0.7
    """How strongly all within the specimen's outline that is not cells scatters, where cells
    scatter 1; 0 is as clear as water."""
    haze: Fraction = 0.3
    """Fraction of the light scattered on the way out that still arrives, as a diffuse glow."""
    deep_haze: Annotated[float, Field(ge=0, le=10)] = 0.08
    """Even haze where no direct light is left, as a fraction of `photons`; it grows with depth."""


class CameraSettings(Settings):
    """The detector."""

    detector: Literal["scmos", "emccd", "pmt"] = "scmos"
    """An EMCCD's amplification doubles the variance of shot noise; a photomultiplier's
    multiplies it by 1.3."""
    noise: bool = True
    """False gives each voxel its expected count."""
    gain: Annotated[float, Field(gt=0, le=1e4)] = 2.0
    """Counts for each detected photon."""
    offset: Annotated[float, Field(ge=0, le=65_535)] = 100.0
    """Counts added after detection, without noise."""
    read_noise: Annotated[float, Field(ge=0, le=65_535)] = 3.0
    """Standard deviation of the Gaussian noise, in counts."""
    dark: Photons = 1.0
    """Dark current and stray light in photons a voxel, added before the shot noise."""
    dark_image: Path | None = None
    """An image in photons, of one slice's or of the volume's shape, added to `dark`."""
    gain_pattern: Annotated[float, Field(ge=0, le=0.15)] = 0.0
    """Fixed pattern: relative standard deviation of the pixels' gains."""
    offset_pattern: NonNegativeFloat = 0.0
    """Fixed pattern: standard deviation of the pixels' offsets, in counts."""
    hot_pixels: Fraction = 0.0
    """Fraction of the pixels that are hot."""
    hot_pixel_photons: Photons = 300.0
    """Further dark current of a hot pixel, in photons."""
    bit_depth: Annotated[int, Field(ge=1, le=16)] = 16
    """Counts saturate at 2^bit_depth − 1."""
    saturation: Annotated[int, Field(ge=1, le=65_535)] | None = None
    """A lower count at which they saturate. Unset: none."""


class RenderSettings(Settings):
    """All that turns a nuclei table into images, by section.

    Parameters
    ----------
    field, specimen, optics, camera
        Each section's settings, as a dict. `Config` takes the same settings by their short names.

    Examples
    --------
    >>> from embryosim.renderers import RenderSettings
    >>> RenderSettings(specimen={"photons": 50}).specimen.photons
    50.0
    """

    field: FieldSettings = FieldSettings()
    """What the camera sees."""
    specimen: SpecimenSettings = SpecimenSettings()
    """What glows."""
    optics: OpticsSettings = OpticsSettings()
    """The microscope, and light in tissue."""
    camera: CameraSettings = CameraSettings()
    """The detector."""


PLAIN: Final[dict[str, Any]] = {
    **dict.fromkeys(("dim", "speckled", "rimmed", "lobed", "loose_chromosomes", "dying_frames"), 0),
    **dict.fromkeys(("cytoplasm", "yolk_glow", "yolk", "deep_haze"), 0),
    "elongation": 1,
    "tissue_aspect": 1,
}
"""The library's nuclei as they are, in a clear and dark medium."""

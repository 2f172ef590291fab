"""Settings of the field of view, the specimen, the optics and the camera."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from embryosim.agents.support.validation import Settings

MAX_SIDE = 32_768
"""Voxels along one axis."""

Channel = Literal["nuclei", "membranes"]
Fraction = Annotated[float, Field(ge=0, le=1)]
Photons = Annotated[float, Field(ge=0, le=1e6)]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Count = Annotated[int, Field(ge=0, le=1_000_000)]


class FieldSettings(Settings):
    """What the camera sees."""

    voxel_size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """z, y, x in µm. Derived: a seventh of a small nucleus's radius, and 0.4 of it in z."""
    shape: tuple[Side, Side, Side] | None = None
    """z, y, x in voxels, centred on the embryo; z = 1 gives 2D images. Derived: the whole
    embryo."""
    crop: bool = False
    """Where the whole embryo would make the dataset larger than 10 GB, or 1 GB for the built-in
    one, derive a shape that holds only the part with most nuclei."""
    coarsen: bool = False
    """Where the dataset would be larger than that, derive larger voxels, even if they no longer
    resolve the nuclei."""
    views: Annotated[tuple[float, ...], Field(min_length=1, max_length=99)] = (0.0,)
    """Angles in degrees by which the specimen is turned about y, one for each view."""


class SpecimenSettings(Settings):
    """What glows."""

    library: Path | None = None
    """A library of real nuclei from `embryosim calibrate`. Unset: the procedural videos."""
    photons: Photons = 200.0
    """Photons detected in a voxel of an average nucleus, before any loss."""
    brightness_spread: Annotated[float, Field(ge=0, le=2)] = 0.2
    """Standard deviation of the logarithm of brightness between nuclei."""
    brightness_inheritance: Fraction = 0.8
    """Correlation of that logarithm between mother and daughter."""
    bleaching: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Fraction of the fluorescence that is lost in each frame."""
    autofluorescence: Photons = 0.0
    """Photons that a voxel of tissue gives without any label."""
    debris: Count = 0
    """Number of unlabelled bright specks that wander about the embryo."""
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
    """Tissue, in µm, that dims light to 1/e. Derived: 100, or more if that would leave the
    deepest nuclei under 30% of their light."""
    least_transmission: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Lengthen `attenuation_length` if the deepest nuclei would keep less of their light."""
    scatter_blur: NonNegativeFloat | None = None
    """Further blur, as a standard deviation in µm, for each attenuation length of tissue
    crossed. Derived: 0.12 of a small nucleus's radius."""
    haze: Fraction = 0.3
    """Fraction of the light scattered on the way out that still arrives, as a diffuse glow."""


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

"""The settings of a segmentation."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from embryosim.agents.support.validation import Settings, validated

Method = Literal["cover", "mbsc", "mbc", "mbsc-mbc", "otsu"]


class SegmentationSettings(Settings):
    """How nuclei are found in an image."""

    method: Method = "cover"
    """`cover` fits ellipsoids; the others are those of Markowsky et al."""
    min_radius: PositiveFloat | None = None
    """Radius of the smallest nucleus, in µm."""
    max_radius: PositiveFloat | None = None
    """Radius of the largest nucleus, in µm."""
    rounds: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Rounds of sampling, minimising and reweighting; by default the method's own number."""
    samples_per_nucleus: Annotated[float, Field(gt=0, le=100)] = 3.0
    """Candidates drawn in each round, for each nucleus that is expected."""
    reweight: bool = True
    """Double the weights of candidates over uncovered pixels; `mbc` never does."""
    min_confidence: Annotated[float, Field(ge=0, lt=1)] = 0.32
    """`cover`: the confidence, from 0 to 1, below which a candidate is no nucleus."""
    outline_level: Annotated[float, Field(gt=0, lt=1)] | None = None
    """`cover`: where an outline lies, from 0 at a nucleus's background to 1 at its brightness.
    If it is set, a PSF that is longer than the nuclei is not undone."""
    block_voxels: Annotated[int, Field(ge=4096)] = 2**25
    """`cover`: larger images are segmented in blocks of about this many voxels."""
    separation: Annotated[float, Field(gt=0, le=2)] = 0.75
    """The paper's methods: least distance of two centres, over the sum of their radii."""
    nuclei_per_component: Annotated[float, Field(gt=0, le=1000)] = 2.4
    """The paper's methods: nuclei expected for each component of the thresholded image."""
    contrast_threshold: PositiveFloat = 0.1
    """`mbc` and `mbsc-mbc`: the contrast of disc and ring at which the data term is 0."""

    @model_validator(mode="after")
    def _check_radii(self) -> Self:
        if self.min_radius and self.max_radius and self.min_radius > self.max_radius:
            raise ValueError(
                f"min_radius ({self.min_radius:g}) is above max_radius ({self.max_radius:g})"
            )
        return self


def checked_settings(**settings: object) -> SegmentationSettings:
    """Build the settings, and name the first wrong one in one line."""
    return validated(SegmentationSettings, settings)

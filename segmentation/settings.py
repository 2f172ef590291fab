"""The settings of a segmentation."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from embryosim.agents.support.validation import Settings, validated

Method = Literal["cover", "mbsc", "mbc", "mbsc-mbc", "otsu"]


class SegmentationSettings(Settings):
    """How nuclei are found in an image. Each field is also a keyword of `segment`.

    Examples
    --------
    >>> from embryosim.segmentation import SegmentationSettings
    >>> SegmentationSettings(method="mbsc", min_radius=3).max_radius is None
    True
    """

    method: Method = "cover"
    """`cover` takes its candidates from a network; the others are those of Markowsky et al."""
    model: Path | None = None
    """`cover`: a network from `embryosim train`, in place of the shipped one."""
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
    min_confidence: Annotated[float, Field(ge=0, lt=1)] = 0.35
    """`cover`: the confidence, from 0 to 1, below which a candidate is no nucleus."""
    outline_level: Annotated[float, Field(gt=0, lt=1)] | None = None
    """`cover`: where an outline lies, from 0 at a nucleus's background to 1 at its brightness.
    Unset: where the network puts it."""
    block_voxels: Annotated[int, Field(ge=4096)] = 2**25
    """`cover`: larger images are segmented in blocks of about this many voxels."""
    separation: Annotated[float, Field(gt=0, le=2)] = 0.75
    """The paper's methods: least distance of two centres, over the sum of their radii."""
    nuclei_per_component: Annotated[float, Field(gt=0, le=1000)] = 2.4
    """The paper's methods: nuclei expected for each component of the thresholded image."""
    contrast_threshold: PositiveFloat = 0.1
    """`mbc` and `mbsc-mbc`: the contrast of disc and ring at which the data term is 0."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.model and self.method != "cover":
            raise ValueError(f"The method {self.method} uses no model; only cover does")
        if self.min_radius and self.max_radius and self.min_radius > self.max_radius:
            raise ValueError(
                f"min_radius ({self.min_radius:g}) is above max_radius ({self.max_radius:g})"
            )
        return self


def checked_settings(**settings: object) -> SegmentationSettings:
    """Build the settings, and name the first wrong one in one line."""
    return validated(SegmentationSettings, settings)

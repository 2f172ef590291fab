"""The settings of the embryo model."""

from collections.abc import Mapping, Sequence
from typing import Any, Final, Literal, Self

from pydantic import Field, model_validator

from embryosim.agents.support.validation import Settings, validated


class EmbryoSettings(Settings):
    """How the embryo is grown. What is left unset is learned from the tracks.

    Examples
    --------
    >>> from embryosim.models import EmbryoSettings
    >>> EmbryoSettings(fraction=0.5).division_rule
    'share'
    """

    mode: Literal["auto", "simulate", "replay"] = "auto"
    """Grow a new embryo, or replay the given tracks; auto replays embryosim's own tables."""
    fraction: float = Field(default=1.0, gt=0, le=100)
    """Simulated nuclei for each real one; above 1 the tissue is denser than the real one."""
    initial_count: int | None = Field(default=None, ge=1)
    """Nuclei in the first frame, in place of `fraction`."""
    frame_rate: float = Field(default=1.0, gt=0, le=1000)
    """Output frames for each frame of the source."""
    start: Literal["even", "random"] = "even"
    """Start from real nuclei that are spread evenly over the embryo, or drawn at random."""

    flatten: bool = False
    """Press 3D tracks flat along their thinnest axis, which gives 2D images. With a `radius`,
    nuclei make room for each other."""
    neighbour_distance: float | None = Field(default=None, gt=0)
    """Enlarge or shrink the tracks until a nucleus lies about this many µm from its three nearest.
    Unset: they keep their size."""
    spacing: float | None = Field(default=None, gt=0)
    """Distance from a real nucleus to its nearest neighbour, in µm; learned for each frame."""
    radius: float | None = Field(default=None, gt=0)
    """Mean radius of a nucleus, in µm; learned for each frame."""
    packing: float | None = Field(default=None, gt=0, le=1)
    """Mean radius over the spacing, or less if the tracks give smaller radii. Unset: the tracks'
    radii, or else from 0.16 at two nuclei to 0.5 in a tissue of thousands."""
    source_radii: bool = True
    """Use the radii that real tracks give."""
    radius_spread: float = Field(default=0.12, ge=0, lt=1)
    """Radii are uniform within this proportion of the mean, on either side."""
    clearance: float | None = Field(default=None, gt=0, le=2)
    """Least distance between two centres, over their summed radii; 1 keeps balls apart. Unset: the
    closest pairs are as near as the real ones."""
    allow_overlap: bool = False
    """Leave nuclei that come too close where they are."""
    density_radius: float | None = Field(default=None, gt=0)
    """Reach within which neighbours count towards `density` (Eq. 2), in µm."""

    division_rule: Literal["share", "density", "oldest", "cycle"] = "share"
    """Who divides: those that stand for most real nuclei, by Eq. 2, the oldest, or all when due."""
    daughters: Literal["learned", "touching"] = "learned"
    """Place daughters as a real division nearby did, or touching along the mother's major axis."""
    cycle_min: float | None = Field(default=None, ge=1)
    """Shortest division cycle, in source frames; learned for each frame."""
    cycle_max: float | None = Field(default=None, ge=1)
    """Longest cycle that a newborn draws, in source frames; learned for each frame."""
    count_tolerance: float | None = Field(default=None, ge=0, lt=1)
    """Proportion of the real count that may be detection noise; 0 follows every change."""
    exits: bool = True
    """Nuclei die or leave when the real count falls, and where real ones leave the field."""
    entries: bool = True
    """Nuclei appear without a mother where real tracks enter the field or begin."""
    regulation: bool = False
    """Make up for what your code does to nuclei, so that the count and the shape return to the real
    embryo's."""

    neighbours: int | None = Field(default=None, ge=1, le=1000)
    """Real nuclei whose steps are averaged into the flow (K in Eq. 3)."""
    individual_motion: float | None = Field(default=None, ge=0)
    """Typical departure of a real step from its neighbours' flow, in µm per source frame."""
    jostling: float = Field(default=0.0, ge=0, le=2)
    """Typical length of a random step on top of the real motion, in spacings per source frame."""
    flow_weight: float = Field(default=1.0, ge=0)
    """Weight of the flow (w_dir in Eq. 7)."""
    repulsion_weight: float = Field(default=0.0, ge=0)
    """Weight of the repulsion between close nuclei (w_rep in Eq. 7), in µm per source frame."""
    attraction_weight: float = Field(default=0.0, ge=0, le=1)
    """Weight of the pull to the nearest real nucleus (w_nn in Eq. 7)."""
    share_weight: float = Field(default=0.2, ge=0, le=1)
    """Weight of the pull to the centre of the real nuclei that a nucleus stands for."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.initial_count is not None and self.fraction != 1:
            raise ValueError("set either `fraction` or `initial_count`, not both")
        if self.mode == "replay" and (self.fraction != 1 or self.initial_count is not None):
            raise ValueError("a replay shows every nucleus, so it takes no fraction or count")
        if self.cycle_min and self.cycle_max and self.cycle_min > self.cycle_max:
            raise ValueError(f"`cycle_min` {self.cycle_min} exceeds `cycle_max` {self.cycle_max}")
        return self


PAPER: Final[dict[str, Any]] = {
    "start": "random",
    "radius": 8.5,
    "radius_spread": 1.5 / 8.5,
    "allow_overlap": True,
    "density_radius": 40.0,
    "division_rule": "density",
    "daughters": "touching",
    "cycle_min": 28.0,
    "count_tolerance": 0.0,
    "exits": False,
    "entries": False,
    "regulation": True,
    "neighbours": 10,
    "individual_motion": 0.0,
    "flow_weight": 1.0,
    "repulsion_weight": 1.0,
    "attraction_weight": 0.1,
    "share_weight": 0.0,
}
"""The rules and parameters of Stegmaier et al. (2016), whose radii run from 7 to 10 µm."""

DENSE: Final[dict[str, Any]] = {"packing": 0.58, "source_radii": False}
"""Nuclei that are pressed together at every stage."""

FAST: Final[dict[str, Any]] = {"jostling": 0.5}
"""Nuclei that are hard to link from one frame to the next."""

SEPARATE: Final[dict[str, Any]] = {"packing": 0.36, "clearance": 1.0, "daughters": "touching"}
"""Nuclei whose balls never overlap, and whose daughters stay beside their mother's place."""

_PRESETS: Final = {
    "default": {},
    "paper": PAPER,
    "dense": DENSE,
    "fast": FAST,
    "separate": SEPARATE,
}


def embryo_settings(
    preset: str | Sequence[str] | None, chosen: Mapping[str, Any]
) -> EmbryoSettings:
    """Return the settings of the presets with `chosen` on top, or raise a one-line ValueError."""
    values: dict[str, Any] = {}
    for name in [preset] if isinstance(preset, str) else preset or ():
        if name not in _PRESETS:
            raise ValueError(f"There is no preset {name!r}; choose from {', '.join(_PRESETS)}")
        values |= _PRESETS[name]
    return validated(EmbryoSettings, {**values, **chosen})

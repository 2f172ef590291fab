"""Training data for anyone's network, as a sequence that PyTorch's `DataLoader` takes."""

import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from embryosim.experiments.config.settings import Config, full_key
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.training.patches import checked_box, region_around, seen_nuclei
from embryosim.renderers.renderer import Renderer
from embryosim.renderers.settings import RenderSettings

Extra = Literal["raw", "membranes", "next"]
Ranges = Mapping[str, tuple[float, float] | list[Any]]

_READY_FRAMES, _READY_NUCLEI = 256, 1_000_000
"""Lighting a frame takes longer than a patch, so this much stays lit, over all variants."""


class _Variant(NamedTuple):
    renderer: Renderer
    seen: np.ndarray


class TrainingSet:
    """Seeded patches with exact labels. An item depends only on the arguments and its index.

    Each item is a dict of arrays of `shape`, around a random nucleus: `image`, the camera's counts
    as float32, and `labels`, as int32 with 0 for the background.

    Parameters
    ----------
    config : Config, optional
        The embryo and the microscope. Its `seed` decides all that is drawn.
    shape : (y, x) or (z, y, x)
        Of a patch, in voxels. A 2D shape gives single slices of a volume.
    length : int
        The number of items.
    ranges : dict, optional
        Settings to draw, by name: uniformly from a tuple `(low, high)`, or from a list of choices.
    variants : int
        How often the settings are drawn. Item `i` has those of variant `i % variants`. The variants
        take the frames in turn, and each is set up when it is first used. The embryo is simulated
        anew only if its own settings vary.
    extras : collection of str
        Further arrays. "raw" adds `raw`, the scene before the microscope in photons. "membranes"
        adds `membranes` and the whole cells' labels `cells`, and needs `membrane_photons`. "next"
        adds `next_image` and `next_labels` from the same place one frame later, where a nucleus
        keeps its label until it divides.

    Examples
    --------
    >>> from embryosim.experiments import Config, TrainingSet
    >>> data = TrainingSet(Config(fraction=0.1), (64, 64), ranges={"photons": (20, 500)})
    >>> len(data), data[7]["image"].shape, data[7]["labels"].dtype
    (1000, (64, 64), dtype('int32'))
    """

    def __init__(
        self,
        config: Config | None = None,
        shape: Sequence[int] = (128, 128),
        *,
        length: int = 1000,
        ranges: Ranges | None = None,
        variants: int = 32,
        extras: Collection[Extra] = (),
    ) -> None:
        self.config, self.shape, self._length = config or Config(), tuple(shape), length
        self.ranges = {full_key(name): values for name, values in (ranges or {}).items()}
        self.extras = {extras} if isinstance(extras, str) else set(extras)
        if length < 0 or variants < 1:
            raise ValueError(f"`length` and `variants` must be positive, got {length}, {variants}")
        if unknown := self.extras - set(get_args(Extra)):
            raise ValueError(f"There is no extra {min(unknown)!r}; choose from {get_args(Extra)}")
        self._drawn = [self._draw(number) for number in range(variants if self.ranges else 1)]
        configs = [self.config.updated(drawn) for drawn in self._drawn]
        if "membranes" in self.extras and not all(c.specimen.membrane_photons for c in configs):
            raise ValueError("There are no membranes unless membrane_photons is above 0")
        self._benchmark = Benchmark(self.config)
        self._table = self._benchmark.model.nuclei if self._benchmark.model else None
        self._variants: dict[int, _Variant] = {}
        self._variant(0)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        index = range(self._length)[operator.index(index)]
        renderer, seen = self._variant(index % len(self._drawn))
        rng = np.random.default_rng([self.config.seed, 1, index])
        view, row = rng.choice(seen).tolist()
        region = region_around(renderer, view, row, checked_box(self.shape, renderer), rng)
        t = int(renderer.specimen.t[row])
        frame = renderer.frame(t, view)
        image, raw, labels = frame.render(region, raw="raw" in self.extras, labels=True)
        images, masks = {"image": image}, {"labels": labels}
        if "raw" in self.extras:
            images["raw"] = raw
        if "membranes" in self.extras:
            images["membranes"], _, masks["cells"] = frame.render(
                region, channel="membranes", labels=True
            )
        if "next" in self.extras:
            later = renderer.frame(t + 1, view)
            images["next_image"], _, masks["next_labels"] = later.render(region, labels=True)
        return {
            name: array.reshape(self.shape).astype(dtype)
            for arrays, dtype in ((images, np.float32), (masks, np.int32))
            for name, array in arrays.items()
        }

    def settings(self, index: int) -> dict[str, Any]:
        """Return the values that were drawn from `ranges` for an item."""
        return dict(self._drawn[range(self._length)[index] % len(self._drawn)])

    def voxel_size(self, index: int) -> tuple[float, ...]:
        """Return an item's voxel size along z, y, x, in µm."""
        return self._variant(range(self._length)[index] % len(self._drawn)).renderer.voxel_size

    def _draw(self, number: int) -> dict[str, Any]:
        rng, drawn = np.random.default_rng([self.config.seed, 0, number]), {}
        for name, values in sorted(self.ranges.items()):
            if isinstance(values, list) and values:
                drawn[name] = values[rng.integers(len(values))]
            elif not _is_range(values):
                raise ValueError(
                    f"The range of {name} must be (low, high) or a list of choices, not {values!r}"
                )
            elif isinstance(self.config.updated({name: values[0]}).value(name), int):
                drawn[name] = int(rng.integers(int(values[0]), int(values[1]), endpoint=True))
            else:
                drawn[name] = rng.uniform(*values)
        return drawn

    def _variant(self, number: int) -> _Variant:
        if number not in self._variants:
            config = self.config.updated(self._drawn[number])
            renderer, frames = self._benchmark.renderer, self._benchmark.frames
            sections = {name.partition(".")[0] for name in self.ranges}
            if (
                sections
                and self._table is not None
                and sections <= set(RenderSettings.model_fields)
            ):
                renderer = Renderer(
                    self._table,
                    config.updated(voxel_size=config.field.voxel_size or renderer.voxel_size),
                    seed=int(np.random.default_rng([config.seed, 2, number]).integers(2**63)),
                    frame_rate=renderer.frame_rate,
                )
            elif sections:
                benchmark = Benchmark(config)
                renderer, frames = benchmark.renderer, benchmark.frames
            checked_box(self.shape, renderer)
            if "next" in self.extras and len(frames) < 2:
                raise ValueError("There is no next frame, since the config keeps only one")
            starts = frames[:-1] if "next" in self.extras else frames
            seen, count = seen_nuclei(renderer, starts), len(self._drawn)
            times, ranks = np.unique(renderer.specimen.t[seen[:, 1]], return_inverse=True)
            turns, most = min(count, len(times)), _READY_NUCLEI * len(times) // len(seen)
            renderer.ready_frames = min(most, _READY_FRAMES) // count + 2
            self._variants[number] = _Variant(renderer, seen[ranks % turns == number % turns])
        return self._variants[number]


def _is_range(values: Any) -> bool:
    is_pair = isinstance(values, tuple) and len(values) == 2
    return (
        is_pair
        and all(np.isreal(end) and np.isscalar(end) for end in values)
        and values[0] <= values[1]
    )

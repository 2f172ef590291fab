"""Score fused, deconvolved or denoised images against the true scene."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.progress import Progress
from embryosim.agents.support.region import Region
from embryosim.agents.support.validation import validated
from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.fusion import similarity
from embryosim.experiments.evaluation.fusion.resolution import FWHM, degradation, neighbourhood
from embryosim.experiments.evaluation.fusion.sheets import ViewsSheet
from embryosim.experiments.evaluation.fusion.sites import Sites
from embryosim.experiments.evaluation.fusion.truth import (
    Result,
    Truth,
    name_or,
    open_truth,
    volume_of,
)
from embryosim.experiments.evaluation.fusion.volumes import InterpolatedVolume, Volume, around
from embryosim.experiments.evaluation.pairing import numbers_of
from embryosim.experiments.evaluation.resampling import RESAMPLES
from embryosim.experiments.evaluation.settings import ImageSettings
from embryosim.experiments.evaluation.sheets import Measure, SheetComparison
from embryosim.experiments.generation.dataset import Dataset, sequence_name
from embryosim.experiments.reports.page import Section

if TYPE_CHECKING:
    from typing import Unpack

    from embryosim.experiments.evaluation.evaluating import Images
    from embryosim.experiments.generation.benchmark import Benchmark
    from embryosim.experiments.keywords import FusionKeywords

_RESOLUTION, _SHIFT = ([f"{name}_{axis}" for axis in POSITION] for name in ("resolution", "shift"))
_LOCAL = ["psnr_at_nuclei", "ssim_at_nuclei", *_RESOLUTION, *_SHIFT, "gain", "offset", "noise"]
_MOST_GROUPS, _DEPTH_BINS, _FEWEST_IN_A_BIN, _SECTION_RADII = 256, 5, 8, 14


@dataclass(eq=False, repr=False, kw_only=True)
class FusionEvaluation(ViewsSheet):
    """What `evaluate_fusion` found. docs/fusion.md explains each score."""

    MEASURES = {  # noqa: RUF012
        "psnr": Measure("dB, of the whole image, after fitting gain and offset", 2),
        "ssim": Measure("structural similarity, likewise; 1 is perfect"),
        "psnr_at_nuclei": Measure("dB, around the median nucleus", 2),
        "ssim_at_nuclei": Measure("around the median nucleus"),
        **{n: Measure(f"µm, FWHM of the blur along {n[-1]}", 2, -1) for n in _RESOLUTION},
        **{n: Measure(f"µm from the truth along {n[-1]}", 2, 0) for n in _SHIFT},
        "gain": Measure("the result's units for each of the truth's", 3, 0),
        "offset": Measure("the background at the nuclei, in the result's units", 2, 0),
        "noise": Measure("what blur, shift, gain and offset leave, in the result's units", 2, 0),
    }
    TABLES = ("depths", "frames", "nuclei")
    CAPTION = "At the nuclei, by their depth from low to high µm:"

    frames: pd.DataFrame
    """Each frame's `psnr` and `ssim`."""
    nuclei: pd.DataFrame
    """What was measured at each of the sampled nuclei, with its place in µm and its `depth`."""
    depths: pd.DataFrame
    """The medians over those nuclei, in bins of depth from `low` to `high` µm."""
    cuts: Mapping[str, tuple[np.ndarray, np.ndarray, float]]
    """Sections through a nucleus: the truth, the fitted result, and a pixel's height over width."""

    @staticmethod
    def details(sheets: Mapping[str, Any]) -> list[Section]:
        from embryosim.experiments.evaluation.fusion.pages import fusion_sections

        return fusion_sections(sheets)


@overload
def evaluate_fusion(
    truth: "Dataset | Benchmark | Images",
    result: "Mapping[str, Images]",
    *,
    progress: Progress | None = ...,
    **settings: "Unpack[FusionKeywords]",
) -> SheetComparison: ...
@overload
def evaluate_fusion(
    truth: "Dataset | Benchmark | Images",
    result: "Images",
    *,
    progress: Progress | None = ...,
    **settings: "Unpack[FusionKeywords]",
) -> FusionEvaluation: ...
@takes_settings(ImageSettings)
def evaluate_fusion(
    truth: "Dataset | Benchmark | Images",
    result: "Images | Mapping[str, Images]",
    *,
    progress: Progress | None = None,
    **settings: "Unpack[FusionKeywords]",
) -> FusionEvaluation | SheetComparison:
    """Score fused, deconvolved or denoised images: PSNR, SSIM and the resolution along each axis.

    Parameters
    ----------
    truth : path, Dataset, Benchmark, array or sequence of arrays
        A simulation, or any true images. A simulation's fused truth is taken. With `view`, or if
        `fused_truth` is off and the results have the shape of a view, it is that view's scene.
    result : path, array or sequence of arrays, or a dict of them
        One (y, x) or (z, y, x) frame, a (t, z, y, x) movie, or a frame in each item. Numbered files
        may cover only some frames. The results in a dict are compared.
    progress : callable, optional
        Called with the number of frames that are done, and their total.

    Returns
    -------
    FusionEvaluation or SheetComparison
        For one result, `scores` is a dict, and `depths`, `frames` and `nuclei` are tables. For a
        dict, `scores` and `differences` are tables. Both `save` a page.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.ndimage import gaussian_filter
    >>> from embryosim.experiments import evaluate_fusion
    >>> truth = np.zeros((24, 24, 24))
    >>> truth[9:15, 9:15, 9:15] = 100
    >>> scores = evaluate_fusion(truth, 3 * gaussian_filter(truth, (2, 1, 1)) + 50).scores
    >>> [round(scores[name], 1) for name in ("resolution_z", "resolution_x", "gain", "offset")]
    [4.7, 2.4, 3.0, 50.0]
    """
    chosen = validated(ImageSettings, settings)
    given = result if isinstance(result, Mapping) else {name_or(result, "the result"): result}
    if not given:
        raise ValueError("there is no result to score")
    results = {name: Result(images, name, chosen) for name, images in given.items()}
    ours = open_truth(truth, list(results.values()), chosen)
    scorers = [_Scorer(ours, name, each) for name, each in results.items()]
    scored = list(scorers[0].frames)
    if others := [scorer.name for scorer in scorers if list(scorer.frames) != scored]:
        raise ValueError(f"{others[0]} covers other frames than the first result")

    sites = Sites(ours, scored)
    for done, t in enumerate(scored, 1):
        true = volume_of(ours.frames[t])
        places = sites.of_frame(t, true)
        for scorer in scorers:
            scorer.add(t, true, places)
        if progress:
            progress(done, len(scored))
    sheets = [scorer.sheet() for scorer in scorers]
    if not isinstance(result, Mapping):
        return sheets[0]
    method = "In brackets: the 95% interval, from resamples of the truth's places."
    return SheetComparison(dict(zip(given, sheets, strict=True)), f"{sheets[0].summary} {method}")


class _Scorer:
    """Gathers the scores of one result, frame by frame."""

    def __init__(self, truth: Truth, name: str, result: Result) -> None:
        self.truth, self.name, self.view = truth, name, result.view
        self.frames, self.notes = truth.paired(result.frames), list(truth.notes)
        self.whole: dict[int, Any] = {}  # each frame's PSNR and SSIM, as (2, 1 + resamples)
        self.local: list[np.ndarray] = []
        self.cuts: dict[str, tuple[np.ndarray, np.ndarray, float]] = {}

    def add(self, t: int, true: Volume, sites: pd.DataFrame) -> None:
        found = self.truth.laid_on(true, volume_of(self.frames[t]), self.view)
        if isinstance(found, InterpolatedVolume):
            view = sequence_name(self.view)
            self.notes.append(f"It was interpolated from view {view}'s true place.")
        fit, sides = similarity.fitted(true, found), self.truth.voxel_size
        if not fit.data_range:
            self.whole[t] = np.full((2, 1 + RESAMPLES), np.nan)
            self.notes.append("Frames in which the truth is blank have no scores.")
            return
        if not fit.scale:
            self.notes.append("In some frames the result is not brighter where the truth is.")
        tiles = similarity.tile_sums(true, found, fit)
        groups = pd.DataFrame(tiles).groupby(np.arange(len(tiles)) % _MOST_GROUPS).sum().to_numpy()
        self.whole[t] = similarity.psnr_and_ssim(groups[_draws(len(groups))].sum(axis=1))
        for voxel, site in zip(sites[POSITION].to_numpy(), sites.itertuples(), strict=True):
            region = neighbourhood(voxel, site.radius / sides, true.shape)
            values, window = found.read(region), similarity.window_for(region.shape)
            sums = fit.sums(true.read(region), values, Region.of(region.shape), window)
            sigma, shift, *light = degradation(true, values, region, site.radius / sides)
            lengths = np.r_[FWHM * sigma * sides, shift * sides]
            scores = similarity.psnr_and_ssim(sums)
            self.local.append(np.r_[t, voxel * sides, site.depth, scores, lengths, light])
        if len(sites) and not self.cuts:
            self._cut(true, found, fit, sites.sort_values("depth").iloc[len(sites) // 2])

    def _cut(self, true: Volume, found: Volume, fit: similarity.Fit, site: pd.Series) -> None:
        sides = self.truth.voxel_size
        for axis, name in enumerate(("y, x", "z, x")[: 1 + (true.shape[0] > 1)]):
            reach = np.minimum(_SECTION_RADII * site["radius"] / sides, 400).astype(int)
            reach[axis] = 0
            region = around(site[POSITION].to_numpy(int), reach, true.shape)
            ours, theirs = (volume.read(region).squeeze(axis) for volume in (true, found))
            self.cuts[name] = ours, fit.applied(theirs), sides[1 - axis] / sides[2]

    def sheet(self) -> FusionEvaluation:
        numbers, whole = numbers_of(self.truth.frames), np.array(list(self.whole.values()))
        nuclei = pd.DataFrame(self.local, columns=["t", *POSITION, "depth", *_LOCAL], dtype=float)
        nuclei["t"] = numbers[nuclei["t"].to_numpy(int)]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all may be NaN
            resampled = dict(zip(("psnr", "ssim"), np.nanmean(whole, axis=0), strict=True))
            draws = _draws(len(nuclei))
            resampled |= {name: np.nanmedian(nuclei[name].to_numpy()[draws], 1) for name in _LOCAL}
        frames = {"t": numbers[list(self.whole)], "psnr": whole[:, 0, 0], "ssim": whole[:, 1, 0]}
        places = "nuclei" if self.truth.view else "places"
        return FusionEvaluation(
            name=self.name,
            summary=f"Scored against {self.truth.name}, in {len(whole):,} of its {len(numbers):,} "
            f"frames and at {len(nuclei):,} {places}.",
            samples=resampled,
            notes=list(dict.fromkeys(self.notes)),
            frames=pd.DataFrame(frames),
            nuclei=nuclei,
            depths=_by_depth(nuclei),
            cuts=self.cuts,
        )


def _draws(count: int) -> np.ndarray:
    """Return all of `count` indices, and then their resamples, which are alike for every result."""
    drawn = np.random.default_rng(0).integers(max(count, 1), size=(RESAMPLES, count))
    return np.vstack([np.arange(count), drawn])


def _by_depth(nuclei: pd.DataFrame) -> pd.DataFrame:
    """Return the medians in bins that hold about equally many nuclei."""
    count = np.clip(len(nuclei) // _FEWEST_IN_A_BIN, 1, _DEPTH_BINS)
    bins = nuclei.groupby((nuclei["depth"].rank(method="min") - 1) * count // len(nuclei))
    table = bins["depth"].agg(low="min", high="max", nuclei="size")
    table = table.join(bins[[*_LOCAL[:2], *_RESOLUTION, "gain"]].median())
    return table.rename(columns=lambda name: name.removesuffix("_at_nuclei")).reset_index(drop=True)

"""What the pages of fusions and registrations show below their scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from embryosim.experiments.evaluation.pages import plots
from embryosim.experiments.reports.page import Picture, Section

_BY_DEPTH = {
    "psnr": "PSNR at the nuclei, dB",
    "ssim": "SSIM at the nuclei",
    "gain": "gain, over that of the first bin",
    **{f"resolution_{axis}": f"resolution along {axis}, µm" for axis in "zyx"},
}
_PICTURE_WIDTH, _MOST_ACROSS = 520, 4


def fusion_sections(sheets: Mapping[str, Any]) -> list[Section]:
    """Return the page's parts for each `FusionEvaluation` by name."""
    first, page = next(iter(sheets.values())), []
    for plane, (true, _, aspect) in first.cuts.items():
        cuts = {"The truth": true} | {n: s.cuts[plane][1] for n, s in sheets.items()}
        white = np.percentile(true[true > true.min()], 98) if np.ptp(true) else true.max() + 1.0
        pictures = [Picture(_shown(cut, true.min(), white, aspect), n) for n, cut in cuts.items()]
        text = "Through a nucleus of median depth. Results have their fitted gain and offset."
        across = min(len(pictures), _MOST_ACROSS)
        page.append(Section(f"A section in {plane}", text, pictures=pictures, across=across))
    if len(first.depths) > 1:
        tables = {name: _over_depth(sheet.depths) for name, sheet in sheets.items()}
        plot = plots.curves(tables, _BY_DEPTH, "depth, µm")
        text = "Medians over the nuclei of each bin."
        page.append(_with_table("By depth", text, sheets, "depths", plot))
    if len(first.frames) > 1:
        tables = {name: sheet.frames.set_index("t") for name, sheet in sheets.items()}
        plot = plots.curves(tables, {"psnr": "PSNR, dB", "ssim": "SSIM"}, "frame")
        page.append(Section("By frame", pictures=[plot]))
    return page


def registration_sections(sheets: Mapping[str, Any]) -> list[Section]:
    """Return the page's parts for each `RegistrationEvaluation` by name."""
    page = [_with_table("By view", "Lengths are in µm, and angles in degrees.", sheets, "views")]
    tables = {
        name: sheet.frames.pivot(index="t", columns="view", values="registration_error").round(6)
        for name, sheet in sheets.items()
    }
    if len(first := next(iter(tables.values()))) > 1:
        titles = {view: f"error of view {view}, µm" for view in first}
        page.append(Section("By frame", pictures=[plots.curves(tables, titles, "frame")]))
    return page


def _over_depth(depths: pd.DataFrame) -> pd.DataFrame:
    table = depths.assign(gain=depths["gain"] / depths["gain"].iloc[0])
    return table.set_index((depths["low"] + depths["high"]) / 2)


def _with_table(
    heading: str, text: str, sheets: Mapping[str, Any], kind: str, *plot: Picture
) -> Section:
    table = pd.concat({name: getattr(sheet, kind) for name, sheet in sheets.items()}).round(3)
    rows = [(name, *cells) for (name, _), *cells in table.itertuples()]
    header = ["", *(name.replace("_", " ") for name in table)]
    return Section(heading, text, header, rows, plot, folded=bool(plot))


def _shown(cut: np.ndarray, black: float, white: float, aspect: float) -> np.ndarray:
    """Return a section in grey, with square µm and sharp pixels."""
    shades = 255 * np.clip((cut.astype(float) - black) / (white - black), 0, 1) ** 0.7
    height = max(round(_PICTURE_WIDTH * min(aspect * len(cut) / cut.shape[1], 4)), 1)
    picture = Image.fromarray(shades.astype(np.uint8))
    return np.asarray(picture.resize((_PICTURE_WIDTH, height), Image.Resampling.NEAREST))

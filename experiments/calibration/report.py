"""What calibration found, in a few lines and as a page of real and simulated images."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from skimage.util import montage

from embryosim.experiments.calibration.estimation import Estimate
from embryosim.experiments.calibration.trust import Comparison, Trust
from embryosim.experiments.config.files import toml_value
from embryosim.experiments.config.settings import FIELDS, Config, full_key
from embryosim.experiments.reports.page import Picture, Section, write_page
from embryosim.renderers.videos.library import NucleusLibrary

_FEW_NUCLEI = 20
_WIDEST_PICTURE = 40
"""In radii."""
_REAL, _SIMULATED = "#1c2127", "#d9730d"
FIGURES = {
    "gap": ("F1 gap", 0, "The mean difference in F1 between real and twin"),
    "tau": ("Tau", 1, "How alike real and twin rank the detectors, as Kendall's tau"),
    "regret": ("Regret", 0, "The real F1 that is lost by choosing the winner on the twin"),
    "tell_apart": ("Tell apart", 0.5, "How often a classifier tells twin and real nuclei apart"),
}


def facts_of(found: Estimate, config: Config, trust: Trust | None) -> list[tuple[str, str]]:
    camera, specimen, optics = config.camera, config.specimen, config.optics
    recording = found.survey.recording
    axes, notes = slice(int(found.planar), None), list(dict.fromkeys(recording.notes))
    if len(found.traits) < _FEW_NUCLEI:
        notes.append("With so few nuclei, sizes, brightness and attenuation are rough.")
    kind = "frames of a video" if recording.is_video else "still images"
    halo = f", and {optics.halo:.0%} in a halo of {optics.halo_sigma:.3g} µm" * bool(optics.halo)
    blur = " × ".join(f"{at:.2g}" for at in found.blur[[0, 1, 1]][axes])
    attenuation = "none found"
    if optics.attenuation == "tissue":
        length = f"{optics.attenuation_length:.3g} µm ± {found.attenuation.error:.0%}"
        attenuation = f"to 1/e in {length} of tissue, as in a {optics.microscope}"
    facts = {
        "Sample": f"{len(found.scenes)} of {len(recording.times)} {kind}, with "
        f"{len(found.traits):,} nuclei, {len(found.library)} of them in the library",
        "Voxel size": " × ".join(f"{size:g}" for size in recording.voxel_size[axes]) + " µm",
        "Nuclei": f"radius {_span(found.radii)} µm",
        "Brightness": f"{specimen.photons:.3g} photons a voxel ± {specimen.brightness_spread:.0%}; "
        f"the tissue glows with {specimen.autofluorescence:.2g}, and dark is {camera.dark:.2g}",
        "Camera": f"{camera.detector}, gain {_span(found.gains)}, read noise "
        f"{camera.read_noise:.3g}, offset {camera.offset:.4g}, {camera.bit_depth} bits",
        "Blur": f"σ = {blur} µm{halo}",
        "Attenuation": attenuation,
    }
    if trust:
        figures = (f"{name} {getattr(trust, key):.2f}" for key, (name, *_) in FIGURES.items())
        facts["Trust"] = ", ".join(figures).lower().replace("f1", "F1")
    return [*facts.items(), *(("Note", note) for note in notes)]


def _span(values: np.ndarray) -> str:
    if values.max() < 1.1 * values.min():
        return f"{np.median(values):.3g}"
    return f"{values.min():.3g} to {values.max():.3g}"


def write_report(
    path: Path,
    found: Estimate,
    settings: dict[str, Any],
    facts: list[tuple[str, str]],
    comparisons: list[Comparison],
    trust: Trust | None,
) -> None:
    sections = [Section(table=facts), _trust(trust, comparisons)]
    text = (
        "The twin is a new embryo, so its nuclei lie elsewhere."
        if "tracks" in settings
        else "Here each twin has its nuclei where the real image has them, and its exposure and "
        "background. A generated dataset is a new embryo, with the mean look of all images."
    )
    pictures = [Picture(side_by_side(each)) for each in comparisons]
    sections += [Section("Real and twin", text, pictures=pictures)]
    text = "Black is real and orange simulated. The histograms are those of the images above."
    sections += [Section("Fits", text, pictures=[Picture(_plots(found, comparisons))])]
    text = "Real nuclei without blur and noise, each stretched to a ball, in their middle slice."
    sections += [Section("Library", text, pictures=[Picture(_gallery(found.library))])]
    rows = [
        (key, toml_value(list(at) if isinstance(at, tuple) else at), FIELDS[key].description)
        for key, at in zip(map(full_key, settings), settings.values(), strict=True)
        if at is not None
    ]
    sections += [Section("Settings", header=("Setting", "Value", "Meaning"), table=sorted(rows))]
    write_page(path, "embryosim: calibration", sections)


def _trust(trust: Trust | None, comparisons: list[Comparison]) -> Section:
    heading = "How far the twin can be trusted"
    if not trust:
        return Section(
            heading, "This cannot be measured without a time lapse of three frames or more."
        )
    names = ", ".join(each.name for each in comparisons if each.held_out)
    text = (
        f"{len(trust.scores)} simple detectors ran on {names}, which this twin had not seen; the "
        "twin that you get has. If no tracks were given, our own detections stand for the real "
        "truth, and what they miss is missing from both sides."
    )
    rows = [(name, f"{getattr(trust, key):.2f}", *rest) for key, (name, *rest) in FIGURES.items()]
    figure = Figure((9, 3.6), layout="constrained")
    plot, scores = figure.subplots(), trust.scores.sort_values("real")
    for side, color in (("real", _REAL), ("twin", _SIMULATED)):
        plot.plot(scores[side], scores.index, "o", color=color, label=side)
    plot.set(xlabel="F1")
    plot.legend()
    header = ("Figure", "Value", "Best", "Meaning")
    return Section(heading, text, header=header, table=rows, pictures=[Picture(figure)])


def side_by_side(pair: Comparison) -> Figure:
    """Show the slices that hold most of the real nuclei, on the real image's scale of grey."""
    size, (image, centres) = np.array(pair.voxel_size), pair.real
    middle, side = np.median(centres, axis=0), np.maximum(_WIDEST_PICTURE * pair.radius / size, 400)
    starts = np.minimum(middle - side / 2, image.shape - side).clip(0).astype(int)
    box = [slice(start, start + int(length)) for start, length in zip(starts, side, strict=True)]
    cuts: list[tuple[int, tuple[Any, ...]]] = []
    for axis in range(1 + (len(image) > 1)):
        near = np.abs(centres[:, axis, None] - np.arange(image.shape[axis])) * size[axis]
        at = int(np.exp(-np.square(near / pair.radius)).sum(axis=0).argmax())
        cuts.append((axis, (*box[:axis], at, *box[axis + 1 :])))
    width = image[cuts[0][1]].shape[1] * size[2]
    heights = [len(image[cut]) * size[1 - axis] for axis, cut in cuts]
    inches = min(6 * sum(heights) / width, 9) + 0.4 * len(cuts)
    figure, gaps = Figure((12, inches)), {"wspace": 0.02, "hspace": 0.8 / inches}
    figure.subplots_adjust(0, 0.01, 1, 1 - 0.35 / inches, **gaps)
    plots = figure.subplots(len(cuts), 2, squeeze=False, height_ratios=heights)
    low, high = np.percentile(image[cuts[0][1]], [0.5, 99.9])
    bar = MaxNLocator(5, steps=[1, 2, 5]).tick_values(0, width)[1]
    style = {"loc": "lower right", "color": "white", "frameon": False, "size_vertical": width / 150}
    names = f"Real: {pair.name}", "Twin" + ", made without this frame" * pair.held_out
    for row, (axis, cut) in zip(plots, cuts, strict=True):
        for plot, name, (volume, _) in zip(row, names, (pair.real, pair.twin), strict=True):
            shade = ((volume[cut] - low) / max(high - low, 1)).clip(0, 1) ** 0.7
            extent = 0, width, heights[axis], 0
            plot.imshow(shade, "gray", vmin=0, vmax=1, extent=extent, interpolation="none")
            where = f", {'zy'[axis]} = {cut[axis]}" * (len(image) > 1)
            plot.set_title(name + where, parse_math=False)
            plot.set_axis_off()
            plot.add_artist(AnchoredSizeBar(plot.transData, bar, f"{bar:g} µm", **style))
    return figure


def _plots(found: Estimate, comparisons: list[Comparison]) -> Figure:
    figure = Figure((13, 3), layout="constrained")
    histogram, *courses = figure.subplots(1, 4)
    real, made = (
        np.concatenate([image.ravel()[:: image.size // 500_000 | 1] for image, _ in images])
        for images in zip(*((each.real, each.twin) for each in comparisons), strict=True)
    )
    low, high = int(real.min()), int(np.quantile(real, 0.9999)) + 2
    edges = np.arange(low, high, (high - low) // 150 + 1) - 0.5
    for values, color in ((real, _REAL), (made, _SIMULATED)):
        histogram.stairs(np.histogram(values, edges)[0], edges, color=color)
    histogram.set(xlabel="counts", ylabel="voxels", yscale="log")
    times, counts = np.transpose([(scene.sample.t, scene.counts) for scene in found.scenes])
    curves = {"radius (µm)": found.radii, "a nucleus's counts": counts, "gain": found.gains}
    for plot, (name, values) in zip(courses, curves.items(), strict=True):
        plot.plot(times, values, "o", color=_REAL, markersize=4)
        plot.set(xlabel="image", ylabel=name, ylim=(0, 1.15 * values.max()))
    return figure


def _gallery(library: NucleusLibrary, across: int = 20) -> np.ndarray:
    middle = library.levels.shape[2] // 2
    tiles = library.textures[:, :, middle] * (library.levels[:, :, middle] < 1)
    sheet = montage(tiles, fill=0, grid_shape=(-(-len(tiles) // across), across))
    return np.rint(255 * (sheet / np.quantile(sheet, 0.999)).clip(0, 1)).astype(np.uint8)

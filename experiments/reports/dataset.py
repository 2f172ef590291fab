"""The page that shows what a dataset holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from embryosim.agents.support.region import Region
from embryosim.agents.support.sampling import evenly
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.sizes import dataset_bytes, readable
from embryosim.experiments.reports.page import Picture, Section, write_page
from embryosim.renderers.formats.previews import PreviewWriter
from embryosim.renderers.plots.charts import plot_counts
from embryosim.renderers.plots.density import plot_density
from embryosim.renderers.plots.overlays import grey, outline_overlay
from embryosim.renderers.renderer import view_suffix
from embryosim.renderers.settings import Channel

if TYPE_CHECKING:
    from embryosim.models import EmbryoModel

_SLICE_RADII, _SLICE_SIDES = 32, (64, 400)
_FIDELITY = {
    "count_error": ("0", "mean relative miss of the wanted count"),
    "radius": ("0.15 early, 0.57 packed", "median radius over the real spacing"),
    "overlap": ("any", "fraction of nuclei that press on another"),
    "shape": ("below 1", "distance to the real cloud, over that of a random sample of it"),
    "speed": ("1", "median step over the real one"),
    "flow": ("1 or more", "agreement of steps with their real neighbours', over the real one"),
    "cycle": ("1", "median completed cycle over the real one"),
    "exits": ("as in the real embryo", "fraction of tracks that end early without dividing"),
}
_LINKING = {
    "wrong_link": "% of nuclei whose nearest one in the frame before is another",
    "wrong_link_4": "the same, four frames before",
    "wrong_mother": "% of newborns whose nearest nucleus in the frame before is not their mother",
    "sisters_5": "distance between newborn sisters, 5th percentile",
    "sisters_50": "the same, median",
    "sisters_95": "the same, 95th percentile",
    "tilt": "median |cos| between a division's axis and the direction from the embryo's centre",
    "closest_5": "distance to the nearest neighbour, 5th percentile",
}


def facts(benchmark: Benchmark) -> dict[str, str]:
    """Return what will be written, and what was chosen for the user, in a few lines."""
    config, renderer, frames = benchmark.config, benchmark.renderer, benchmark.frames

    def sides(name: str, unit: str) -> str:
        text = " × ".join(f"{side:g}" for side in getattr(renderer, name))
        return f"{text} {unit}" + (" (derived)" if name in renderer.derived["field"] else "")

    of_all = "" if frames == renderer.frames else f" of {len(renderer.frames)}"
    angles = ", ".join(f"{view.angle:g}°" for view in renderer.views)
    optics = f"{config.optics.microscope}, {Path(renderer.microscope.psf).name} PSF"
    size = readable(dataset_bytes(config, renderer, frames))
    return {
        "Tracks": f"{benchmark.name} ({benchmark.derived['embryo']['mode']}, seed {config.seed})",
        "Preset": " and ".join(config.from_presets) or "none",
        "Frames": f"{len(frames)}{of_all} (t = {frames[0]} to {frames[-1]}), seen from {angles}",
        "Nuclei": _nuclei_line(benchmark),
        "Voxel size": sides("voxel_size", "µm"),
        "Shape": sides("shape", "voxels, z × y × x"),
        "Microscope": f"{optics}, {config.camera.detector} detector",
        "Size": f"about {size} as {' and '.join(config.formats)}",
    }


def _nuclei_line(benchmark: Benchmark) -> str:
    """Count the nuclei of the first and the last frame, without building the whole table."""
    renderer, frames = benchmark.renderer, benchmark.frames
    span = renderer.specimen.rows_in(frames.start, frames.stop)
    seen, t = renderer.row_labels[0][span] > 0, renderer.specimen.t[span]
    radii = renderer.specimen.nuclei["radius"][span][seen]

    def count(t: np.ndarray) -> str:
        counts = (np.count_nonzero(t == frame) for frame in (frames[0], frames[-1]))
        return " to ".join(f"{count:,}" for count in dict.fromkeys(counts))

    line = f"{count(t[seen])} in the field" + (" of view 01" if len(renderer.views) > 1 else "")
    if count(t) != count(t[seen]):
        line += f" ({count(t)} in the embryo)"
    ends = dict.fromkeys(f"{end(radii):.2g}" for end in (np.min, np.max) if len(radii))
    return line + (f", radius {' to '.join(ends)} µm" if ends else "")


def write_report(
    path: Path, benchmark: Benchmark, previews: Mapping[tuple[int, Channel], PreviewWriter]
) -> None:
    assumed = benchmark.model.tracks.notes if benchmark.model else ()
    notes = [("Note", note.replace("`", "")) for note in assumed]
    sections = [Section(table=[*facts(benchmark).items(), *notes])]
    for (view, channel), preview in previews.items():
        sections += [_projections(benchmark, preview, channel), _slice(benchmark, view, channel)]
    sections += [*_embryo(benchmark), _derived(benchmark)]
    write_page(path, f"embryosim: {benchmark.name}", sections)


def _projections(benchmark: Benchmark, preview: PreviewWriter, channel: Channel) -> Section:
    view = preview.series.view
    extent = np.multiply(view.shape, view.voxel_size)
    pairs = [preview.projections(index) for index in preview.indices]
    pictures = []
    for side, axis in enumerate("zy"[: 1 + (view.shape[0] > 1)]):
        shades = np.split(grey(np.hstack([pair[side] for pair in pairs])), len(pairs), axis=1)
        for index, shade in zip(preview.indices, shades, strict=True):
            height = max(round(shade.shape[1] * extent[1 - side] / extent[2]), 1)
            shade = np.asarray(Image.fromarray(shade).resize((shade.shape[1], min(height, 4096))))
            pictures.append(Picture(shade, f"t = {benchmark.frames[index]}, along {axis}"))
    text = f"Maximum projections, {extent[2]:.0f} µm wide."
    if view.shape[0] > 1:
        text += " Along y, the objective is at the top."
    heading = f"{preview.series.name}: {channel} at {view.angle:g}°"
    return Section(heading, text, pictures=pictures, across=max(len(pairs), 2))


def _slice(benchmark: Benchmark, view: int, channel: Channel) -> Section:
    """Show the last frame's slice through most nuclei, cut to a size that shows their pixels."""
    renderer, table, suffix = benchmark.renderer, benchmark.nuclei, view_suffix(view)
    seen = table[table[f"label{suffix}"] > 0]
    if seen.empty:
        return Section(text="No nucleus reaches into the field of view.")
    t = int(seen["t"].max())
    voxels = seen.loc[seen["t"] == t, [f"voxel_{axis}{suffix}" for axis in "zyx"]].to_numpy()
    voxels = voxels.round().clip(0, np.subtract(renderer.shape, 1)).astype(int)
    z = np.bincount(voxels[:, 0]).argmax()
    in_slice = voxels[voxels[:, 0] == z]
    centre = in_slice[np.abs(in_slice - np.median(in_slice, axis=0)).sum(axis=1).argmin()]
    radius = seen.loc[seen["t"] == t, "radius"].median() / renderer.voxel_size[2]
    side = int(np.clip(_SLICE_RADII * radius, *_SLICE_SIDES))
    box, zoom = np.minimum([1, side, side], renderer.shape), round(1.5 * _SLICE_SIDES[1] / side)
    region = Region.of(box, (centre - box // 2).clip(0, renderer.shape - box))
    rendering = renderer.frame(t, view).render(region, channel=channel, raw=True, labels=True)
    image, raw, labels = (part[0].repeat(zoom, axis=0).repeat(zoom, axis=1) for part in rendering)
    pictures = [
        Picture(grey(raw), "The scene before the microscope"),
        Picture(grey(image), f"The image at t = {t}, z = {z}"),
        Picture(outline_overlay(image, labels), "With the ground truth's outlines"),
    ]
    return Section(pictures=pictures, across=3)


def _embryo(benchmark: Benchmark) -> list[Section]:
    """Compare the rendered frames with the real tracks, if there are any."""
    model, frames, table = benchmark.model, benchmark.frames, benchmark.nuclei
    shown = [frames[index] for index in evenly(len(frames), 4)]
    meaning = "Each nucleus, coloured by its number of neighbours"
    if table.empty:
        return []
    if model is None:
        return [Section("Density", pictures=[Picture(plot_density(table), meaning)])]
    from embryosim.experiments.reports.density_study import density_figures

    counts = model.datacollector.get_model_vars_dataframe()
    chart = plot_counts(counts[counts["t"].isin(frames)], fraction=model.derived["fraction"])
    if not table["label"].all():
        seen = np.bincount(table["t"] - frames.start, table["label"] > 0, len(frames))
        chart.axes[0].plot(frames, seen, ".-", c="C1", label="In the field of view 01")
        chart.axes[0].legend(frameon=False)
    dots, maps = density_figures(model, frames=shown)
    density = [Picture(dots, meaning), Picture(maps, "Nuclei per area")]
    sections = [
        Section("Nuclei over time", pictures=[Picture(chart)], across=2),
        Section("Density", pictures=density, across=1 if len(shown) > 2 else 2),
    ]
    return sections + (_fidelity(model) if model.mode == "simulate" else [])


def _fidelity(model: "EmbryoModel") -> list[Section]:
    from embryosim.models import fidelity

    fraction, frame_rate = model.derived["fraction"], model.settings.frame_rate
    figures = fidelity(model.tracks, model.nuclei, fraction=fraction, frame_rate=frame_rate)
    whole = (
        "These figures are of the whole embryo that the frames were taken from, "
        f"from t = {model.frames[0]} to {model.frames[-1]}."
    )
    motion = [(name, figures[name], *_FIDELITY[name]) for name in _FIDELITY if name in figures]
    linking = [
        (name, figures.get(name, "none"), figures.get(f"real_{name}", "none"), meaning)
        for name, meaning in _LINKING.items()
        if name in figures or f"real_{name}" in figures
    ]
    units = "Lengths are in spacings, the median distance to the nearest neighbour."
    if fraction != 1:
        units += " The two are comparable only at a fraction of 1."
    header = ("Figure", "This run")
    return [
        Section("Fidelity to the real embryo", whole, (*header, "Ideal", "Meaning"), motion),
        Section("How hard it is to track", units, (*header, "Real", "Meaning"), linking),
    ]


def _derived(benchmark: Benchmark) -> Section:
    rows = [
        (f"{section}.{name}", value)
        for section, values in benchmark.derived.items()
        for name, value in values.items()
    ]
    text = "Worked out from the tracks, in µm and frames. config.toml holds every setting."
    return Section("Derived values", text, table=rows)

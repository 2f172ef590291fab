"""The page that shows what a dataset holds."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from embryosim.agents.support.region import Region
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.sizes import dataset_bytes, readable
from embryosim.experiments.reports.density_study import density_figures
from embryosim.experiments.reports.page import Picture, Section, write_page
from embryosim.models import fidelity
from embryosim.renderers.formats.previews import PreviewWriter
from embryosim.renderers.plots.charts import plot_counts
from embryosim.renderers.plots.overlays import grey, outline_overlay
from embryosim.renderers.renderer import view_suffix
from embryosim.renderers.settings import Channel

_SLICE_RADII, _SLICE_SIDES = 32, (64, 400)
_FIDELITY = {
    "count_error": ("0", "mean relative miss of the wanted count"),
    "overlap": ("0", "share of nuclei that overlap another"),
    "radius": ("about 0.35", "median radius over the real spacing"),
    "shape": ("below 1", "distance to the real cloud, over that of a random sample of it"),
    "speed": ("1", "median step over the real one"),
    "flow": ("1 or more", "agreement of steps with their real neighbours', over the real one"),
    "cycle": ("1", "median completed cycle over the real one"),
    "exits": ("as in the real embryo", "share of tracks that end early without dividing"),
}


def facts(benchmark: Benchmark) -> dict[str, str]:
    """Return what will be written, and what was chosen for the user, in a few lines."""
    config, renderer, frames = benchmark.config, benchmark.renderer, benchmark.frames
    span = renderer.specimen.rows_in(frames.start, frames.stop)
    radii = renderer.specimen.nuclei["radius"][span]
    counts = [np.count_nonzero(renderer.specimen.t[span] == t) for t in (frames[0], frames[-1])]
    sizes = f", radius {radii.min():.2g} to {radii.max():.2g} µm" if len(radii) else ""
    count = " to ".join(f"{count:,}" for count in dict.fromkeys(counts))
    chosen = {
        name: " (derived)" * (name in renderer.derived["field"]) for name in ("voxel_size", "shape")
    }
    angles = ", ".join(f"{view.angle:g}°" for view in renderer.views)
    optics = f"{config.optics.microscope}, {Path(renderer.microscope.psf).name} PSF"
    size = readable(dataset_bytes(config, renderer, frames))
    return {
        "Tracks": f"{benchmark.model.tracks.name} ({benchmark.model.mode}, seed {config.seed})",
        "Frames": f"{len(frames)} (t = {frames[0]} to {frames[-1]}), seen from {angles}",
        "Nuclei": count + sizes,
        "Voxel size": " × ".join(f"{size:g}" for size in renderer.voxel_size)
        + " µm"
        + chosen["voxel_size"],
        "Shape": " × ".join(map(str, renderer.shape)) + " voxels, z × y × x" + chosen["shape"],
        "Microscope": f"{optics}, {config.camera.detector} detector",
        "Size": f"about {size} as {' and '.join(config.formats)}",
    }


def write_report(
    path: Path, benchmark: Benchmark, previews: Mapping[tuple[int, Channel], PreviewWriter]
) -> None:
    notes = [("Note", note.replace("`", "")) for note in benchmark.model.tracks.notes]
    sections = [Section(table=[*facts(benchmark).items(), *notes])]
    for (view, channel), preview in previews.items():
        sections += [_projections(benchmark, preview, channel), _slice(benchmark, view, channel)]
    sections += [*_embryo(benchmark), _derived(benchmark)]
    write_page(path, f"embryosim: {benchmark.model.tracks.name}", sections)


def _projections(benchmark: Benchmark, preview: PreviewWriter, channel: Channel) -> Section:
    view = preview.sequence.view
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
    heading = f"{preview.sequence.name}: {channel} at {view.angle:g}°"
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
    """Compare the whole run, also where only some frames were filmed, with the real tracks."""
    model, fraction = benchmark.model, benchmark.model.derived["fraction"]
    counts = plot_counts(model.datacollector.get_model_vars_dataframe(), fraction=fraction)
    dots, maps = density_figures(model)
    sections = [
        Section("Nuclei over time", pictures=[Picture(counts)], across=2),
        Section(
            "Density",
            pictures=[
                Picture(dots, "Each nucleus, coloured by its neighbours as a share of all nuclei"),
                Picture(maps, "Nuclei for each area"),
            ],
        ),
    ]
    if model.mode == "simulate":
        frame_rate = model.settings.frame_rate
        figures = fidelity(model.tracks, model.nuclei, fraction=fraction, frame_rate=frame_rate)
        rows = [
            (name, value, *_FIDELITY[name]) for name, value in figures.items() if name in _FIDELITY
        ]
        header = ("Figure", "This run", "Ideal", "Meaning")
        sections.append(Section("Fidelity to the real embryo", header=header, table=rows))
    return sections


def _derived(benchmark: Benchmark) -> Section:
    rows = [
        (f"{section}.{name}", value)
        for section, values in benchmark.derived.items()
        for name, value in values.items()
    ]
    text = "Worked out from the tracks, in µm and frames. config.toml holds every setting."
    return Section("Derived values", text, table=rows)

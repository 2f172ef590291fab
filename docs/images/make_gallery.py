"""Draw gallery.png and embryo.gif from the built-in embryo, and from small 2D tables."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from embryosim.experiments import Benchmark, Config
from embryosim.renderers.plots.overlays import outline_overlay

HERE = Path(__file__).parent
CLOSE_UP = Config(voxel_size=(1, 0.4, 0.4))
PRESETS = ["easy", "medium", "hard", "very-hard", "dense", "confocal", "widefield"]
EVEN = {"dim": 0, "rimmed": 0, "brightness_spread": 0.1}
SHEETS = {
    "2D: packed and speckled": (
        {"count": 13, "radius": 4.5},
        EVEN | {"speckled": 1, "texture": 1.2, "photons": 30, "contact_gap": 0.15},
    ),
    "2D: mitoses and granules": (
        {"count": 6, "radius": 2.2, "cycle_state": [1, 2, 98, 99, 100]},
        EVEN | {"cytoplasm": 0.8, "yolk_glow": 0.6, "granules": 0.9, "photons": 40},
    ),
    "2D: lobed, rimmed and dim": (
        {"count": 7, "radius": 4.0},
        {"lobed": 0.5, "rimmed": 0.4, "dim": 0.2, "elongation": 1.3, "yolk_glow": 0},
    ),
}


def stretched(image, top=99.7):
    low, high = np.percentile(image, [0.5, top])
    return np.rint(255 * np.clip((image - low) / (high - low), 0, 1)).astype(np.uint8)


def close_up(benchmark, array):
    """Cut a slice through the most crowded place of the last frame."""
    nuclei = benchmark.nuclei[benchmark.nuclei["t"] == benchmark.frames[-1]]
    crowded = nuclei.nlargest(20, "density")[["voxel_z", "voxel_y", "voxel_x"]]
    z, y, x = crowded.median().astype(int)
    return array[-1, 0, z, y - 100 : y + 100, x - 100 : x + 100].compute()


def side_view(**settings):
    """Cut across the embryo; the objective is above, and the sheet comes from the left."""
    images = Benchmark(Config(voxel_size=(0.9, 0.9, 0.9), **settings)).images
    return stretched(images[-1, 0, :, images.shape[3] // 2].compute(), 99.9)


def nuclei_table(y, x, **columns):
    numbers = np.arange(len(x))
    table = pd.DataFrame({"track_id": numbers + 1, "t": 0, "z": 0.0, "y": y, "x": x})
    table = table.assign(parent_track_id=0, cycle_length=100, cycle_state=50, embryosim_format=1)
    table = table.assign(video_id=numbers % 56 + 1, rotation_z=2.4 * numbers)
    return table.assign(rotation_y=np.pi / 2, rotation_x=0).assign(**columns)


def sheet(settings, count, radius, cycle_state=(50,)):
    """Render `count` rows of nuclei that lie about 10 µm apart."""
    rng, (rows, columns) = np.random.default_rng(0), np.indices((count + 2, count + 2))
    y, x = np.reshape([8.7 * rows, 10 * columns + 5 * (rows % 2)], (2, -1))
    y, x = np.array([y, x]) + rng.normal(0, 1.4, (2, len(y)))
    table = nuclei_table(y, x, radius=radius, cycle_state=rng.choice(cycle_state, len(y)))
    config = Config(voxel_size=[count * 9 / 200] * 2, shape=(200, 200), **settings)
    return stretched(Benchmark(config, nuclei=table).images[0, 0, 0].compute())


def life_cycle():
    """Cut one nucleus from its frames: through mitosis, and then through its death."""
    table = nuclei_table(np.zeros(17), np.zeros(17), t=range(17), radius=5, video_id=8)
    table = table.assign(track_id=[1] * 5 + [2] * 12, parent_track_id=[0] * 5 + [1] * 12)
    table = table.assign(cycle_state=[*range(96, 101), *range(1, 13)], brightness=1, rotation_z=0)
    table = table.assign(fate=["divided"] * 5 + ["died"] * 12)
    plain = {"loose_chromosomes": 1, "speckled": 0, "rimmed": 0, "lobed": 0, "photons": 400}
    config = Config(voxel_size=(0.16, 0.16), shape=(92, 92), cytoplasm=0, yolk_glow=0, **plain)
    images = Benchmark(config, nuclei=table).images[:, 0, 0].compute()
    return stretched(np.hstack(images[[0, 2, 3, 4, 5, 6, 7, 9, 13, 16]]), 99.5)


def gallery():
    pictures = {}
    for name in PRESETS:
        benchmark = Benchmark(CLOSE_UP.updated(preset=name))
        pictures[name] = stretched(close_up(benchmark, benchmark.images))
    benchmark = Benchmark(CLOSE_UP.updated(preset="dense", membrane_photons=150))
    pictures["dense: membranes"] = stretched(close_up(benchmark, benchmark.membranes))
    pictures["dense: raw scene"] = stretched(close_up(benchmark, benchmark.raw))
    image, labels = (close_up(benchmark, array) for array in (benchmark.images, benchmark.labels))
    pictures["dense: ground truth"] = outline_overlay(image, labels)
    pictures["medium, from the side"] = side_view()
    pictures["hard, from the side"] = side_view(preset="hard")
    pictures |= {name: sheet(settings, **table) for name, (table, settings) in SHEETS.items()}
    pictures["paper, from the side"] = side_view(preset="paper")
    pictures["prophase, metaphase, anaphase, growth and death"] = life_cycle()
    figure = Figure((10, 11.7), layout="constrained")
    grid = figure.add_gridspec(5, 4, height_ratios=[1, 1, 1, 1, 0.42])
    places = [*(grid[n] for n in range(16)), grid[4, :]]
    for place, (name, picture) in zip(places, pictures.items(), strict=True):
        axes = figure.add_subplot(place, xticks=[], yticks=[])
        axes.imshow(picture, cmap="gray")
        axes.set_title(name, size=10)
    figure.savefig(HERE / "gallery.png", dpi=100)


def animation():
    """A maximum projection, a slice, and the labels that are nearest to the objective."""
    benchmark, frames = Benchmark(Config(voxel_size=(2, 0.9, 0.9))), []
    greys = np.linspace(0, 255, 32).repeat(3)
    palette = np.r_[greys, np.ravel(colormaps["tab20"].colors) * 255].astype(np.uint8)
    for t in range(len(benchmark.frames)):
        volume, labels = (array[t, 0].compute() for array in (benchmark.images, benchmark.labels))
        views = volume.max(axis=0), volume[len(volume) // 5]
        shades = [
            np.clip((view - 105.0) / step, 0, 31)
            for view, step in zip(views, (21, 12), strict=True)
        ]
        front = np.take_along_axis(labels, (labels > 0).argmax(axis=0)[None], 0)[0]
        frame = Image.fromarray(
            np.hstack([*shades, (32 + front % 20) * (front > 0)]).astype(np.uint8)
        )
        frame.putpalette(palette.tobytes())
        frames.append(frame)
    frames[0].save(
        HERE / "embryo.gif", save_all=True, append_images=frames[1:], duration=160, loop=0
    )


if __name__ == "__main__":
    gallery()
    animation()

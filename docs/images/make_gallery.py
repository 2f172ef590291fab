"""Draw gallery.png and embryo.gif from the built-in embryo."""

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
PANELS = {
    "easy": {"preset": "easy"},
    "medium (the default)": {},
    "hard": {"preset": "hard"},
    "very-hard": {"preset": "very-hard"},
    "paper's optics": {"attenuation": "ramp", "gain": 1, "offset": 0, "dark": 100},
    "confocal": {"preset": "confocal"},
    "widefield": {"preset": "widefield"},
    "stripes, autofluorescence": {"stripes": 0.9, "autofluorescence": 40},
    "beads and debris": {"beads": 3000, "debris": 1500},
}


def stretched(image, top=99.8):
    low, high = np.percentile(image, [0.5, top])
    return np.rint(255 * np.clip((image - low) / (high - low), 0, 1)).astype(np.uint8)


def close_up(benchmark, array):
    """Cut a slice through the most crowded place of the last frame."""
    nuclei = benchmark.nuclei[benchmark.nuclei["t"] == benchmark.frames[-1]]
    crowded = nuclei.nlargest(10, "density")[["voxel_z", "voxel_y", "voxel_x"]]
    z, y, x = crowded.median().astype(int)
    return array[-1, 0, z, y - 100 : y + 100, x - 100 : x + 100].compute()


def life_cycle():
    states = [1, 6, 12, 45, 80, 92, 100]
    table = pd.DataFrame({"cycle_state": states, "x": np.arange(len(states)) * 13.0})
    table = table.assign(track_id=table.index + 1, t=0, z=0.0, y=0.0, parent_track_id=0, radius=5)
    table = table.assign(cycle_length=100, video_id=8, brightness=1, embryosim_format=1)
    table = table.assign(rotation_z=0, rotation_y=np.pi / 2, rotation_x=0)
    config = Config(voxel_size=(1, 0.12, 0.12), shape=(1, 104, 760), photons=400)
    return Benchmark(config, nuclei=table).images[0, 0, 0].compute()


def gallery():
    pictures = {}
    for name, settings in PANELS.items():
        benchmark = Benchmark(CLOSE_UP.updated(settings))
        pictures[name] = stretched(close_up(benchmark, benchmark.images))
    benchmark = Benchmark(CLOSE_UP.updated(membrane_photons=150))
    pictures["membranes"] = stretched(close_up(benchmark, benchmark.membranes))
    pictures["raw scene"] = stretched(close_up(benchmark, benchmark.raw))
    image, labels = (close_up(benchmark, array) for array in (benchmark.images, benchmark.labels))
    pictures["ground truth"] = outline_overlay(image, labels)
    figure = Figure((9.6, 9.2), layout="constrained")
    grid = figure.add_gridspec(4, 4, height_ratios=[1, 1, 1, 0.58])
    places = [*(grid[n] for n in range(12)), grid[3, :]]
    pictures["one nucleus's video, from birth to metaphase"] = stretched(life_cycle(), 99.5)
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
            np.clip((view - 118.0) / step, 0, 31) for view, step in zip(views, (15, 9), strict=True)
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

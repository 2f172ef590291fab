"""What the widgets are told to draw."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from embryosim.experiments.app.colours import Palette
from embryosim.experiments.app.embryo_run import EmbryoRun

State = dict[str, Any]

_MOST_POINTS = 400


def embryos(run: EmbryoRun, palette: Palette, colouring: str) -> State:
    """Return both clouds, as z, y, x and radius in float32 and as colours in bytes."""
    moment, model = run.moment, run.model
    colours = palette.colours(moment, colouring)

    def cloud(title: str, positions: np.ndarray, radii: ArrayLike, rgb: np.ndarray) -> State:
        balls = np.empty((len(positions), 4), "<f4")
        balls[:, :3], balls[:, 3] = positions - palette.centre, radii
        rgb = np.rint(255 * rgb).astype(np.uint8)
        return {"title": title, "balls": balls.tobytes(), "colours": rgb.tobytes()}

    own = "Replayed" if model.mode == "replay" else "Simulated"
    real = f"Real: {model.tracks.name}"
    return {
        "clouds": [
            cloud(own, moment.nuclei["position"], moment.nuclei["radius"], colours.simulated),
            cloud(real, moment.real.positions, moment.real_radius, colours.real),
        ],
        "reach": palette.reach + float(model.learned.radius.max()),
        "legend": colours.legend,
        "t": int(moment.t),
        "last": int(model.frames[-1]),
    }


def embryo_plots(run: EmbryoRun) -> State:
    model = run.model
    t, count, divisions, exits, speed, real_speed = np.array(run.history[:]).T
    fraction = model.learned.fraction
    real = "real" if fraction == 1 else f"real × {fraction:.3g}"
    counts = [line("simulated", t, count), line(real, model.frames, fraction * model.real_counts)]
    return plots(
        "frame",
        model.frames,
        {
            "Nuclei": counts,
            "Events so far": [line("divisions", t, divisions), line("exits", t, exits)],
            "Speed, µm a frame": [line("simulated", t, speed), line("real", t, real_speed)],
        },
    )


def plots(unit: str, span: range, lines: dict[str, list[State]]) -> State:
    charts = [{"title": title, "lines": own} for title, own in lines.items()]
    return {"unit": unit, "span": [int(span[0]), int(span[-1])], "charts": charts}


def line(name: str, x: ArrayLike, y: ArrayLike) -> State:
    """Return a curve's finite points, thinned to what a small plot can show."""
    points = np.column_stack([x, y]).astype(float)
    points = points[np.isfinite(points).all(axis=1)]
    stride = len(points) // _MOST_POINTS + 1
    return {"name": name, "points": np.concatenate([points[:-1:stride], points[-1:]]).tolist()}


def picture(title: str, pixels: np.ndarray, size: Sequence[float]) -> State:
    """Return a grey or RGB picture whose height and width are `size` µm."""
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG", compress_level=1)
    return {"title": title, "png": png.getvalue(), "size": [float(side) for side in size]}


def middle(side: int, most: int) -> slice:
    """Return the middle `most` of `side` places, or all."""
    start = max(side - most, 0) // 2
    return slice(start, min(start + most, side))

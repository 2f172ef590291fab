"""Calibrate on our own output, and compare with the settings that made it."""

import re
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import SHARED, print_table

from embryosim.experiments import Benchmark, Config, calibrate, generate
from embryosim.renderers.settings import PLAIN

TRACKS = SHARED / "data" / "tracks"
CASES = {
    "default": {"frames": "18:20"},
    "thick tissue": {"gain": 4, "read_noise": 6, "offset": 300, "attenuation_length": 80},
    "two sheets, EMCCD": {"sheet_sides": 2, "detector": "emccd", "gain": 15},
    "confocal": {"preset": "confocal", "attenuation_length": 150},
    "saturated": {"attenuation_length": 100, "saturation": 350},
    "worm": {"tracks": "worm", "frames": "200:204", "voxel_size": (0.6, 0.25, 0.25), "gain": 3.3},
}
"""All in a clear medium, as calibration does not tell yolk from cells."""


def errors(benchmark, calibration):
    """Return each setting's relative error, or its value where the truth is no number or 0."""
    made, found = benchmark.config, calibration.config
    truth = {name: made.value(name) for name in ("gain", "read_noise", "offset")}
    row = {
        name: f"{found.value(name) / value - 1:+.1%}" if value else f"{found.value(name):g} for 0"
        for name, value in truth.items()
    }
    radius = np.median([each.radius for each in calibration.comparisons])
    row["radius"] = f"{radius / benchmark.nuclei['radius'].median() - 1:+.1%}"
    row["attenuation"] = f"{found.optics.attenuation} for {made.optics.attenuation}"
    if found.optics.attenuation == made.optics.attenuation == "tissue":
        length = benchmark.renderer.microscope.attenuation_length
        row["attenuation"] = f"{found.optics.attenuation_length / length - 1:+.1%}"
    stated = re.search(r"± \d+%", dict(calibration.facts)["Attenuation"])
    return row | {"stated": stated[0] if stated else "", "microscope": found.optics.microscope}


def recovery():
    rows = []
    for seed, (name, settings) in enumerate(CASES.items()):
        if "tracks" in settings:
            settings = settings | {"tracks": TRACKS / f"{settings['tracks']}.csv.gz"}
        benchmark = Benchmark(
            Config(seed=seed, frames="20:21", track_formats=()).updated(PLAIN, settings)
        )
        with tempfile.TemporaryDirectory() as scratch:
            made, output = Path(scratch, "made"), Path(scratch, "calibration")
            generate(benchmark, made)
            for labels in (made / "01_GT" / "SEG", None):
                start = time.process_time()
                found = calibrate(made / "01", output, labels=labels, overwrite=True)
                cost = {"CPU s": round(time.process_time() - start)}
                case = {"case": name, "frames": len(benchmark.frames), "labels": bool(labels)}
                rows.append(case | errors(benchmark, found) | cost)
    print_table("Recovery from our own datasets", rows)

"""Calibrate on our own output, and compare with the settings that made it."""

import re
import tempfile
import time
from pathlib import Path

from harness import SHARED, print_table

from embryosim.experiments import Benchmark, Config, calibrate, generate

TRACKS = SHARED / "data" / "tracks"
CASES = {
    "default": {},
    "thick tissue": {"gain": 4, "read_noise": 6, "offset": 300, "attenuation_length": 80},
    "two sheets, EMCCD": {"sheet_sides": 2, "detector": "emccd", "gain": 15, "frames": "20:24"},
    "confocal": {"preset": "confocal", "radius": 4.5, "attenuation_length": 150, "frames": "8:20"},
    "widefield": {"preset": "widefield", "frames": "14:18"},
    "paper": {"preset": "paper", "frames": "14:26"},
    "easy": {"preset": "easy", "frames": "20:22"},
    "hard": {"preset": "hard"},
    "very-hard": {"preset": "very-hard"},
    "worm": {"tracks": "worm", "frames": "140:260", "voxel_size": (0.6, 0.25, 0.25), "gain": 3.3},
    "ascidian": {"tracks": "ascidian-pm03", "frames": "30:60", "gain": 0.6, "read_noise": 1.5},
    "explant": {"tracks": "pescoid", "frames": "10:14", "voxel_size": (3.5, 1.5, 1.5)},
    "sparse fish": {"tracks": "zebrafish-sparse", "frames": "200:240"},
    "one frame": {"frames": "20:21"},
    "one frame, thick": {"frames": "20:21", "attenuation_length": 80},
    "one frame, hard": {"frames": "20:21", "preset": "hard"},
}


def errors(benchmark, calibration):
    """Return each setting's relative error, or its value where the truth is no number or 0."""
    made, found = benchmark.config, calibration.config
    truth = {name: made.value(name) for name in ("gain", "read_noise", "offset")}
    truth["radius"] = made.embryo.radius or benchmark.nuclei["radius"].median()
    row = {
        name: f"{found.value(name) / value - 1:+.1%}" if value else f"{found.value(name):g} for 0"
        for name, value in truth.items()
    }
    row["fading"] = f"{found.optics.attenuation} for {made.optics.attenuation}"
    if found.optics.attenuation == made.optics.attenuation == "tissue":
        length = benchmark.renderer.microscope.attenuation_length
        row["fading"] = f"{found.optics.attenuation_length / length - 1:+.1%}"
    stated = re.search(r"± \d+%", dict(calibration.facts)["Fading"])
    return row | {"stated": stated[0] if stated else "", "microscope": found.optics.microscope}


def recovery():
    rows = []
    for seed, (name, settings) in enumerate(CASES.items()):
        if "tracks" in settings:
            settings = settings | {"tracks": TRACKS / f"{settings['tracks']}.csv.gz"}
        benchmark = Benchmark(Config(seed=seed, track_formats=(), **settings))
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

"""Calibrate on our own output, and compare with the settings that made it."""

import tempfile
from pathlib import Path

from harness import print_table

from embryosim.experiments import Benchmark, Config, calibrate, generate

CASES = {
    "default": {},
    "thick tissue": {"gain": 4, "read_noise": 6, "offset": 300, "attenuation_length": 80},
    "ramp": {"gain": 0.5, "read_noise": 2, "offset": 50, "radius": 4, "attenuation": "ramp"},
    "confocal": {"preset": "confocal", "radius": 4.5, "attenuation_length": 150},
    "hard": {"preset": "hard"},
}


def errors(benchmark, found):
    """Return each setting's relative error; for the ramp, whether it was recognised."""
    made, truth = benchmark.config, {}
    for name in ("gain", "read_noise", "offset"):
        truth[name] = made.value(name)
    truth["radius"] = made.embryo.radius or benchmark.nuclei["radius"].median()
    row = {name: f"{found.value(name) / value - 1:+.1%}" for name, value in truth.items()}
    row["fading"] = found.optics.attenuation
    if found.optics.attenuation == made.optics.attenuation == "tissue":
        length = benchmark.film.microscope.attenuation_length
        row["fading"] = f"{found.optics.attenuation_length / length - 1:+.1%}"
    return row


def recovery():
    rows = []
    for seed, (name, settings) in enumerate(CASES.items()):
        benchmark = Benchmark(Config(seed=seed, frames="20:21", track_formats=(), **settings))
        with tempfile.TemporaryDirectory() as scratch:
            made, output = Path(scratch, "made"), Path(scratch, "calibration")
            generate(benchmark, made)
            for labels in (made / "01_GT" / "SEG", None):
                found = calibrate(made / "01", output, labels=labels, overwrite=True).config
                case = {"case": name, "labels": "true" if labels else "none"}
                rows.append(case | errors(benchmark, found))
    print_table("Recovery from one frame of the built-in embryo", rows)

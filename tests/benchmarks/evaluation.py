"""`embryosim evaluate` against `ctc_evaluate`, each as a command on the same damaged truth."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from harness import print_table

from embryosim.experiments import Config, generate

CASES = {
    "built-in embryo": {},
    "large frames": {"frames": "27:30", "voxel_size": (1.5, 0.6, 0.6)},
}
SCORES = ["SEG", "DET", "TRA", "BC(0)"]


def damage(dataset, folder):
    """Shift every mask, drop one track in twenty, and cut off one parent in ten."""
    rng = np.random.default_rng(0)
    tracks = np.loadtxt(dataset.folder / "01_GT/TRA/man_track.txt", int)
    names = np.arange(tracks[:, 0].max() + 1, dtype=np.uint16)
    names[rng.random(len(names)) < 0.05] = 0
    folder.mkdir()
    for t, frame in enumerate(dataset.labels()):
        frame = np.roll(names[frame], 1, axis=-1)
        tifffile.imwrite(folder / f"mask{t:03d}.tif", frame, compression="zlib")
    tracks[:, 3] = names[tracks[:, 3]] * (rng.random(len(tracks)) > 0.1)
    np.savetxt(folder / "res_track.txt", tracks[names[tracks[:, 0]] > 0], "%d")
    return f"{len(dataset.frames)} × {frame.size / 1e6:.0f}M"


def measure(*command):
    """Return a command's output, its wall and CPU seconds, and its peak memory in MB."""
    # A child's peak starts from its parent's, so a small process starts the command.
    starter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "u = resource.getrusage(resource.RUSAGE_CHILDREN); print(u[0] + u[1], u.ru_maxrss)"
    )
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", starter, *command], text=True)
    output, cpu, memory = printed.rsplit(maxsplit=2)
    return output, time.perf_counter() - start, float(cpu), int(memory) // 1024


def main(names=tuple(CASES)):
    rows = []
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            dataset = generate(Config(track_formats=(), **CASES[name]), Path(scratch) / "data")
            result, table = Path(scratch) / "01_RES", Path(scratch) / "scores.csv"
            size = damage(dataset, result)
            command = [shutil.which("embryosim"), "evaluate", dataset.folder, result, "--json"]
            measure(*command)  # compiles the kernels
            output, *ours = measure(*command)
            _, *theirs = measure(
                *(shutil.which("ctc_evaluate"), "--gt", dataset.folder / "01_GT", "--res", result),
                *("--seg", "--det", "--tra", "--bc", "3", "--csv-file", table, "-n", "1"),
            )
            scores, wanted = json.loads(output), pd.read_csv(table, sep=";").iloc[0]
        row = {"Dataset": name, "Voxels": size, "Nuclei": scores["true_objects"]}
        for unit, a, b in zip(("wall s", "CPU s", "MB"), ours, theirs, strict=True):
            row |= {f"evaluate, {unit}": a, f"ctc_evaluate, {unit}": b}
        rows.append(row | {"Largest difference": max(abs(scores[s] - wanted[s]) for s in SCORES)})
    print_table("Evaluation", rows)


if __name__ == "__main__":
    main(sys.argv[1:] or tuple(CASES))

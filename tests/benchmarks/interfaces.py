"""Whole commands from start to exit: the first after installing, and later ones."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import INSTRUCTIONS, SHARED, best_time, print_table

PESCOID = SHARED / "data/tracks/pescoid.csv.gz"
PROGRAM = Path(sys.executable).with_name("embryosim")
JOBS = [
    (["--help"], False),
    (["generate", "-o", "out"], True),
    (["generate", "--frames", "28:30", "-o", "small"], False),
    (["segment", "small/01", "-o", "out"], True),
    (["simulate", PESCOID, "-o", "table.parquet"], False),
    (["generate", PESCOID, "-o", "out"], False),
    (["generate", PESCOID, "--workers", "2", "-o", "out"], False),
]
"""Each command, and whether its first run is timed too."""


def seconds(job, folder, instructions):
    if "-o" in job:
        shutil.rmtree(folder / job[-1], ignore_errors=True)
        (folder / job[-1]).unlink(missing_ok=True)
    cache = {"NUMBA_CACHE_DIR": str(folder / (instructions + " segment" * (job[0] == "segment")))}
    options = {"cwd": folder, "env": os.environ | INSTRUCTIONS[instructions] | cache}
    return best_time(
        lambda: subprocess.run([PROGRAM, *job], check=True, capture_output=True, **options), 1
    )


def commands(folder):
    for job, from_new in JOBS:
        first = {name: seconds(job, folder, name) if from_new else "" for name in INSTRUCTIONS}
        row = {"Command": "`" + " ".join(getattr(word, "name", word) for word in job) + "`"}
        row |= {f"{name}, s": seconds(job, folder, name) for name in INSTRUCTIONS}
        yield row | {f"{name}, first after installing, s": taken for name, taken in first.items()}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Whole commands, with default settings", commands(Path(scratch)))


if __name__ == "__main__":
    main()

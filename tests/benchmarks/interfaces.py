"""Whole commands from start to exit: the first after installing, and later ones."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import SHARED, best_time, print_table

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


def seconds(job, folder, cache):
    shutil.rmtree(folder / "out", ignore_errors=True)
    options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": str(cache)}}
    return best_time(
        lambda: subprocess.run([PROGRAM, *job], check=True, capture_output=True, **options), 1
    )


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for job, from_new in JOBS:
            cache = folder / ("segment cache" if job[0] == "segment" else "cache")
            first = seconds(job, folder, cache) if from_new else ""
            name = " ".join(getattr(word, "name", word) for word in job)
            later = seconds(job, folder, cache)
            rows.append({"Command": f"`{name}`", "s": later, "First after installing, s": first})
    print_table("Whole commands, with default settings", rows)


if __name__ == "__main__":
    main()

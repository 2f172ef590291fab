"""Whole commands from start to exit, and one job through each interface."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import mesa
from harness import SHARED, best_time, print_table

from embryosim.experiments import sweep
from embryosim.models import EmbryoModel

TRACKS = SHARED / "data" / "tracks"
PROGRAM = Path(sys.executable).with_name("embryosim")


def seconds(*arguments, folder):
    command = [PROGRAM, *arguments]
    return best_time(
        lambda: subprocess.run(command, check=True, capture_output=True, cwd=folder), 1
    )


def commands():
    pescoid = TRACKS / "pescoid.csv.gz"
    jobs = [
        ["--help"],
        ["config"],
        ["inspect", pescoid],
        ["simulate", pescoid, "-o", "table.parquet"],
    ]
    jobs += [
        ["generate", "-o", "built-in"],
        ["segment", "built-in/01", "-o", "seg"],
        ["evaluate", "built-in", "seg", "-o", "page.html"],
        ["calibrate", "built-in/01", "--labels", "built-in/01_GT/SEG", "-o", "calibration"],
    ]
    jobs += [["generate", path, "-o", "out"] for path in sorted(TRACKS.glob("*.csv.gz"))]
    jobs += [["generate", pescoid, "--workers", "2", "-o", "out"]]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for job in jobs:
            name = " ".join(getattr(word, "name", word) for word in job)
            row = {"Command": f"`{name}`", "s": seconds(*job, folder=folder), "GB written": ""}
            if job[0] == "generate":
                size = sum(path.stat().st_size for path in Path(folder, job[-1]).rglob("*"))
                row["GB written"] = size / 1e9
            shutil.rmtree(Path(folder, "out"), ignore_errors=True)
            rows.append(row)
    print_table("Whole commands, with default settings", rows)


def one_job():
    tracks, seeds = str(TRACKS / "worm.csv.gz"), list(range(8))
    plan = {"score": "embryo", "replicates": len(seeds), "settings": {"tracks": tracks}}

    def swept(processes):
        with tempfile.TemporaryDirectory() as folder:
            sweep(plan, Path(folder, "out"), processes=processes)

    jobs = {
        "`EmbryoModel.run_model`": lambda: [
            EmbryoModel(tracks, random_seed=s).run_model() for s in seeds
        ],
        "`mesa.batch_run`": lambda: mesa.batch_run(
            EmbryoModel, {"tracks": tracks, "random_seed": seeds}, display_progress=False
        ),
        "`sweep`, with fidelity": lambda: swept(1),
        "`sweep`, on two processes": lambda: swept(2),
    }
    EmbryoModel(tracks).run_model()
    rows = [{"Through": name, "s": best_time(job, 1)} for name, job in jobs.items()]
    print_table("Eight worms", rows)


if __name__ == "__main__":
    commands()
    one_job()

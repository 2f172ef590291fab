"""Whole frames, from painting to files on disk, beside microsim's convolution and camera alone.

microsim needs an environment of its own: set MICROSIM_PYTHON to that environment's interpreter.
"""

import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
from harness import SHARED, best_time, print_table
from scipy import ndimage

from embryosim.agents.support.region import Region
from embryosim.experiments import Benchmark, Config, Workers
from embryosim.experiments.generation.rendering import RenderJob

TRACKS, PSF = SHARED / "data/tracks", SHARED / "data/psf/preibisch-angle0.tif"
SCENES = {
    "Sparse": Config(
        tracks=TRACKS / "pescoid.csv.gz",
        frames="15:17",
        voxel_size=(2, 0.65, 0.65),
        shape=(256, 1024, 1024),
    ),
    "Full": Config(
        tracks=TRACKS / "ascidian-pm02.csv.gz",
        frames="90:93",
        voxel_size=(1, 0.3, 0.3),
        shape=(160, 512, 512),
    ),
}
EVERY_EFFECT = {
    "preset": "very-hard",
    "photons": 200,
    "beads": 200,
    "drift": (0.1, 0.1, 0.1),
    "jitter": 0.3,
    "sheet_sides": 2,
}
PSFS = {
    "Gaussian": {},
    "measured": {"psf": PSF},
    "diffraction": {"psf": "diffraction"},
    "Gaussian with a halo": {"halo": 0.2},
}
CASES = [("Sparse", "Gaussian"), ("Sparse", "measured"), *(("Full", psf) for psf in PSFS)]
INSTRUCTIONS = {"own": {}}
if platform.machine() in ("x86_64", "AMD64"):
    INSTRUCTIONS["AVX2"] = {
        "NUMBA_CPU_NAME": "znver3",
        "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2",
    }


def in_new_process(job, *arguments, environment=()):
    with (
        mock.patch.dict(os.environ, environment),
        ProcessPoolExecutor(1, get_context("spawn")) as fresh,
    ):
        return fresh.submit(job, *arguments).result()


def frame_seconds(benchmark, workers=None, repeats=3):
    """Return the time of one frame, with its raw scene and labels, from the table to the files."""
    times, frame = [], benchmark.renderer.frame(benchmark.frames[0], 0)
    for channel in benchmark.renderer.channels:  # warms up
        frame.render(Region.of((1, 1, 1), np.array(frame.view.shape) // 2), channel=channel)
    for _ in range(repeats):
        benchmark.renderer.frame.cache_clear()
        with tempfile.TemporaryDirectory() as folder:
            staging = Path(folder) / "staging"
            staging.mkdir()
            start = time.perf_counter()
            job = RenderJob(
                benchmark.renderer, benchmark.frames, benchmark.config, Path(folder), staging
            )
            job.run(workers or Workers(), lambda done, total: None)
            times.append(time.perf_counter() - start)
    return min(times) / len(benchmark.frames)


def microsim_seconds(benchmark):
    """Return the peer's time for a frame, with the same scene and the PSF as small as we use it.

    Its time for a voxel comes from at most 512 × 512 pixels, on which it is faster than on more.
    """
    if "MICROSIM_PYTHON" not in os.environ:
        return np.nan
    microscope = benchmark.renderer.microscope
    if microscope.convolution:
        psf = microscope.convolution.psf
    else:
        sigma = microscope.psf_sigma / benchmark.voxel_size
        point = np.pad([[[1.0]]], np.ceil(3.3 * sigma).astype(int)[:, None])
        psf = ndimage.gaussian_filter(point, sigma, mode="constant")
    with tempfile.TemporaryDirectory() as folder:
        scene, kernel = Path(folder) / "scene.npy", Path(folder) / "psf.npy"
        np.save(scene, benchmark.raw[0, 0, :, :512, :512].compute())
        np.save(kernel, psf)
        peer = [os.environ["MICROSIM_PYTHON"], Path(__file__).with_name("microsim_peer.py")]
        return float(subprocess.check_output([*peer, scene, kernel])) * np.prod(benchmark.shape)


def our_frames(cases):
    return [frame_seconds(Benchmark(SCENES[scene].updated(PSFS[psf]))) for scene, psf in cases]


def against_microsim(cases=CASES):
    """For the last two PSFs, the peer keeps its time with the Gaussian, which is the smallest."""
    ours = {
        name: in_new_process(our_frames, cases, environment=env)
        for name, env in INSTRUCTIONS.items()
    }
    rows, theirs = [], {}
    for number, (scene, psf) in enumerate(cases):
        if psf in ("Gaussian", "measured"):
            theirs[scene, psf] = microsim_seconds(Benchmark(SCENES[scene].updated(PSFS[psf])))
        peer = theirs.get((scene, psf), theirs[scene, "Gaussian"])
        row = {"Scene": scene, "PSF": psf, "microsim, s": peer}
        row |= {f"{name}, s": seconds[number] for name, seconds in ours.items()}
        row |= {f"{name}, times faster": peer / seconds[number] for name, seconds in ours.items()}
        rows.append(row)
    print_table("Whole frames beside microsim", rows)


def options():
    variants = {
        "every effect": (EVERY_EFFECT, None),
        "every effect, EMCCD": (EVERY_EFFECT | {"detector": "emccd"}, None),
        "every effect, membranes": (EVERY_EFFECT | {"membrane_photons": 100}, None),
        "OME-Zarr": ({"formats": "ome-zarr"}, None),
        "one thread": ({}, Workers(threads=1)),
    }
    default, row = frame_seconds(Benchmark(SCENES["Full"])), {}
    for name, (settings, workers) in variants.items():
        row[name] = frame_seconds(Benchmark(SCENES["Full"].updated(settings)), workers, 2) / default
    print_table("Time over that of the default, in the full scene", [row])


def patches():
    rows, count = [], 100
    for psf in ("Gaussian", "measured"):
        benchmark = Benchmark(SCENES["Sparse"].updated(PSFS[psf], frames=None))
        stream = benchmark.patches((64, 64, 64), rng=0)
        list(islice(stream, 500))  # past its slow start
        seconds = best_time(lambda stream=stream: list(islice(stream, count)))
        rows.append({"PSF": psf, "Patches a second": round(count / seconds)})
    print_table("64³ patches of the sparse scene with their labels, from random frames", rows)


def one_large_frame(image_format, shape):
    config = SCENES["Sparse"].updated(frames="15:16", formats=image_format, shape=shape)
    benchmark = Benchmark(config.updated(voxel_size=np.divide((512, 666, 666), shape).tolist()))
    seconds = frame_seconds(benchmark, repeats=1)
    return {
        "Voxels": " × ".join(map(str, shape)),
        "Format": image_format,
        "s": seconds,
        "ns a voxel": seconds / np.prod(shape) * 1e9,
        "Peak memory, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


def large_frames():
    cases = [
        ("ctc", (256, 1024, 1024)),
        ("ctc", (1000, 1800, 1000)),
        ("ome-zarr", (1000, 1800, 1000)),
    ]
    print_table("The same field at two sizes", [in_new_process(one_large_frame, *c) for c in cases])


def stage_times():
    frame = Benchmark(SCENES["Sparse"]).renderer.frame(15, 0)
    region = Region.of((64, 128, 1024), (64, 384, 0))
    light = frame.light(region)
    jobs = {
        "Scene and labels alone": lambda: frame.render(region, image=False, raw=True, labels=True),
        "Light: nuclei, blur, cytoplasm and haze": lambda: frame.light(region),
        "Camera": lambda: frame.camera.expose(light, region, np.uint64(0)),
        "For scale: copying the light once": light.copy,
    }
    return {name: best_time(job, 9) / light.size * 1e9 for name, job in jobs.items()}


def stages():
    times = {name: in_new_process(stage_times, environment=e) for name, e in INSTRUCTIONS.items()}
    rows = [
        {"Stage": stage} | {name: times[name][stage] for name in times} for stage in times["own"]
    ]
    print_table("Stages of a dense block on one core, in ns a voxel", rows)


def main():
    """Run the parts that are named on the command line, or all. `quick` gives two rows."""
    if "quick" in sys.argv[1:]:
        against_microsim([("Full", "Gaussian"), ("Full", "measured")])
    for part in (against_microsim, options, patches, large_frames, stages):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()

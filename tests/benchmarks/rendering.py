"""Whole frames, from painting to files on disk, beside microsim's convolution and camera alone.

python rendering.py [PART ...]

`headline` gives the tables of docs/performance.md, in about five minutes. The other parts are
`options`, `patches` and `large_frames`.

microsim needs an environment of its own: set MICROSIM_PYTHON to that environment's interpreter.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
from harness import INSTRUCTIONS, SHARED, best_time, print_table
from interfaces import commands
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


@contextmanager
def new_process(environment=()):
    """Yield a function that runs jobs in one new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        with mock.patch.dict(os.environ, environment):
            pool.submit(int).result()  # starts it
        yield lambda job, *arguments: pool.submit(job, *arguments).result()


@cache
def nuclei_of(scene):
    return Benchmark(SCENES[scene]).model.nuclei


def benchmark_of(scene, settings):
    return Benchmark(SCENES[scene].updated(settings), nuclei=nuclei_of(scene))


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


def microsim_seconds(scene, psf):
    """Return the peer's time for a frame, with the same scene and the PSF as small as we use it.

    Its time for a voxel comes from at most 512 × 512 pixels, on which it is faster than on more.
    """
    if "MICROSIM_PYTHON" not in os.environ:
        return np.nan
    benchmark = benchmark_of(scene, PSFS[psf])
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


def our_seconds(scene, settings, workers=None):
    return frame_seconds(benchmark_of(scene, settings), workers)


def against_microsim(processes, defaults):
    """For the last two PSFs, the peer keeps its time with the Gaussian, which is the smallest."""
    for scene in SCENES:
        theirs = {psf: processes["own"](microsim_seconds, scene, psf) for psf in list(PSFS)[:2]}
        for psf, settings in PSFS.items():
            peer = theirs.get(psf, theirs["Gaussian"])
            ours = {name: run(our_seconds, scene, settings) for name, run in processes.items()}
            if (scene, psf) == ("Full", "Gaussian"):
                defaults.update(ours)
            row = {"Scene": scene, "PSF": psf, "microsim, s": peer}
            row |= {f"{name}, s": taken for name, taken in ours.items()}
            yield row | {f"{name}, times faster": peer / taken for name, taken in ours.items()}


def effects(processes, defaults):
    for name, more in (("Every effect", {}), ("With membranes too", {"membrane_photons": 100})):
        ours = {n: run(our_seconds, "Full", EVERY_EFFECT | more) for n, run in processes.items()}
        row = {"Effects": name} | {f"{n}, s": taken for n, taken in ours.items()}
        yield row | {f"{n}, times the default": taken / defaults[n] for n, taken in ours.items()}


def headline():
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        print_table("Whole commands", commands(Path(scratch)))  # which leaves the kernels compiled
        processes, defaults = {}, {}
        for name, environment in INSTRUCTIONS.items():
            kernels = {"NUMBA_CACHE_DIR": str(Path(scratch, name))}
            processes[name] = stack.enter_context(new_process(environment | kernels))
        print_table("Whole frames beside microsim", against_microsim(processes, defaults))
        print_table("Effects, in the full scene", effects(processes, defaults))
        times = {name: run(stage_times) for name, run in processes.items()}
        rows = ({"Stage": s} | {name: times[name][s] for name in times} for s in times["own"])
        print_table("Stages of a dense block on one core, in ns a voxel", rows)


def options():
    variants = {
        "every effect, EMCCD": (EVERY_EFFECT | {"detector": "emccd"}, None),
        "OME-Zarr": ({"formats": "ome-zarr"}, None),
        "one thread": ({}, Workers(threads=1)),
    }
    default = our_seconds("Full", {})
    row = {name: our_seconds("Full", *variant) / default for name, variant in variants.items()}
    print_table("Time over that of the default, in the full scene", [row])


def patches():
    rows, count = [], 100
    for psf in ("Gaussian", "measured"):
        benchmark = Benchmark(SCENES["Sparse"].updated(PSFS[psf], frames=None))
        stream = benchmark.patches((64, 64, 64), rng=0)
        list(islice(stream, 500))  # past its slow start
        taken = best_time(lambda stream=stream: list(islice(stream, count)))
        rows.append({"PSF": psf, "Patches a second": round(count / taken)})
    print_table("64³ patches of the sparse scene with their labels, from random frames", rows)


def one_large_frame(image_format, shape):
    config = SCENES["Sparse"].updated(frames="15:16", formats=image_format, shape=shape)
    benchmark = Benchmark(config.updated(voxel_size=np.divide((512, 666, 666), shape).tolist()))
    taken = frame_seconds(benchmark, repeats=1)
    return {
        "Voxels": " × ".join(map(str, shape)),
        "Format": image_format,
        "s": taken,
        "ns a voxel": taken / np.prod(shape) * 1e9,
        "Peak memory, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


def large_frames():
    cases = [
        ("ctc", (256, 1024, 1024)),
        ("ctc", (1000, 1800, 1000)),
        ("ome-zarr", (1000, 1800, 1000)),
    ]
    rows = []
    for case in cases:
        with new_process() as run:
            rows.append(run(one_large_frame, *case))
    print_table("The same field at two sizes", rows)


def stage_times():
    frame = benchmark_of("Sparse", {}).renderer.frame(15, 0)
    region = Region.of((64, 128, 1024), (64, 384, 0))
    light = frame.light(region)
    jobs = {
        "Scene and labels alone": lambda: frame.render(region, image=False, raw=True, labels=True),
        "Light: nuclei, blur, cytoplasm and haze": lambda: frame.light(region),
        "Camera": lambda: frame.camera.expose(light, region, np.uint64(0)),
        "For scale: copying the light once": light.copy,
    }
    return {name: best_time(job, 9) / light.size * 1e9 for name, job in jobs.items()}


def main():
    for part in (headline, options, patches, large_frames):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()

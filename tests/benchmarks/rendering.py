"""Whole frames, from painting to files on disk, beside microsim's convolution and camera alone.

microsim needs an environment of its own: set MICROSIM_PYTHON to that environment's interpreter.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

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
        frames="90:95",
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


def frame_seconds(benchmark, workers=None, repeats=3):
    """Return the time of one frame, with its raw scene and labels, from the table to the files."""
    times = []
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
    """Give the peer the same scene and the same PSF, as small as we use it."""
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
        np.save(scene, benchmark.raw[0, 0].compute())
        np.save(kernel, psf)
        peer = [os.environ["MICROSIM_PYTHON"], Path(__file__).with_name("microsim_peer.py")]
        return float(subprocess.check_output([*peer, scene, kernel]))


def against_microsim():
    rows = []
    for scene, config in SCENES.items():
        for name, psf in (("Gaussian", None), ("measured", PSF)):
            benchmark = Benchmark(config.updated(psf=psf))
            theirs, ours = microsim_seconds(benchmark), frame_seconds(benchmark)
            rows.append(
                {
                    "Scene": scene,
                    "PSF": name,
                    "embryosim, s a frame": ours,
                    "ns a voxel": ours / np.prod(benchmark.renderer.shape) * 1e9,
                    "microsim, s": theirs,
                    "Times faster": theirs / ours,
                }
            )
    print_table("Whole frames beside microsim", rows)


def options():
    variants = {
        "every effect": (EVERY_EFFECT, None),
        "every effect, EMCCD": (EVERY_EFFECT | {"detector": "emccd"}, None),
        "every effect, membranes": (EVERY_EFFECT | {"membrane_photons": 100}, None),
        "OME-Zarr": ({"formats": "ome-zarr"}, None),
        "one thread": ({}, Workers(threads=1)),
    }
    rows = []
    for scene, config in SCENES.items():
        default = frame_seconds(Benchmark(config))
        row = {"Scene": scene}
        for name, (settings, workers) in variants.items():
            row[name] = frame_seconds(Benchmark(config.updated(settings)), workers, 2) / default
        rows.append(row)
    print_table("Time over that of the default", rows)


def patches():
    rows, rng, count = [], np.random.default_rng(0), 100
    scenes = SCENES | {"Sparse, measured PSF": SCENES["Sparse"].updated(psf=PSF)}
    for scene, config in scenes.items():
        share = frame_seconds(Benchmark(config)) * 64**3 / np.prod(config.field.shape)
        benchmark = Benchmark(config.updated(frames=None))
        ends = np.array([len(benchmark.frames), 1, *np.subtract(config.field.shape, 64)])

        def sliced(benchmark=benchmark, ends=ends):
            for t, _, z, y, x in rng.integers(ends, size=(count, 5)):
                for array in (benchmark.images, benchmark.labels):
                    np.asarray(array[t, 0, z : z + 64, y : y + 64, x : x + 64])

        stream = benchmark.patches((64, 64, 64), rng=0)
        list(islice(stream, 500))  # past its slow start

        def streamed(stream=stream):
            list(islice(stream, count))

        for name, job in (("dask slices", sliced), ("`patches`", streamed)):
            seconds = best_time(job) / count
            rows.append(
                {
                    "Scene": scene,
                    "Through": name,
                    "ms": seconds * 1e3,
                    "Times its share": seconds / share,
                }
            )
    print_table("A 64³ patch with its labels, from a random frame", rows)


def one_large_frame(image_format, shape):
    config = SCENES["Sparse"].updated(frames="15:16", formats=image_format, shape=shape)
    benchmark = Benchmark(config.updated(voxel_size=np.divide((512, 666, 666), shape).tolist()))
    seconds = frame_seconds(benchmark, repeats=2)
    return {
        "Voxels": " × ".join(map(str, shape)),
        "Format": image_format,
        "s": seconds,
        "ns a voxel": seconds / np.prod(shape) * 1e9,
        "Peak memory, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


def large_frames():
    rows = []
    for image_format in ("ctc", "ome-zarr"):
        for shape in ((256, 1024, 1024), (1000, 1800, 1000)):
            with ProcessPoolExecutor(1, get_context("forkserver")) as fresh:
                rows.append(fresh.submit(one_large_frame, image_format, shape).result())
    print_table("The same field at two sizes", rows)


def limits():
    """Each stage on one core, beside the least that the machine needs to move its bytes."""
    benchmark = Benchmark(SCENES["Sparse"])
    frame = benchmark.renderer.frame(15, 0)
    region = Region.of((64, 128, 1024), (64, 384, 0))
    light, counts = frame.light(region), frame.render(region).image
    with tempfile.TemporaryDirectory() as folder:
        stages = {
            "Scene and labels": lambda: frame.render(region, image=False, raw=True, labels=True),
            "Light: painting, blur and haze": lambda: frame.light(region),
            "Camera": lambda: frame.camera.expose(light, region, np.uint64(0)),
            "Limit: copying the light once": light.copy,
            "Limit: writing the image's bytes": lambda: counts.tofile(Path(folder) / "image"),
        }
        rows = [
            {"Stage": name, "ns a voxel": best_time(job, 9) / light.size * 1e9}
            for name, job in stages.items()
        ]
    print_table("Stages of a block, on one core", rows)


def main():
    """Run the parts that are named on the command line, or all."""
    for part in (against_microsim, options, patches, large_frames, limits):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()

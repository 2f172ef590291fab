"""Do methods fare on a twin as on the real worm, in frames that the calibration did not see?

    python tests/benchmarks/twin.py [detectors] [untracked] [pipelines] [cost] [SEED ...]

The detectors and their four figures are those of `score_twin.py`, beside the real data.
"""

import os
import resource
import sys
import tempfile
import time
from itertools import pairwise, product
from pathlib import Path

os.environ["TQDM_DISABLE"] = "1"

import networkx as nx
import numpy as np
import pandas as pd
import tifffile
from harness import SHARED, print_table
from laptrack import LapTrack
from scipy.spatial import KDTree
from traccuracy import TrackingGraph
from traccuracy.matchers import PointMatcher
from traccuracy.metrics import CTCMetrics, DivisionMetrics

from embryosim.experiments import Benchmark, Config, calibrate

sys.path.append(str(SHARED / "tools"))
import score_twin

WORM, RADIUS, VOXEL = SHARED / "data" / "videos" / "worm", 1.8, np.array([1, 0.22, 0.22])
LEFT_OUT = {"A": [65, 85, 105, 125, 149, 165], "B": [55, 75, 95, 115, 135, 155]}
RUN = range(146, 161)
DETECTORS = ("blobs 0.55 0.3", "blobs 0.35 0.3", "maxima 0.55", "cores high")
REACH = 3.0
"""Of a link, in µm."""

_detections, _found = score_twin.detections, {}


def remembered(image, radius, scales):
    """The real side is the same for every seed."""
    key = hash(image.tobytes())
    if key not in _found:
        _found[key] = _detections(image, radius, scales)
    return _found[key]


score_twin.detections = remembered


def calibrated(scratch, left_out, *, tracks=True):
    (scratch / "images").mkdir()
    for t, path in score_twin.frame_files(WORM).items():
        if t not in left_out:
            (scratch / "images" / path.name).symlink_to(path.resolve())
    source = WORM / "01_tracks.csv" if tracks else None
    return calibrate(scratch / "images", scratch / "calibration", tracks=source).config


def write_twin(config, frames, folder):
    """Write some frames as `generate` would, and return the tracks."""
    benchmark, units = Benchmark(config), {"spacing": VOXEL[0], "unit": "um", "axes": "ZYX"}
    (folder / "01").mkdir(parents=True, exist_ok=True)
    for t in frames:
        image, path = benchmark.renderer.frame(t, 0).render().image, folder / "01" / f"t{t:03}.tif"
        tifffile.imwrite(path, image, imagej=True, resolution=1 / VOXEL[1:], metadata=units)
    benchmark.tracks().to_csv(folder / "01_tracks.csv")
    return benchmark.tracks()


def detectors(seeds, *, tracks=True):
    rows = []
    for name, frames in LEFT_OUT.items():
        with tempfile.TemporaryDirectory() as scratch:
            config, twin = calibrated(Path(scratch), frames, tracks=tracks), Path(scratch, "twin")
            for seed in seeds:
                write_twin(config.updated(seed=seed), frames, twin)
                figures = score_twin.score(WORM, twin, RADIUS, frames)
                rows.append({"frames": name, "seed": seed} | figures)
    print_table("Detectors, " + ("with" if tracks else "without") + " tracks", rows)


def graph(points, links):
    """`points` has t, z, y, x and an index of ids, which the `links` name."""
    points, result = points[points["t"].isin(RUN)], nx.DiGraph()
    result.add_nodes_from(points[["t", "z", "y", "x"]].to_dict("index").items())
    result.add_edges_from((a, b) for a, b in links if a in result and b in result)
    return TrackingGraph(result, location_keys=("z", "y", "x"))


def true_links(tracks):
    if "parent_id" in tracks:
        return list(zip(tracks["parent_id"], tracks.index, strict=True))
    rows = dict(zip(zip(tracks["track_id"], tracks["t"], strict=True), tracks.index, strict=True))
    columns = zip(tracks["track_id"], tracks["parent_track_id"], tracks["t"], strict=True)
    earlier = [rows.get((own, t - 1), rows.get((mother, t - 1))) for own, mother, t in columns]
    return list(zip(earlier, tracks.index, strict=True))


def nearest(frames):
    """Link each point to the nearest one before it; that keeps its two nearest children."""
    for t, (old, new) in enumerate(pairwise(frames)):
        distances, parents = KDTree(old).query(new)
        links = pd.DataFrame({"distance": distances, "parent": parents}).sort_values("distance")
        for child, parent in (
            links[links["distance"] < REACH].groupby("parent").head(2)["parent"].items()
        ):
            yield (t, parent), (t + 1, child)


def laptrack(frames):
    cutoffs = {"cutoff": REACH**2, "splitting_cutoff": REACH**2, "gap_closing_cutoff": False}
    return LapTrack(**cutoffs).predict(frames).edges


def pipeline_scores(folder, tracks):
    found = []
    for t in RUN:
        image, voxel, _ = score_twin.read(folder, t)
        found.append(remembered(image, RADIUS / voxel, (0.2, 0.35, 0.55)))
    rows = []
    for detector, tracker in product(DETECTORS, (nearest, laptrack)):
        frames = [each[detector] * VOXEL for each in found]
        starts = np.cumsum([0, *map(len, frames)])
        points = pd.DataFrame(np.vstack(frames), columns=["z", "y", "x"])
        points["t"] = np.repeat(RUN, np.diff(starts))
        links = [(starts[s] + a, starts[t] + b) for (s, a), (t, b) in tracker(frames)]
        truth, result = graph(tracks, true_links(tracks)), graph(points, links)
        matched = PointMatcher(RADIUS).compute_mapping(truth, result)
        divisions = DivisionMetrics(max_frame_buffer=1).compute(matched).results["Frame Buffer 1"]
        scores = CTCMetrics().compute(matched).results["TRA"], divisions["Division F1"]
        rows.append((f"{detector} + {tracker.__name__}", *np.nan_to_num(scores)))
    return pd.DataFrame(rows, columns=["pipeline", "TRA", "BC(1)"]).set_index("pipeline")


def pipelines(seeds):
    real, rows = pipeline_scores(WORM, pd.read_csv(WORM / "01_tracks.csv", index_col="id")), []
    for name, left_out in {"left out": RUN, "given": ()}.items():
        with tempfile.TemporaryDirectory() as scratch:
            config, folder = calibrated(Path(scratch), left_out), Path(scratch, "twin")
            for seed in seeds:
                twin = pipeline_scores(folder, write_twin(config.updated(seed=seed), RUN, folder))
                tau = real["TRA"].corr(twin["TRA"], "kendall")
                gaps = (twin - real).abs().mean().add_prefix("gap in ")
                rows.append({"frames": name, "seed": seed, "tau": tau, **gaps})
    print_table("Pipelines", rows)
    both = real.add_suffix(", real").join(twin.add_suffix(", twin")).reset_index()
    print_table("Pipelines of the last seed", both.to_dict("records"))


def cost(seeds):
    def speed(config):
        renderer, start = Benchmark(config).renderer, 0.0
        frames = renderer.frames[:: len(renderer.frames) // 6]
        for t in frames:  # the first loads the kernels
            renderer.frame(t, 0).render(raw=True, labels=True)
            start = start or time.process_time()
        return (len(frames) - 1) * np.prod(renderer.shape) / (time.process_time() - start) / 1e6

    with tempfile.TemporaryDirectory() as scratch:
        start = time.process_time()
        config = calibrated(Path(scratch), ())
        row = {"calibration, CPU s": time.process_time() - start}
        row["peak memory, MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        row |= {"twin, Mvoxel / CPU s": speed(config), "default": speed(Config())}
    print_table("Cost", [row])


PARTS = {
    "cost": cost,
    "detectors": detectors,
    "untracked": lambda seeds: detectors(seeds, tracks=False),
    "pipelines": pipelines,
}

if __name__ == "__main__":
    for part in [word for word in sys.argv[1:] if not word.isdigit()] or PARTS:
        PARTS[part]([int(word) for word in sys.argv[1:] if word.isdigit()] or range(3))

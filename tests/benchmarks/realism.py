"""Do calibrated images stand in for real ones? Transfer, ranking and recovery.

Each seed splits a real set into random halves and calibrates on one. "Ours" are patches, of the
real images' size, of the built-in embryo filmed with that calibration. Scores are F1 at an IoU
above 0.5, averaged over images; real ones always come from the half that calibration did not see.

Two sets of methods are ranked. "Spread" are the eight of a pool of 48 whose F1 on all real images
lies nearest to even steps from the best to the worst. "Fixed" are twelve that include near-ties.
"""

import sys
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, print_table
from realism_methods import (
    POOL,
    LearnedSegmenter,
    classical_results,
    evenly_spread,
    median_radius,
    pool_results,
)
from realism_recovery import recovery
from scipy.stats import kendalltau

from embryosim.agents.support.images.reading import image_files, read_image
from embryosim.experiments import Benchmark, calibrate
from embryosim.segmentation import match_objects

SEEDS = range(6)
SIMULATED_IMAGES = {"mouse-3d": 6, "dsb-u2os": 10}


def tally(truth, result):
    """Return the numerator and the denominator of F1."""
    objects = match_objects(truth, result)
    hits = (objects["outcome"] == "matched").sum()
    return 2 * hits, hits + len(objects)


def f1(tallies):
    """Reduce (images, methods, 2) tallies to a score for each method."""
    tallies = np.asarray(tallies)
    return np.mean(tallies[..., 0] / tallies[..., 1], axis=0)


def classical_tallies(pairs, spacing, methods=classical_results):
    """Return the methods' names and tallies. Each is told the image's median radius."""
    tallies = []
    for image, labels in pairs:
        results = methods(image, spacing, median_radius(labels, spacing))
        tallies.append({name: tally(labels, result) for name, result in results})
    return list(tallies[0]), np.array([list(row.values()) for row in tallies])


def tau(first, second):
    return kendalltau(f1(first), f1(second)).statistic


def simulated(files, shape, count, seed):
    with tempfile.TemporaryDirectory() as scratch:
        images, labels = Path(scratch, "images"), Path(scratch, "labels")
        for folder in (images, labels):
            folder.mkdir()
            for file in files:
                (folder / file.name).symlink_to(file.parents[1] / folder.name / file.name)
        config = calibrate(images, Path(scratch, "calibration"), labels=labels).config
        return list(islice(Benchmark(config.updated(seed=seed)).patches(shape, rng=seed), count))


def transfer(training_sets, tests, spacing, radius, seed):
    segmenters = [LearnedSegmenter(pairs, spacing, radius, seed) for pairs in training_sets]
    scores = []
    for image, labels in tests:
        features = segmenters[0].features(image)
        scores.append([tally(labels, segmenter(features, image.shape)) for segmenter in segmenters])
    return f1(scores)


def judge(name, seeds):
    folder = SHARED / "data" / "nuclei" / name
    files = image_files(folder / "images")
    pairs = [
        tuple(read_image(folder / part / file.name).frames[0] for part in ("images", "labels"))
        for file in files
    ]
    spacing = np.array(read_image(files[0]).spacing or (1.0, 1.0))
    chosen = evenly_spread(f1(classical_tallies(pairs, spacing, pool_results)[1]))
    sets = {
        "spread": partial(pool_results, methods=[POOL[i] for i in chosen]),
        "fixed": classical_results,
    }
    real = {kind: classical_tallies(pairs, spacing, methods) for kind, methods in sets.items()}
    rows, scores = [], []
    for seed in seeds:
        seen, unseen = np.split(np.random.default_rng(seed).permutation(len(files)), 2)
        known, tests = [pairs[i] for i in seen], [pairs[i] for i in unseen]
        ours = simulated([files[i] for i in seen], known[0][0].shape, SIMULATED_IMAGES[name], seed)
        radius = np.median([median_radius(labels, spacing) for _, labels in known])
        by_real, by_ours = transfer((known, ours), tests, spacing, radius, seed)
        row = {"seed": seed, "F1, trained on real": by_real, "F1, trained on ours": by_ours}
        row["transfer"] = by_ours / by_real
        for kind, (names, tallies) in real.items():
            _, made = classical_tallies(ours, spacing, sets[kind])
            row[f"tau of {kind}, ours"] = tau(tallies[unseen], made)
            row[f"tau of {kind}, real half"] = tau(tallies[unseen], tallies[seen])
            both = {"real": f1(tallies[unseen]), "ours": f1(made)}
            scores.append(pd.DataFrame({"set": kind, "method": names} | both))
        rows.append(row)
    rows.append(dict(pd.DataFrame(rows).mean()) | {"seed": "mean"})
    print_table(f"Transfer and ranking: {name}", rows)
    means = pd.concat(scores).groupby(["set", "method"], as_index=False).mean()
    means = means.sort_values(["set", "real"], ascending=False)
    print_table(f"F1 of the methods: {name}", means.to_dict("records"))


def main(parts=(), seeds=SEEDS):
    for name in SIMULATED_IMAGES:
        if name in parts or not parts:
            judge(name, seeds)
    if "recovery" in parts or not parts:
        recovery()


if __name__ == "__main__":
    main(
        [word for word in sys.argv[1:] if not word.isdigit()],
        [int(word) for word in sys.argv[1:] if word.isdigit()] or SEEDS,
    )

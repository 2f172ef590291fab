"""Do calibrated images stand in for real ones? Transfer, ranking and recovery.

Each seed splits a real set into random halves and calibrates on one. "Ours" are patches, of the
real images' size, of the built-in embryo filmed with that calibration. Scores are F1 at an IoU
above 0.5, averaged over images; real ones always come from the half that calibration did not see.
"Pooled" counts all nuclei of a half together, so that an image of two weighs less than one of 50.
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, print_table
from realism_methods import LearnedSegmenter, classical_results, median_radius
from realism_recovery import recovery
from scipy.stats import kendalltau

from embryosim.experiments import Benchmark, calibrate
from embryosim.renderers.formats.images import image_files, read_image
from embryosim.segmentation import match_objects

SEEDS = range(6)
SIMULATED_IMAGES = {"mouse-3d": 6, "dsb-u2os": 10}


def tally(truth, result):
    """Return the numerator and the denominator of F1."""
    objects = match_objects(truth, result)
    hits = (objects["outcome"] == "matched").sum()
    return 2 * hits, hits + len(objects)


def f1(tallies, *, pooled=False):
    """Reduce (images, methods, 2) tallies to a score for each method."""
    tallies = np.sum(tallies, axis=0, keepdims=True) if pooled else np.asarray(tallies)
    return np.mean(tallies[..., 0] / tallies[..., 1], axis=0)


def classical_tallies(pairs, spacing):
    """Return the methods' names and tallies. Each is told the image's median radius."""
    tallies = []
    for image, labels in pairs:
        results = dict(classical_results(image, spacing, median_radius(labels, spacing)))
        tallies.append([tally(labels, result) for result in results.values()])
    return list(results), np.array(tallies)


def tau(first, second, **how):
    return kendalltau(f1(first, **how), f1(second, **how)).statistic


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
    (names, real), rows, methods = classical_tallies(pairs, spacing), [], []
    for seed in seeds:
        seen, unseen = np.split(np.random.default_rng(seed).permutation(len(files)), 2)
        known, tests = [pairs[i] for i in seen], [pairs[i] for i in unseen]
        ours = simulated([files[i] for i in seen], known[0][0].shape, SIMULATED_IMAGES[name], seed)
        radius = np.median([median_radius(labels, spacing) for _, labels in known])
        by_real, by_ours = transfer((known, ours), tests, spacing, radius, seed)
        _, made = classical_tallies(ours, spacing)
        methods.append(pd.DataFrame({"real": f1(real[unseen]), "ours": f1(made)}, names))
        rows.append(
            {
                "seed": seed,
                "F1, trained on real": by_real,
                "F1, trained on ours": by_ours,
                "transfer": by_ours / by_real,
                "tau, ours": tau(real[unseen], made),
                "tau, real half": tau(real[unseen], real[seen]),
                "pooled tau, ours": tau(real[unseen], made, pooled=True),
                "pooled tau, real half": tau(real[unseen], real[seen], pooled=True),
            }
        )
    rows.append(dict(pd.DataFrame(rows).mean()) | {"seed": "mean"})
    print_table(f"Transfer and ranking: {name}", rows)
    means = (sum(methods) / len(methods)).sort_values("real", ascending=False)
    print_table(f"F1 of the methods: {name}", means.reset_index(names="method").to_dict("records"))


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

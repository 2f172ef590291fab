"""Do images that were calibrated on stills stand in for real ones, and do settings come back?

    python tests/benchmarks/realism.py [mouse-3d] [dsb-u2os] [recovery] [SEED ...]

Each seed splits a real set into random halves and calibrates on one. A random forest learns either
from that half or from patches of the built-in embryo with that calibration, and is scored on the
other half: by the Dice of its foreground, and by F1 at an IoU above 0.5, as means over images.
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, print_table
from realism_methods import LearnedSegmenter, median_radius
from realism_recovery import recovery

from embryosim.agents.support.images.listing import image_files
from embryosim.agents.support.images.reading import read_image
from embryosim.experiments import Benchmark, calibrate
from embryosim.segmentation import match_objects

SEEDS = range(3)
SIMULATED_IMAGES = {"mouse-3d": 6, "dsb-u2os": 10}


def simulated(files, shape, count, seed):
    with tempfile.TemporaryDirectory() as scratch:
        images, labels = Path(scratch, "images"), Path(scratch, "labels")
        for folder in (images, labels):
            folder.mkdir()
            for file in files:
                (folder / file.name).symlink_to(file.resolve().parents[1] / folder.name / file.name)
        config = calibrate(images, Path(scratch, "calibration"), labels=labels).config
        return list(islice(Benchmark(config.updated(seed=seed)).patches(shape, rng=seed), count))


def scores(truth, foreground, result):
    objects, inside = match_objects(truth, result), truth > 0
    hits = (objects["outcome"] == "matched").sum()
    dice = 2 * (inside & foreground).sum() / (inside.sum() + foreground.sum())
    return dice, 2 * hits / (hits + len(objects))


def transfer(name, seeds):
    folder, rows = SHARED / "data" / "nuclei" / name, []
    files = image_files(folder / "images")
    pairs = [
        tuple(read_image(folder / part / file.name).frames[0] for part in ("images", "labels"))
        for file in files
    ]
    spacing = np.array(read_image(files[0]).spacing or (1.0, 1.0))
    for seed in seeds:
        seen, unseen = np.split(np.random.default_rng(seed).permutation(len(files)), 2)
        known, results = [pairs[i] for i in seen], []
        ours = simulated([files[i] for i in seen], known[0][0].shape, SIMULATED_IMAGES[name], seed)
        radius = np.median([median_radius(labels, spacing) for _, labels in known])
        forests = [LearnedSegmenter(each, spacing, radius, seed) for each in (known, ours)]
        for image, labels in (pairs[i] for i in unseen):
            features = forests[0].features(image)
            results.append([scores(labels, *forest(features, image.shape)) for forest in forests])
        row = {"seed": seed}
        for figure, (real, made) in zip(("Dice", "F1"), np.mean(results, axis=0).T, strict=True):
            row |= {
                f"{figure}, real": real,
                f"{figure}, ours": made,
                f"{figure} ratio": made / real,
            }
        rows.append(row)
    print_table(f"Transfer: {name}", [*rows, dict(pd.DataFrame(rows).mean()) | {"seed": "mean"}])


if __name__ == "__main__":
    seeds = [int(word) for word in sys.argv[1:] if word.isdigit()] or SEEDS
    for part in [w for w in sys.argv[1:] if not w.isdigit()] or [*SIMULATED_IMAGES, "recovery"]:
        recovery() if part == "recovery" else transfer(part, seeds)

"""Every method's accuracy on the public images, `cover`'s on ours, and what reweighting gains.

Name some of the `TABLES` as arguments to make only those.
"""

import runpy
import sys
from functools import cache

import numpy as np
import pandas as pd
from harness import SHARED, print_table

from embryosim.agents.support.images.listing import image_files
from embryosim.agents.support.images.reading import read_image
from embryosim.experiments import Benchmark, Config
from embryosim.segmentation import SetCoverModel, score, segment, segment_and_measure
from embryosim.segmentation.scheduler import joined, select

NUCLEI = SHARED / "data/nuclei"
SETS = ["dsb-u2os", "dsb-mixed", "dsb-dense", "coelho", "mouse-3d"]
TISSUES = ["fly-2d", "organoid-3d"]
WORM = SHARED / "data/videos/worm"
METHODS = ["otsu", "mbc", "mbsc-mbc", "mbsc", "cover"]
MEASURES = {
    "recall": "Recall",
    "precision": "Precision",
    "false_negative_rate": "FNR",
    "f1": "F1",
    "dice": "Dice",
    "hausdorff": "Hausdorff",
    "adjusted_rand_index": "ARI",
}
EMBRYOS = {
    "built-in zebrafish": {"frames": "15:16"},
    "worm": {"tracks": SHARED / "data/tracks/worm.csv.gz", "frames": "140:141"},
    "ascidian": {"tracks": SHARED / "data/tracks/ascidian-pm04.csv.gz", "frames": "5:6"},
}
OPTICS = {
    "default": {},
    "`hard`": {"preset": "hard"},
    "`confocal`": {"preset": "confocal"},
    "`widefield`": {"preset": "widefield"},
    "PSF of Preibisch": {"psf": str(SHARED / "data/psf/preibisch-angle0.tif")},
    "PSF of Stegmaier": {"psf": str(SHARED / "data/psf/stegmaier-angle180.tif")},
}


@cache
def cases(name):
    """Return (image, spacing, truth) in the plain order of the file names."""
    found = []
    for path in sorted(image_files(NUCLEI / name / "images")):
        image, truth = read_image(path), read_image(NUCLEI / name / "labels" / path.name)
        found.append((image.frames[0], image.spacing, truth.frames[0]))
    return found


@cache
def scores(name, method):
    return pd.DataFrame(
        score(truth, segment(image, spacing=spacing, method=method), spacing=spacing)
        for image, spacing, truth in cases(name)
    )


def against_peers(name):
    ours, peers = scores(name, "cover"), pd.read_csv(NUCLEI / "peers.csv").query("set == @name")
    figures = {
        "F1": ours["f1"].mean(),
        "SEG": ours["seg"].mean(),
        "F1, second half": ours["f1"][1::2].mean(),
        "SEG, second half": ours["seg"][1::2].mean(),
        "Best peer's F1": peers["f1"].max(),
        "Best peer's SEG": peers["seg"].max(),
    }
    return {"Set": name} | {
        key: f"{value:.3f}".replace("nan", "") for key, value in figures.items()
    }


def late_worm(model=None):
    """Score the centres that are found in the real worm's frames from 135 on."""
    f1 = runpy.run_path(str(SHARED / "tools/score_twin.py"))["f1"]
    tracks, found = pd.read_csv(WORM / "01_tracks.csv"), []
    for path in image_files(WORM / "01"):
        if (t := int(path.stem[1:])) >= 135:
            image = read_image(path)
            centres = segment_and_measure(path, model=model).measurements[list("zyx")].to_numpy()
            truth = tracks.loc[tracks["t"] == t, list("zyx")].to_numpy()
            found.append(f1(truth, centres, 1.8, np.multiply(image.frames[0].shape, image.spacing)))
    return {"F1": f"{np.mean(found):.3f}", "F1, second half": f"{np.mean(found[1::2]):.3f}"}


def against_greedy(name):
    """Choose among all the candidates of a run again: the most confident first, as detectors do."""
    rows = []
    for image, spacing, truth in cases(name):
        model, seen = SetCoverModel(image, spacing=spacing, random_seed=0), []
        while model.running:
            model.step()
            seen.append({key: column.copy() for key, column in model.candidates.arrays.items()})
        pool = joined(seen)
        pairs = model.family.interactions(pool)
        first, second = (side[np.isinf(pairs.penalty)] for side in pairs[:2])
        kept = np.zeros(len(pool["cost"]), bool)
        for row in np.argsort(-pool["confidence"]):
            kept[row] = not (kept[first[second == row]].any() or kept[second[first == row]].any())
        greedy = model.family.labels(select(pool, kept)).reshape(truth.shape)
        rows.append([score(truth, labels)["f1"] for labels in (model.labels, greedy)])
    cover, greedy = np.mean(rows, axis=0)
    return {"Set": name, "Set cover": f"{cover:.3f}", "Greedy": f"{greedy:.3f}"}


def by_method(name, method):
    means = scores(name, method).mean()
    return {"Set": name, "Method": method} | {
        title: f"{means[key]:.3f}" for key, title in MEASURES.items()
    }


def simulated(embryo):
    row = {"Embryo": embryo}
    for name, optics in OPTICS.items():
        renderer = Benchmark(Config(**EMBRYOS[embryo], **optics))
        found = segment(renderer.images[0, 0].compute(), spacing=renderer.voxel_size)
        row[name] = f"{score(renderer.labels[0, 0].compute(), found)['f1']:.2f}"
    return row


def history(image, spacing, method, *, reweight):
    """Return the energy and coverage after each round, and the draws up to it.

    Both runs start from equal weights and have one fixed data term, so their energies compare.
    """
    model = SetCoverModel(image, spacing=spacing, method=method, reweight=reweight, random_seed=0)
    family, rounds = model.family, []
    family.weights[...] = family.weights.mean()
    if method != "cover":
        family.costs = lambda rows: family.contrast_costs.flat[rows["index"]]
    while model.running:
        model.step()
        rounds.append((model.energy, model.coverage, family.drawn))
    return np.array(rounds)


def reweighting(name, method):
    """Count the rounds and draws that reach 98% of what both runs reach, as medians of 4 images."""
    rows = []
    for image, spacing, _ in cases(name)[:4]:
        runs = [history(image, spacing, method, reweight=flag) for flag in (True, False)]
        low = 0.98 * max(run[:, 0].min() for run in runs)
        first = [np.argmax(run[:, 0] <= low) for run in runs]
        rows.append(
            [
                (at + 1, run[at, 2], run[-1, 0] / runs[1][-1, 0], run[-1, 1])
                for at, run in zip(first, runs, strict=True)
            ]
        )
    titles = {"Rounds": "g", "Draws": ".0f", "Last energy": ".3f", "Coverage": ".3f"}
    return {"Set": name, "Candidates": "ellipsoids" if method == "cover" else "circles"} | {
        title: f"{ours:{style}} / {fixed:{style}}"
        for (title, style), (ours, fixed) in zip(titles.items(), np.median(rows, 0).T, strict=True)
    }


TABLES = {
    "real": lambda: [against_peers(name) for name in SETS + TISSUES],
    "worm": lambda: [late_worm()],
    "greedy": lambda: [against_greedy(name) for name in SETS + TISSUES],
    "simulated": lambda: [simulated(embryo) for embryo in EMBRYOS],
    "paper": lambda: [by_method(name, method) for name in SETS for method in METHODS],
    "reweighting": lambda: [reweighting(s, m) for m in ("mbsc-mbc", "cover") for s in SETS],
}


def main(names=()):
    for name in names or TABLES:
        print_table(f"Segmentation: {name}", TABLES[name]())


if __name__ == "__main__":
    main(sys.argv[1:])

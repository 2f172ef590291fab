"""Every method's accuracy on the public images, `cover`'s on ours, and what reweighting gains."""

from functools import cache

import numpy as np
import pandas as pd
from harness import SHARED, print_table

from embryosim.agents.support.images.reading import image_files, read_image
from embryosim.experiments import Benchmark, Config
from embryosim.segmentation import SetCoverModel, match_objects, score, segment

NUCLEI = SHARED / "data/nuclei"
SETS = ["dsb-u2os", "dsb-mixed", "dsb-dense", "coelho", "mouse-3d"]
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
        "Best peer's F1": peers["f1"].max(),
        "SEG": ours["seg"].mean(),
        "Best peer's SEG": peers["seg"].max(),
        "F1, first half": ours["f1"][::2].mean(),
        "F1, second half": ours["f1"][1::2].mean(),
    }
    return {"Set": name} | {key: f"{value:.3f}" for key, value in figures.items()}


def by_method(name, method):
    means = scores(name, method).mean()
    return {"Set": name, "Method": method} | {
        title: f"{means[key]:.3f}" for key, title in MEASURES.items()
    }


def mouse_errors():
    """Count the labels without a match by kind, and give the F1 if those missed were found."""
    images = []
    for image, spacing, truth in cases("mouse-3d"):
        found = segment(image, spacing=spacing)
        rows = match_objects(truth, found).query("truth > 0")
        size, other = (
            np.bincount(truth.flat)[rows["truth"]],
            np.bincount(found.flat)[rows["result"]],
        )
        kinds = {
            "Matched": rows["outcome"] == "matched",
            "Under 300 voxels": size < 300,
            "Missed": rows["outcome"] == "missed",
            "Larger than found": size > other,
            "Smaller than found": size <= other,
        }
        first = np.argmax(list(kinds.values()), axis=0)
        images.append(dict(zip(kinds, np.bincount(first, minlength=5), strict=True)))
        images[-1]["objects"] = len(rows) + found.max()
    table = pd.DataFrame(images)
    best = 2 * (table["Matched"] + table["Missed"]) / (table.pop("objects") + table["Missed"])
    return table.sum().to_dict() | {"F1 with the missed": best.mean()}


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


def main():
    print_table("cover against its peers", [against_peers(name) for name in SETS])
    print_table("The labels of mouse-3d", [mouse_errors()])
    print_table("cover's F1 on simulated images", [simulated(embryo) for embryo in EMBRYOS])
    print_table("The paper's measures", [by_method(s, m) for s in SETS for m in METHODS])
    rows = [reweighting(name, method) for method in ("mbsc-mbc", "cover") for name in SETS]
    print_table("Reweighted / uniform sampling", rows)


if __name__ == "__main__":
    main()

"""How hard each preset is, by the best of the 20 classical detectors of `score_twin.py`."""

import sys

import numpy as np
import pandas as pd
from harness import SHARED, print_table
from scipy.spatial import KDTree

from embryosim.experiments import Benchmark, Config

sys.path.append(str(SHARED / "tools"))
import score_twin

EMBRYOS = {"Built-in": None, "Worm": SHARED / "data/tracks/worm.csv.gz"}
SETTINGS = {
    "easy": {"preset": "easy"},
    "medium": {},
    "hard": {"preset": "hard"},
    "hard, without noise": {"preset": "hard", "noise": False},
    "dense": {"preset": "dense"},
}
SCALES = (0.2, 0.35, 0.55, 0.8)


def late_frame(config, part):
    """Return the exposure and the nuclei of the frame `part` of the way through the video."""
    renderer = Benchmark(config).renderer
    t = renderer.frames[round(part * (len(renderer.frames) - 1))]
    return renderer.frame(t, 0), renderer.table(range(t, t + 1))


def best_f1(config):
    scores = []
    for exposure, nuclei in (late_frame(config, part) for part in (0.85, 1)):
        image, voxel = exposure.render().image.astype("f4"), np.array(exposure.view.voxel_size)
        truth, radius = nuclei.filter(like="voxel").to_numpy() * voxel, nuclei["radius"].median()
        found = score_twin.detections(image, radius / voxel, SCALES)
        scores.append(
            {k: score_twin.f1(truth, found[k] * voxel, radius, image.shape * voxel) for k in found}
        )
    return pd.DataFrame(scores).mean().max()


def detectors():
    rows = [
        {"Preset": name}
        | {embryo: best_f1(Config(tracks=path, **settings)) for embryo, path in EMBRYOS.items()}
        for name, settings in SETTINGS.items()
    ]
    print_table("Best F1 of 20 detectors on two late frames", rows)


def label_radius(config, part):
    exposure, nuclei = late_frame(config, part)
    voxels = np.bincount(exposure.render(image=False, labels=True).labels.ravel())[1:]
    radius = np.cbrt(np.median(voxels[voxels > 0]) * np.prod(exposure.view.voxel_size) / 4.18879)
    centres = nuclei[["z", "y", "x"]]
    return radius / np.median(KDTree(centres).query(centres, 2)[0][:, 1])


def packing():
    rows = []
    for path in [None, *sorted((SHARED / "data/tracks").glob("*.csv.gz"))]:
        config = Config(tracks=path, preset="dense")
        radii = {f"At {part:.0%}": label_radius(config, part) for part in (0.3, 0.6, 1)}
        rows.append({"Embryo": path.name.split(".")[0] if path else "built-in"} | radii)
    print_table("The labels' median radius under `dense`, in spacings", rows)


def main():
    """Run the parts that are named on the command line, or all."""
    for part in (detectors, packing):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()

"""Table 1 of Markowsky et al., on your labelled images: a table for each FOLDER.

python docs/examples/segmentation_table.py FOLDER [FOLDER ...]

A FOLDER holds images/ and labels/, whose files pair up by name.
"""

import argparse
from pathlib import Path

import pandas as pd

from embryosim.agents import image_files, read_image
from embryosim.experiments import evaluate
from embryosim.segmentation import segment

METHODS = ["otsu", "mbc", "mbsc-mbc", "mbsc", "cover"]
SHARES = {"recall": "Recall", "precision": "Precision", "false_negative_rate": "FNR", "f1": "F1"}
MEANS = {"dice": "Dice", "hausdorff": "Hausdorff", "adjusted_rand_index": "ARI"}


def measures(folder: Path, method: str) -> pd.DataFrame:
    """Segment each image, and return a row of measures for each."""
    truths, rows = {path.stem: path for path in image_files(folder / "labels")}, []
    for path in image_files(folder / "images"):
        if path.stem not in truths:
            raise SystemExit(f"{path} has no labels of the same name")
        image = read_image(path)
        labels = segment(image.frames[0], spacing=image.spacing, method=method)
        rows.append(evaluate(truths[path.stem], labels).frames)
    return pd.concat(rows)


def column(images: pd.DataFrame) -> dict[str, str]:
    """Average over the images, as the paper does."""
    cells = {name: f"{images[key].mean():.1%}" for key, name in SHARES.items()}
    for key, name in MEANS.items():
        cells[name] = f"{images[key].mean():.3f} ± {images[key].std(ddof=0):.3f}"
    return cells


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
arguments = parser.parse_args()

for folder in arguments.folders:
    if not (folder / "images").is_dir() or not (folder / "labels").is_dir():
        parser.error(f"{folder} needs images/ and labels/")
    results = {method: measures(folder, method) for method in arguments.methods}
    counts = results[arguments.methods[0]]["true"]
    print(f"\n{folder}: {len(counts)} images, MCN {counts.mean():.0f} ± {counts.std(ddof=0):.0f}")
    print(pd.DataFrame({method: column(rows) for method, rows in results.items()}).to_string())

"""What the terminal and the page share: the scores in words, and the names of the files."""

import math
from collections.abc import Mapping
from pathlib import Path

PAGE = "evaluation.html"
_TABLES = ("scores.json", "frames.csv", "nuclei.csv", "false_objects.csv", "breakdown.csv")
MEANINGS = {
    "SEG": "mean IoU of the true nuclei (Cell Tracking Challenge)",
    "DET": "detection: {AOGM_FN:,} missed, {AOGM_FP:,} false, {AOGM_NS:,} to split",
    "TRA": "tracking: {AOGM_EA:,} links to add, {AOGM_ED:,} to delete, {AOGM_EC:,} to change",
    "LNK": "the links' part of TRA",
    "link_recall": "share of links that are right, where both ends were found",
    "BC(0)": "F1 of divisions: {true_divisions:,} true, {found_divisions:,} in the result",
    "BC(1)": "the same, if they may be one frame off",
    "f1": "of {true_objects:,} nuclei and {found_objects:,} objects; mean of {frames:,} frames",
    "recall": "share of the nuclei that were found",
    "precision": "share of the objects that are nuclei",
    "average_precision": "over IoUs of 0.5 to 0.95",
    "dice": "overlap of the foregrounds",
    "hausdorff": "modified Hausdorff distance of matched outlines, in µm",
    "adjusted_rand_index": "agreement on pairs of voxels",
    "distance": "from a nucleus to its point, in µm",
}


def score_rows(scores: Mapping[str, float]) -> list[tuple[str, str, str]]:
    """Return the name, value and meaning of the main scores."""
    return [
        (name, "none" if math.isnan(scores[name]) else f"{scores[name]:.4f}", text.format(**scores))
        for name, text in MEANINGS.items()
        if name in scores
    ]


def check_output(path: Path, *, overwrite: bool) -> dict[str, Path]:
    """Return the files that `path` stands for, unless one is there already."""
    files = {name: path / name for name in (PAGE, *_TABLES)}
    if path.suffix.lower() in (".html", ".htm"):
        files = {PAGE: path}
    elif path.is_file():
        raise ValueError(f"{path} is a file: give a name that ends in .html, or a folder")
    for file in files.values():
        if file.is_dir():
            raise ValueError(f"{file} is a folder: choose another name")
        if file.exists() and not overwrite:
            raise ValueError(f"{file} exists: choose another name, or replace it with --overwrite")
    return files

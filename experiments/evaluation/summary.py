"""The scores in words, as the terminal and the page show them."""

import math
from collections.abc import Mapping

_NUCLEI = {
    "f1": "harmonic mean of recall and precision",
    "recall": "nuclei that are matched",
    "precision": "objects that match a nucleus",
    "average_precision": "over IoUs of 0.5 to 0.95",
    "distance": "from a nucleus to its point, in µm",
}
_VOXELS = {
    "dice": "overlap of the foregrounds",
    "hausdorff": "modified Hausdorff distance of matched outlines, in µm",
    "adjusted_rand_index": "agreement on pairs of voxels",
}
_LINEAGES = {
    "link_recall": "links that are right, where both ends were found",
    "identity_switches": "times that a nucleus passes to another track",
    "CHOTA": "overlap of each nucleus's true and found lineage",
    "error_free(10)": "lineages without an error for the next 10 frames",
    "error_free_lineages": "lineages without an error from start to end",
}
_CHALLENGE = {
    "SEG": "mean IoU of the nuclei with the objects that cover them",
    "DET": "detection",
    "TRA": "detection and links",
    "LNK": "the links' part of TRA",
    "BC(0)": "F1 of divisions",
    "BC(1)": "F1 of divisions that may be one frame off",
    "CT": "F1 of tracks that are right from start to end",
    "TF": "longest part of a true track that one track follows",
    "CCA": "agreement on the lengths of cell cycles",
}
MEANINGS = _NUCLEI | _VOXELS | _LINEAGES | _CHALLENGE
MAIN_SCORES = tuple(MEANINGS)
LOWER_IS_BETTER = ("distance", "hausdorff", "identity_switches")
_COUNTS = {
    "recall": ": {matched_nuclei:,}, against {missed_nuclei:,} missed, {merged_nuclei:,} merged, "
    "{split_nuclei:,} split, {misshapen_nuclei:,} misshapen",
    "precision": "; false ones: {false_objects:,}",
    "DET": ": {AOGM_FN:,} nuclei uncovered (FN), {AOGM_NS:,} surplus under one object (NS), "
    "{AOGM_FP:,} objects cover none (FP)",
    "TRA": ": {AOGM_EA:,} links to add, {AOGM_ED:,} to delete, {AOGM_EC:,} to change",
    "BC(0)": ": {true_divisions:,} true, {found_divisions:,} in the result",
}


def score_groups(scores: Mapping[str, float]) -> dict[str, list[tuple[str, str, str]]]:
    """Return the name, value and meaning of the main scores, under the rule that they follow."""
    match, cover = "an IoU above 0.5", "an object covers each nucleus of which it holds over half"
    if "distance" in scores:
        match, cover = "a point near the nucleus", "a point covers the nucleus that it matches"
    elif "dice" not in scores:
        match = "an object that covers one marker"
    border = scores["border_nuclei"]
    groups = {
        f"Nuclei, as means over frames: a match is {match}"
        + (f"; {border:,} at the border are left out" if border else ""): _NUCLEI,
        "Voxels, as means over frames": _VOXELS,
        "Links and lineages": _LINEAGES,
        f"By the Cell Tracking Challenge's rule: {cover}"
        + ("; the border counts" if border else ""): _CHALLENGE,
    }
    rows = {
        rule: [
            (name, shown(scores[name]), text + _COUNTS.get(name, "").format(**scores))
            for name, text in group.items()
            if name in scores
        ]
        for rule, group in groups.items()
    }
    return {rule: group for rule, group in rows.items() if group}


def size_line(scores: Mapping[str, float]) -> str:
    frames = "{frames:,} frames" if scores["frames"] != 1 else "1 frame"
    text = (
        f"The truth has {{true_objects:,}} nuclei in {frames}, and the result {{found_objects:,}}."
    )
    return text.format(**scores)


def shown(value: float, digits: int = 4) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "none" if math.isnan(value) else f"{value:.{digits}f}"

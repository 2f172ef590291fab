"""The scores in words, as the terminal and the page show them."""

from collections.abc import Mapping

from embryosim.experiments.evaluation.sheets import Measure

_NUCLEI = {
    "f1": Measure("harmonic mean of recall and precision"),
    "recall": Measure("nuclei that are matched"),
    "precision": Measure("objects that match a nucleus"),
    "average_precision": Measure("over IoUs of 0.5 to 0.95"),
    "distance": Measure("from a nucleus to its point, in µm", better=-1),
}
_VOXELS = {
    "dice": Measure("overlap of the foregrounds"),
    "hausdorff": Measure("modified Hausdorff distance of matched outlines, in µm", better=-1),
    "adjusted_rand_index": Measure("agreement on pairs of voxels"),
}
_LINEAGES = {
    "link_recall": Measure("links that are right, where both ends were found"),
    "identity_switches": Measure("times that a nucleus passes to another track", 0, better=-1),
    "CHOTA": Measure("overlap of each nucleus's true and found lineage"),
    "error_free(10)": Measure("lineages without an error for the next 10 frames"),
    "error_free_lineages": Measure("lineages without an error from start to end"),
}
_CHALLENGE = {
    "SEG": Measure("mean IoU of the nuclei with the objects that cover them"),
    "DET": Measure("detection"),
    "TRA": Measure("detection and links"),
    "LNK": Measure("the links' part of TRA"),
    "BC(0)": Measure("F1 of divisions"),
    "BC(1)": Measure("F1 of divisions that may be one frame off"),
    "CT": Measure("F1 of tracks that are right from start to end"),
    "TF": Measure("longest part of a true track that one track follows"),
    "CCA": Measure("agreement on the lengths of cell cycles"),
}
MAIN_SCORES = _NUCLEI | _VOXELS | _LINEAGES | _CHALLENGE
_COUNTS = {
    "recall": ": {matched_nuclei:,}, against {missed_nuclei:,} missed, {merged_nuclei:,} merged, "
    "{split_nuclei:,} split, {misshapen_nuclei:,} misshapen",
    "precision": ": {matched_nuclei:,}, against {false_objects:,} false and {flawed_objects:,} "
    "that only overlap one",
    "DET": ": {AOGM_FN:,} uncovered (FN), {AOGM_NS:,} surplus under one object (NS), "
    "{AOGM_FP:,} covering no nucleus (FP)",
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
    match, cover = f"a match is {match}", f"By the Cell Tracking Challenge's rule: {cover}"
    if border := scores["border_nuclei"]:
        match += f"; the border is left out, with {counted(border, 'nucleus', 'nuclei')}"
        cover += "; the border counts"
    groups = {
        f"Nuclei, as means over frames: {match}": _NUCLEI,
        "Voxels, as means over frames": _VOXELS,
        "Links and lineages": _LINEAGES,
        cover: _CHALLENGE,
    }
    return {
        rule: [
            (name, each.text(scores[name]), each.meaning + _COUNTS.get(name, "").format(**scores))
            for name, each in group.items()
            if name in scores
        ]
        for rule, group in groups.items()
        if group.keys() & scores.keys()
    }


def size_line(scores: Mapping[str, float]) -> str:
    nuclei = counted(scores["true_objects"], "nucleus", "nuclei")
    frames = counted(scores["frames"], "frame", "frames")
    return f"The truth has {nuclei} in {frames}, and the result {scores['found_objects']:,}."


def counted(count: float, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"

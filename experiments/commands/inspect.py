"""`embryosim inspect`: what a file of tracks holds."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from embryosim.experiments.commands.options import ConfigOption, SetOption, build_config

if TYPE_CHECKING:
    from embryosim.models import Tracks


def inspect(
    tracks: Annotated[
        str, typer.Argument(metavar="TRACKS", help="A file or folder of tracks, in any format.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    config_file: ConfigOption = None,
    assignments: SetOption = None,
) -> None:
    """Show what the tracks hold, what was assumed in reading them, and the defaults they give."""
    from embryosim.experiments.generation.sizes import estimated_field
    from embryosim.models import read_tracks
    from embryosim.models.guidance.learning import Learned
    from embryosim.models.guidance.reshaping import reshaped
    from embryosim.models.tracks.plausibility import check_plausible

    config = build_config(config_file, None, assignments, tracks=tracks)
    read = read_tracks(tracks, **dict(config.reading))
    grown = reshaped(read, config.embryo)
    derived = Learned(grown, config.embryo).summary()
    notes = list(grown.notes)
    try:
        check_plausible(read, config.embryo.frame_rate)
    except ValueError as error:
        notes.append(f"These tracks cannot be simulated: {error}.")
    facts = describe(read) | {"notes": notes, "derived": derived}
    facts["estimated"] = estimated_field(config, grown, derived["radius"])
    print(json.dumps(facts, indent=2) if as_json else _as_text(facts))


def describe(tracks: "Tracks") -> dict[str, Any]:
    """Count the tracks as they were read. Lengths are in µm, along z, y, x."""
    import numpy as np
    from scipy.spatial import KDTree

    t, links = tracks.t, tracks.links
    counts = np.bincount(t - t.min())
    predecessors = np.bincount(links[:, 1], minlength=len(tracks))
    spacing = []
    for frame in (t.min(), t.max()):
        points = np.unique(tracks.positions[t == frame], axis=0)
        distances = KDTree(points).query(points, [2])[0]
        spacing.append(_short(np.median(distances)) if len(points) > 1 else None)
    return {
        "format": tracks.format,
        "points": len(tracks),
        "links": len(links),
        "divisions": tracks.divisions,
        "frames": int(np.count_nonzero(counts)),
        "frame_range": [int(t.min()), int(t.max())],
        "frame_interval": tracks.frame_interval and _short(tracks.frame_interval),
        "nuclei": [int(counts[0]), int(counts[-1])],
        "gaps": int(np.count_nonzero(t[links[:, 1]] - t[links[:, 0]] > 1)),
        "merges": int(np.count_nonzero(predecessors > 1)),
        "unlinked": int(np.count_nonzero(predecessors + tracks.successor_counts == 0)),
        "calibrated": tracks.calibrated,
        "origin": [_short(low) for low in tracks.positions.min(axis=0)],
        "extent": [_short(length) for length in np.ptp(tracks.positions, axis=0)],
        "spacing": spacing,
    }


def _as_text(facts: dict[str, Any]) -> str:
    unit = "µm" if facts["calibrated"] else "µm (assumed)"
    every = f", one every {facts['frame_interval']:g} min" if facts["frame_interval"] else ""
    rows = {
        "format": facts["format"],
        "points": f"{facts['points']:,} ({facts['unlinked']:,} unlinked)",
        "links": f"{facts['links']:,} ({facts['gaps']:,} skip frames; {facts['merges']:,} merges)",
        "divisions": f"{facts['divisions']:,}",
        "frames": f"{facts['frames']:,} ({_joined(facts['frame_range'])}{every})",
        "nuclei": _joined(facts["nuclei"]),
        "extent": f"{_joined(facts['extent'])} {unit} along z, y, x",
        "spacing": f"{_joined(facts['spacing'])} {unit} to the nearest neighbour",
    }
    lines = [f"{name:<11}{value}" for name, value in rows.items()]
    lines += ["", "Derived defaults, in µm and frames. A pair is for the first and last frame:"]
    lines += [f"  {name:<19}{_joined(value)}" for name, value in facts["derived"].items()]
    lines += ["", "`generate` will choose about:"]
    lines += [f"  {name:<19}{_joined(value)}" for name, value in facts["estimated"].items()]
    if facts["notes"]:
        lines += ["", "Notes:", *(f"  {note}" for note in facts["notes"])]
    return "\n".join(lines)


def _joined(value: Any) -> str:
    """Show a pair as first to last, and three values as a size."""
    if not isinstance(value, list | tuple):
        return "none" if value is None else str(value)
    return (" to " if len(value) == 2 else " x ").join(map(_joined, value))


def _short(number: float) -> float:
    return float(f"{number:.6g}")

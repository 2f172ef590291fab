"""LapTrack breaks down as the frame rate drops, even with perfect detections.

python docs/examples/tracker_frame_rate.py -o rates [TRACKS]

It needs `pip install laptrack`.
"""

import argparse

import pandas as pd
from laptrack import LapTrack

from embryosim.experiments import sweep


def link(detections: pd.DataFrame, radii: float = 4) -> pd.DataFrame:
    """Link detections that lie within so many `radii`, and find the divisions among them."""
    cutoff = (radii * detections["radius"].median()) ** 2
    tracker = LapTrack(cutoff=cutoff, splitting_cutoff=cutoff, gap_closing_cutoff=False)
    tracks, splits, _ = tracker.predict_dataframe(detections, ["z", "y", "x"], frame_col="t")
    parents = {split.child_track_id: split.parent_track_id for split in splits.itertuples()}
    return tracks.assign(parent_track_id=tracks["track_id"].map(parents))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tracks", nargs="?", default="zebrafish", help="real tracks, in any format")
    parser.add_argument("-o", "--output", required=True, help="a folder for the table and the page")
    parser.add_argument("--rates", nargs="+", type=float, default=[1, 0.5, 0.25, 0.125])
    parser.add_argument("--replicates", type=int, default=2)
    arguments = parser.parse_args()

    experiment = {
        "segmenter": "truth",
        "tracker": link,
        "replicates": arguments.replicates,
        "settings": {"tracks": arguments.tracks, "voxel_size": [2, 1, 1]},
        "grid": {"frame_rate": arguments.rates},
    }
    table = sweep(experiment, arguments.output)
    if table["error"].any():
        raise SystemExit(table["error"].max())
    print(table.groupby("frame_rate")[["TRA", "link_recall", "BC(1)"]].mean().round(3))
    print(f"See {arguments.output}/report.html")

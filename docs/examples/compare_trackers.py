"""Compare outside trackers on the presets `dense` and `fast`, on one page.

python docs/examples/compare_trackers.py -o trackers [--btrack]

It needs `pip install laptrack trackpy motile`, and `btrack` if that is asked for. Each tracker gets
the same detections and may look as far for a link. None is tuned, so this shows how to compare
trackers, not which is best.
"""

import argparse
import logging
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import trackpy
from motile import Solver, TrackGraph, constraints, costs
from scipy.spatial import KDTree
from tracker_frame_rate import link

from embryosim.experiments import Benchmark, Config, compare
from embryosim.experiments.evaluation.pages.comparison import sections
from embryosim.experiments.reports.page import Section, write_page

AXES = ["z", "y", "x"]
RADII = 4
"""The longest link, in median radii."""


def with_laptrack(detections: pd.DataFrame) -> pd.DataFrame:
    """Linear assignment from frame to frame, then of the divisions."""
    return link(detections, RADII)


def with_trackpy(detections: pd.DataFrame) -> pd.DataFrame:
    """Crocker and Grier's linking, which knows no divisions. It looks less far in a crowd."""
    reach = RADII * detections["radius"].median()
    linked = trackpy.link(detections, reach, AXES, "t", adaptive_stop=reach / 20, adaptive_step=0.9)
    return linked.rename(columns={"particle": "track_id"})


def with_btrack(detections: pd.DataFrame) -> pd.DataFrame:
    """Kalman filters, then a choice among hypotheses, with the values that its authors give for
    cells. Those are in pixels, so positions are scaled to a radius of ten."""
    import btrack

    motion = {"measurements": 3, "states": 6, "accuracy": 7.5, "prob_not_assign": 1e-3}
    motion |= {"A": np.eye(6) + np.eye(6, k=3), "H": np.eye(3, 6), "R": 5 * np.eye(3)}
    motion |= {"P": np.diag(np.repeat([15, 150], 3)), "G": np.repeat([7.5, 15], 3), "max_lost": 5}
    choices = {"hypotheses": ["P_FP", "P_init", "P_term", "P_link", "P_branch", "P_dead"]}
    choices |= {"lambda_time": 5, "lambda_dist": 3, "lambda_link": 10, "lambda_branch": 50}
    choices |= {"theta_dist": 20, "theta_time": 5, "dist_thresh": 40, "time_thresh": 2}
    choices |= {"apop_thresh": 5, "apoptosis_rate": 1e-3, "segmentation_miss_rate": 0.1}
    choices |= {"eta": 1e-10, "relax": True}
    scaled = detections[AXES] * 10 / detections["radius"].median()
    with btrack.BayesianTracker(verbose=False) as tracker:
        tracker.configure({"motion_model": motion, "hypothesis_model": choices})
        tracker.max_search_radius = 10 * RADII
        tracker.volume = tuple((scaled[axis].min(), scaled[axis].max()) for axis in "xyz")
        tracker.append(scaled.assign(t=detections["t"]))
        tracker.track()
        tracker.optimize(tm_lim=60_000, msg_lev="GLP_MSG_OFF")  # its usual limit of a minute
        rows = {
            row: (track.ID, track.parent if track.parent != track.ID else 0)
            for track in tracker.tracks
            for row in track.refs
            if row >= 0  # the others stand in for detections that it missed
        }
    names = ["track_id", "parent_track_id"]
    return detections.join(pd.DataFrame.from_dict(rows, "index", columns=names), how="inner")


def with_motile(detections: pd.DataFrame) -> pd.DataFrame:
    """An integer program, in which each detection may come from one of its three nearest. These
    costs tie no step to the next, so each is solved alone, which is far quicker."""
    reach, parents = RADII * detections["radius"].median(), {}
    for before, after in pairwise(frame for _, frame in detections.groupby("t")):
        graph, tree = TrackGraph(), KDTree(before[AXES])
        for row, t in pd.concat([before, after])["t"].items():
            graph.add_node(row, {"t": t})
        distances, nearest = tree.query(after[AXES], 3, distance_upper_bound=reach)
        for i, k in np.argwhere(np.isfinite(distances)):
            edge = before.index[nearest[i, k]], after.index[i]
            graph.add_edge(edge, {"cost": (distances[i, k] / reach) ** 2})
        solver = Solver(graph)
        solver.add_cost(costs.EdgeSelectedCost(weight=1, attribute="cost", constant=-1))
        solver.add_cost(costs.NodeSplitCost(constant=0.5))
        solver.add_constraint(constraints.MaxParents(1))
        solver.add_constraint(constraints.MaxChildren(2))
        links = solver.get_selected_subgraph(solver.solve()).edges
        parents |= {child: parent for parent, child in links}
    return detections.assign(id=detections.index, parent_id=detections.index.map(parents))


TRACKERS = {"LapTrack": with_laptrack, "trackpy": with_trackpy, "motile": with_motile}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", required=True, type=Path, help="a new folder")
    parser.add_argument("--presets", nargs="+", default=["dense", "fast"])
    parser.add_argument("--frames", default="0:16", help="A:B keeps frames A up to but without B")
    parser.add_argument("--btrack", action="store_true", help="its wheel needs GCC 13's libstdc++")
    arguments = parser.parse_args()
    trackers = TRACKERS | ({"btrack": with_btrack} if arguments.btrack else {})
    arguments.output.mkdir(parents=True)
    logging.disable(logging.INFO)

    page = []
    for preset in arguments.presets:
        benchmark = Benchmark(Config(preset=preset, frames=arguments.frames))
        # The true centres, in an order that tells nothing of their identity.
        detections = benchmark.tracks()[["t", *AXES, "radius"]]
        detections = detections.sort_values(["t", *AXES], ignore_index=True)
        results = {name: tracker(detections) for name, tracker in trackers.items()}
        comparison = compare(benchmark, results, coordinates="image")
        comparison.scores.to_csv(arguments.output / f"{preset}.csv", index=False)
        print(f"\n{preset}: {len(detections):,} nuclei\n{comparison}")
        page += [
            Section(f"The preset {preset}", f"{len(detections):,} nuclei."),
            *sections(comparison),
        ]
    write_page(arguments.output / "trackers.html", "Outside trackers on true detections", page)
    print(f"See {arguments.output / 'trackers.html'}")

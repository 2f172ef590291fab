"""The embryo model: fidelity by the referee, speed against plain Mesa, scaling and memory."""

import gc
import importlib
import sys
import time
import tracemalloc
from pathlib import Path

import mesa
import numpy as np
import pandas as pd
from harness import SHARED, print_table
from scipy.spatial.transform import Rotation
from sklearn.neighbors import KDTree

from embryosim.models import EmbryoModel, fidelity, learned_values, read_tracks, zebrafish
from embryosim.models.rules.neighbours import close_pairs, nearest, neighbour_counts, quick_tree
from embryosim.models.rules.orientation import turned

EMBRYOS = ["ascidian-pm02", "ascidian-pm03", "ascidian-pm04", "worm", "pescoid", "zebrafish-sparse"]


def cpu_time(job):
    """Return the job's result and CPU seconds; the model runs on one core."""
    start = time.process_time()
    return job(), time.process_time() - start


def finished(tracks, **options):
    model = EmbryoModel(tracks, **options)
    model.run_model()
    return model.nuclei


def embryos():
    """Yield the name and the points of each real embryo."""
    for name in EMBRYOS:
        yield name, pd.read_csv(SHARED / f"data/tracks/{name}.csv.gz")
    yield "worm of the video", pd.read_csv(SHARED / "data/videos/worm/01_tracks.csv").iloc[:, :6]


def referee(name):
    sys.path.append(str(SHARED / "tools"))
    return importlib.import_module(name)


def every_third(points):
    """Return the tracks as they would be with a third of the frames."""
    parents, kept = points.set_index("id").parent_id, points[points.t % 3 == 0]
    earlier = kept.parent_id.map(parents).map(parents).fillna(-1).astype(int)
    return kept.assign(t=kept.t // 3, parent_id=earlier)


def linking_tables():
    score = referee("score_linking").score
    for title, thinned in (("Linking", None), ("Linking, of every third frame", every_third)):
        rows = []
        for name, points in embryos():
            points = thinned(points) if thinned else points
            scores = [score(points, finished(points, random_seed=seed)) for seed in range(3)]
            means = {key: np.mean([each[key] for each in scores], axis=0) for key in scores[0]}
            rows.append(
                {"embryo": name} | {k: "{:.2f} / {:.2f}".format(*v) for k, v in means.items()}
            )
        print_table(f"{title}: real / simulated, the mean of three seeds", rows)


def library_table():
    """The hand-written kernels against SciPy, on one frame of 15,000 nuclei."""
    model = EmbryoModel(crowd(20_000), fraction=0.75, random_seed=0)
    points, turns, spins = (model.columns[name] for name in ("position", "rotation", "spin"))
    reach, close = model.learned.density_radius, 1.2 * model.learned.spacing[0]
    tree = quick_tree(model.real_positions())
    jobs = {
        "find the 10 nearest": (lambda: nearest(tree, points, 10), lambda: tree.query(points, 10)),
        "count neighbours": (
            lambda: neighbour_counts(points, reach),
            lambda: quick_tree(points).query_ball_point(points, reach, return_length=True),
        ),
        "list close pairs": (
            lambda: close_pairs(points, close),
            lambda: quick_tree(points).query_pairs(close, output_type="ndarray"),
        ),
        "compose rotations": (
            lambda: turned(turns, spins),
            lambda: (Rotation.from_rotvec(spins) * Rotation.from_rotvec(turns)).as_rotvec(),
        ),
    }
    rows = []
    for name, both in jobs.items():
        ours, scipy = (1e3 * min(cpu_time(job)[1] for _ in range(5)) for job in both)
        rows.append({"job": name, "ours (ms)": ours, "SciPy (ms)": scipy})
    print_table("Kernels against SciPy", rows)


def fidelity_table():
    score, rows = referee("score_dynamics").score, []
    for name, points in embryos():
        scores = pd.DataFrame(
            score(points, finished(points, fraction=fraction, random_seed=seed), fraction)
            for seed, fraction in enumerate((0.25, 0.75))
        ).drop(columns="frames")
        rows.append({"embryo": name, **scores.apply(span)})
    print_table("Fidelity: the range over fractions 0.25 and 0.75, with one seed each", rows)


def span(values):
    digits = 3 if values.name in ("count_error", "overlap", "exits") else 2
    ends = dict.fromkeys(f"{x:.{digits}f}" for x in (values.min(), values.max()))
    return "–".join(ends).replace("nan", "–")


class PlainNucleus(mesa.Agent):
    """The paper's Eq. 2 to 7, as a Mesa user would first write them."""

    def __init__(self, model, position, radius):
        super().__init__(model)
        self.position, self.radius = position, radius

    def step(self):
        model, here = self.model, self.position[None]
        near = model.real_tree.query(here, 10, return_distance=False)[0]
        directed = model.real.velocities[near].mean(axis=0)
        towards = model.real.positions[near[0]] - self.position
        others = model.tree.query_radius(here, 4 * model.largest)[0]
        offsets = model.positions[others] - self.position
        distance = np.maximum(np.linalg.norm(offsets, axis=1), 1e-9)
        ratio = distance / (self.radius + model.radii[others])
        push = np.where(ratio <= 1, 1 - 0.75 * ratio, np.maximum(1 - ratio / 2, 0) ** 2)
        weight = min(0.1, np.linalg.norm(directed) / max(np.linalg.norm(towards), 1e-9))
        self.position = self.position + directed - push / distance @ offsets + weight * towards
        self.real_density = model.real_tree.query_radius(here, model.reach, count_only=True)[0]
        self.density = model.tree.query_radius(here, model.reach, count_only=True)[0] - 1


class PlainModel(mesa.Model):
    def __init__(self, ours):
        super().__init__(rng=0)
        self.real = ours.learned.reference.at(ours.source_time)
        self.reach = ours.learned.density_radius
        self.radii = ours.columns["radius"].copy()
        self.largest = self.radii.max()
        for position, radius in zip(ours.columns["position"].copy(), self.radii, strict=True):
            PlainNucleus(self, position, radius)
        self.datacollector = mesa.DataCollector(
            agent_reporters={name: name for name in ("position", "radius", "density")}
        )

    def step(self):
        self.positions = np.array(self.agents.get("position"))
        self.tree, self.real_tree = KDTree(self.positions), KDTree(self.real.positions)
        self.agents.do("step")
        self.datacollector.collect(self)


def crowd(real_count):
    """Ten frames that move and divide about as fast as the full zebrafish does at its end."""
    return zebrafish(
        frames=10,
        first_count=round(0.98 * real_count),
        last_count=real_count,
        epiboly=0.01,
        convergence=0.01,
    )


def speed_tables():
    rows = []
    for real_count in (2_000, 20_000, 200_000):
        tracks = crowd(real_count)
        model = EmbryoModel(tracks, fraction=0.75, random_seed=0)
        step = np.median([cpu_time(model.step)[1] for _ in range(9)])
        if real_count == 20_000:
            ours, plain = step, min(cpu_time(PlainModel(model).step)[1] for _ in range(2))
        tracemalloc.start()
        finished(tracks, fraction=0.75, random_seed=0)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows.append(
            {
                "agents": model.nucleus_count,
                "step (ms)": 1e3 * step,
                "times the last": 1e3 * step / rows[-1]["step (ms)"] if rows else "",
                "peak of 10 frames (MB)": peak,
                "times the last peak": peak / rows[-1]["peak of 10 frames (MB)"] if rows else "",
            }
        )
    print_table(
        "One step of 15,000 agents among 20,000 real nuclei",
        [
            {"model": name, "s": step, "µs a nucleus": step / 0.015, "times slower": step / ours}
            for name, step in (("EmbryoModel", ours), ("plain Mesa agents", plain))
        ],
    )
    print_table("Scaling", rows)


def full_scale_table():
    tracks, making = cpu_time(lambda: read_tracks("zebrafish-full"))
    nuclei, simulating = cpu_time(lambda: finished(tracks, fraction=0.75, random_seed=0))
    figures, scoring = cpu_time(lambda: fidelity(tracks, nuclei, fraction=0.75))
    seconds = {
        "make the tracks": making,
        "learned_values": cpu_time(lambda: learned_values(tracks))[1],
        "simulate at 0.75": simulating,
        "fidelity": scoring,
        "replay": cpu_time(lambda: finished(tracks, mode="replay", random_seed=0))[1],
    }
    print_table(f"zebrafish-full, {len(tracks):,} points, in seconds", [seconds])
    print_table("Its fidelity", [figures])


def memory_table():
    """Resident memory, on Linux, as models come and go without a forced collection."""
    tracks, sizes = zebrafish(frames=10), {}
    gc.collect()
    for number in range(1, 201):
        finished(tracks, random_seed=number)
        if number in (10, 50, 100, 150, 200):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            sizes[f"after {number}"] = round(pages * 4096 / 1e6)
    print_table("Memory over 200 models, in MB", [sizes])


def main():
    """Run the parts that are named on the command line, or all."""
    parts = {
        "memory": memory_table,
        "fidelity": fidelity_table,
        "linking": linking_tables,
        "libraries": library_table,
        "speed": speed_tables,
        "full": full_scale_table,
    }
    finished(zebrafish(frames=3), mode="replay")  # compiles
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()

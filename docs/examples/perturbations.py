"""An ablation and a slow mutant against a control: run with Mesa, plotted with pandas, rendered.

python docs/examples/perturbations.py -o experiment
"""

import argparse
from pathlib import Path

import mesa
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from embryosim.agents import Column, Nucleus
from embryosim.experiments import Benchmark, Config
from embryosim.models import EmbryoModel

TREATMENTS = ["control", "ablation", "slow mutant"]
TREATED_AT = 5  # the frame


class Cell(Nucleus):
    side = Column("untreated")  # daughters inherit it


class Experiment(EmbryoModel):
    """The built-in zebrafish, whose right half is treated early on."""

    def __init__(self, treatment="control", random_seed=None, rng=None):
        super().__init__(random_seed=random_seed, rng=rng, agent_class=Cell)
        self.treatment = treatment

    def step(self):
        if self.t == TREATED_AT:
            middle = np.median(self.columns["position"][:, 2])
            right = self.agents.select(lambda cell: cell.position[2] > middle)
            right.set("side", "treated")
            if self.treatment == "ablation":
                right.do("remove")
            elif self.treatment == "slow mutant":
                right.set("cycle_length", 60)
        super().step()


def main(folder, seeds=(1, 2, 3)):
    parameters = {"treatment": TREATMENTS, "random_seed": seeds}
    rows = pd.DataFrame(
        mesa.batch_run(Experiment, parameters, data_collection_period=1, display_progress=False)
    )
    counts = rows.groupby(["t", "treatment"]).size().unstack()[TREATMENTS] / len(seeds)
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    chart, *panels = figure.subplots(1, 4)
    counts.plot(ax=chart, xlabel="Frame", ylabel="Nuclei", ylim=(0, None))

    # The rows of one run are a nuclei table, which is rendered as it is.
    config = Config(voxel_size=(4, 1.5, 1.5))
    for panel, treatment in zip(panels, TREATMENTS, strict=True):
        nuclei = rows[(rows.treatment == treatment) & (rows.random_seed == seeds[0])]
        benchmark = Benchmark(config, nuclei=nuclei)
        panel.imshow(benchmark.images[-1, 0].max(axis=0), cmap="gray")
        panel.set(title=treatment, xticks=[], yticks=[])

    folder.mkdir(parents=True)
    figure.savefig(folder / "experiment.png")
    last = rows[rows.t == rows.t.max()]
    print(pd.crosstab(last.treatment, last.side) / len(seeds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    output = parser.parse_args().output
    if output.exists():
        parser.error(f"{output} exists")
    main(output)

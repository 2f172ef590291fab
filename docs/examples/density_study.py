"""The study of Stegmaier et al. (2016): an embryo simulated with 25, 50 and 75% of its nuclei.

python docs/examples/density_study.py -o study [TRACKS]
"""

import argparse
from pathlib import Path

from embryosim.experiments import study_density

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("tracks", nargs="?", default="zebrafish", help="real tracks, in any format")
parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
parser.add_argument("--preset", choices=["paper"], help="follow the paper's rules to the letter")
arguments = parser.parse_args()
if arguments.output.exists():
    parser.error(f"{arguments.output} exists")

study = study_density(arguments.tracks, fractions=(0.25, 0.5, 0.75), preset=arguments.preset)

arguments.output.mkdir(parents=True)
study.figure.savefig(arguments.output / "nuclei.png")
study.maps.savefig(arguments.output / "maps.png")
study.fidelity.to_csv(arguments.output / "fidelity.csv", index=False)
print(study.fidelity.to_string(index=False))

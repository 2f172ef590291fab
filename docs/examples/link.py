"""Link the nuclei that `embryosim segment` found in a time lapse, with LapTrack.

python docs/examples/link.py SEGMENTED_DIR tracks.csv
"""

import sys
from pathlib import Path

import pandas as pd
from tracker_frame_rate import link

folder, output = map(Path, sys.argv[1:])
files = sorted(folder.glob("*.csv"))
nuclei = pd.concat([pd.read_csv(file).assign(t=t) for t, file in enumerate(files)])
link(nuclei.reindex(columns=["t", "z", "y", "x", "radius"], fill_value=0)).to_csv(
    output, index=False
)

"""Do the scores rank fusions as they should, and how much memory does a huge one take?

python tests/benchmarks/fusion.py [ranking] [memory]
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from evaluation import measure
from harness import print_table

from embryosim.experiments import Config, evaluate_fusion, generate

SHOWN = ["psnr", "ssim", "ssim_at_nuclei", "resolution_z", "resolution_y", "resolution_x"]


def ranking(scratch):
    """Fuse one frame of four `hard` views with the true transforms, as the example does."""
    sys.path.append(str(Path(__file__).parents[2] / "docs/examples"))
    from multiview import fuse

    config = Config(preset="hard", views=(0, 90, 180, 270), frames="20:21", fused_truth=True)
    data = generate(config.updated(seed=7), scratch / "hard")
    comparison = evaluate_fusion(data, fuse(data, data.fused_affine @ np.linalg.inv(data.affines)))
    table = comparison.table.loc[SHOWN].T.reset_index(names="Result")
    print_table("Four views of `hard`", table.to_dict("records"))
    differences = comparison.differences.query("score in ('psnr', 'ssim')")
    print_table("Differences", differences.to_dict("records"))


def memory(scratch, side=1000, noise=10):
    """Score a noisy float32 TIFF of a billion voxels, as a command."""
    config = Config(frames="29:30", fused_truth=True, track_formats=())
    field = {"voxel_size": (0.28 * 9, 0.28, 0.28), "shape": (side // 9 + 1, side, side)}
    data, path = generate(config.updated(field), scratch / "huge"), scratch / "fused.tif"
    truth, rng = data.fused_raw[0], np.random.default_rng(0)
    planes = (
        2 * plane + rng.standard_normal(plane.shape, np.float32) * noise + 100
        for z in range(0, len(truth), 50)
        for plane in truth[z : z + 50]
    )
    tifffile.imwrite(path, planes, shape=truth.shape, dtype=np.float32, bigtiff=True)
    command = shutil.which("embryosim"), "evaluate", data.folder, path, "--task=fusion", "--json"
    output, _, cpu, peak = measure(*command)
    scores = {name: json.loads(output)[name] for name in ("gain", "offset", "noise")}
    row = {"Voxels": f"{truth.size:,}", "CPU s": cpu, "Peak MB": peak} | scores
    print_table(f"A fusion with gain 2, offset 100 and noise {noise}", [row])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("ranking", "memory"):
        with tempfile.TemporaryDirectory() as folder:
            {"ranking": ranking, "memory": memory}[part](Path(folder))

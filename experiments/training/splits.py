"""Write a training and a test split, in the folders that Cellpose or StarDist reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from embryosim.agents.support.output.fingerprints import fingerprint
from embryosim.agents.support.output.folder import OutputFolder
from embryosim.agents.support.progress import Progress
from embryosim.experiments.config.settings import Config
from embryosim.experiments.training.dataset import Ranges, TrainingSet
from embryosim.renderers.formats.imagej import imagej_options

LAYOUTS = {
    "cellpose": ("{split}/{name}.tif", "{split}/{name}_masks.tif"),
    "stardist": ("{split}/images/{name}.tif", "{split}/masks/{name}.tif"),
}
"""The path of an image and of its labels."""
INDEX = "patches.csv"


def write_splits(
    config: Config,
    output: Path,
    *,
    layout: str,
    shape: Sequence[int],
    train: int,
    test: int,
    ranges: Ranges,
    overwrite: bool,
    progress: Progress,
) -> None:
    """Write `train` and `test` patches. The test split has another seed, and so another embryo."""
    if layout not in LAYOUTS:
        raise ValueError(f"There is no layout {layout!r}; choose from {', '.join(LAYOUTS)}")
    folder = OutputFolder(output, "training set", overwrite=overwrite)
    # The inputs' contents are not in the mark, so a finished set is never taken for this one.
    mark, rows = fingerprint(np.random.default_rng().bytes(16)), list[dict[str, object]]()
    with folder.claimed():
        folder.check("", mark)
        with folder.staged("", mark) as place:
            for split, count, seed in (
                ("train", train, config.seed),
                ("test", test, config.seed ^ 1),
            ):
                if not count:
                    continue
                data = TrainingSet(config.updated(seed=seed), shape, length=count, ranges=ranges)
                for index in range(count):
                    name, sides = f"{index:0{len(str(count - 1))}}", data.voxel_size(index)
                    image, labels = (
                        path.format(split=split, name=name) for path in LAYOUTS[layout]
                    )
                    _write(data[index], place / image, place / labels, sides)
                    rows.append({"image": image, "labels": labels} | data.settings(index))
                    progress(len(rows), train + test)
            pd.DataFrame(rows).to_csv(place / INDEX, index=False)


def _write(item: dict[str, np.ndarray], image: Path, labels: Path, sides: Sequence[float]) -> None:
    """Both programs expect labels that are numbered from 1 in each patch."""
    numbers = np.union1d(item["labels"], 0).searchsorted(item["labels"])
    for path, values in (image, item["image"]), (labels, numbers):
        path.parent.mkdir(parents=True, exist_ok=True)
        if values.max() >= 2**16:
            raise ValueError("A patch holds more than 65,535 nuclei: choose a smaller shape")
        options = imagej_options("ZYX"[-values.ndim :], sides)
        tifffile.imwrite(path, values.astype(np.uint16), compression="zlib", **options)

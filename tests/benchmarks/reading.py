"""Load ten million points, against pandas reading the same file; and write a million."""

import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import best_time, print_table

from embryosim.models import read_tracks, write_tracks


def points(nuclei, frames):
    """Return both usual forms in one table. Every track divides or ends after 50 frames."""
    rng = np.random.default_rng(0)
    t, place = np.divmod(np.arange(nuclei * frames), nuclei)
    cycle, mother = t // 50, place // 2
    before = np.where(t % 50 == 0, mother, place)
    return pd.DataFrame(
        {
            "id": t * nuclei + place,
            "track_id": cycle * nuclei + place + 1,
            "t": t,
            **{axis: rng.uniform(0, 700, len(t)).round(3) for axis in "zyx"},
            "parent_id": np.where(t > 0, (t - 1) * nuclei + before, -1),
            "parent_track_id": np.where(cycle > 0, (cycle - 1) * nuclei + mother + 1, 0),
        }
    )


def loading(folder):
    table = points(20_000, 500)
    for form, order in (("id, parent_id", "by frame"), ("track_id, parent_track_id", "shuffled")):
        part = table[["t", "z", "y", "x", *form.split(", ")]]
        part = part if order == "by frame" else part.sample(frac=1, random_state=0)
        arrow = pa.Table.from_pandas(part, preserve_index=False)
        pyarrow.csv.write_csv(arrow, folder / "points.csv")
        part.to_parquet(folder / "points.parquet", index=False)
        for kind, read in (("csv", pd.read_csv), ("parquet", pd.read_parquet)):
            path = folder / f"points.{kind}"
            theirs, ours = (best_time(partial(job, path)) for job in (read, read_tracks))
            row = {"File": kind, "Links": form, "Rows": order}
            yield row | {"pandas (s)": theirs, "read_tracks (s)": ours, "Ratio": ours / theirs}


def writing(folder):
    table = points(10_000, 100).drop(columns=["id", "parent_id"]).assign(radius=np.float32(4))
    for suffix in (".parquet", ".csv", ".geff", ".xml"):
        paths = (folder / f"{i}{suffix}" for i in count())
        written = best_time(lambda paths=paths: write_tracks(table, next(paths)), 2)
        read = best_time(partial(read_tracks, folder / f"0{suffix}"), 1)
        yield {"Format": suffix, "write_tracks (s)": written, "read_tracks (s)": read}


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table("Loading 10 million points", list(loading(Path(folder))))
        print_table("Writing and reading 1 million nuclei", list(writing(Path(folder))))


if __name__ == "__main__":
    main()

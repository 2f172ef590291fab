import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage.measure import regionprops_table

from embryosim.experiments import Config, generate


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Sixty nuclei that drift, some out of the field, and divide, in two views."""
    rng = np.random.default_rng(1)
    rows, last = [], 60
    for track, place in enumerate(np.ndindex(3, 4, 5), 1):
        start, step = np.multiply(place, 16.0) + rng.normal(size=3), rng.normal(size=3) * 0.4
        split = 12 + track % 4 if track % 3 == 0 else 99
        rows += [(track, t, *(start + step * (t - 10)), 0) for t in range(10, min(split, 17))]
        for side in (-4, 4) if split < 17 else ():
            last += 1
            way = [(t, start + step * (t - 10) + [0, side, 0]) for t in range(split, 17)]
            rows += [(last, t, *position, track) for t, position in way]
    folder = tmp_path_factory.mktemp("truth")
    columns = ["track_id", "t", "z", "y", "x", "parent_track_id"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "input.csv", index=False)
    config = Config(
        tracks=folder / "input.csv",
        mode="replay",
        radius=3.5,
        voxel_size=(2, 1, 1),
        shape=(24, 64, 60),
        views=(0, 180),
        frames="11:17",
        formats=("ctc", "ome-zarr"),
    )
    return generate(config, folder / "data")


@pytest.fixture
def labels(dataset):
    return np.stack(list(dataset.labels()))


@pytest.fixture
def parents(dataset):
    rows = np.loadtxt(dataset.folder / "01_GT/TRA/man_track.txt", int)
    return dict(zip(rows[:, 0].tolist(), rows[:, 3].tolist(), strict=True))


@pytest.fixture
def centroids(labels, parents):
    """The truth as a tracker would write it, in voxels."""
    frames = [pd.DataFrame(regionprops_table(f, properties=["label", "centroid"])) for f in labels]
    table = pd.concat(frames, keys=range(len(frames)), names=["t"]).reset_index("t")
    table.columns = ["t", "track_id", "z", "y", "x"]
    return table.assign(parent_track_id=table["track_id"].map(parents)).reset_index(drop=True)


@pytest.fixture
def write_masks(tmp_path):
    """Write frames as TIFFs and, with `parents`, a list of tracks that agrees with them."""

    def write(name, frames, parents=None, *, prefix="mask", list_name="res_track.txt"):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        for t, frame in enumerate(frames):
            tifffile.imwrite(folder / f"{prefix}{t:03d}.tif", frame, photometric="minisblack")
        if parents is not None:
            seen = {}
            for t, frame in enumerate(frames):
                for label in np.unique(frame[frame > 0]).tolist():
                    seen.setdefault(label, []).append(t)
            known = {label: parent for label, parent in parents.items() if parent in seen}
            lines = [f"{i} {ts[0]} {ts[-1]} {known.get(i, 0)}\n" for i, ts in sorted(seen.items())]
            (folder / list_name).write_text("".join(lines))
        return folder

    return write


@pytest.fixture
def damage():
    """Make every kind of error that the Challenge counts, in a result that is still valid."""

    def damaged(labels, parents, seed):
        rng, frames, parents = np.random.default_rng(seed), labels.copy(), dict(parents)
        for t, frame in enumerate(frames):
            a, b, c, d, e, f, g = rng.choice(np.unique(frame[frame > 0]), 7, replace=False)
            frame[frame == a] = 0
            frame[frame == b] = c
            frame[(frame == d) & (np.arange(frame.shape[-1]) % 2 == 0)] = 1000 + t
            frame[0, :2, :2] = 2000
            later = frames[t:]
            first, second = later == e, later == f
            later[first], later[second] = f, e
            later[later == g] = 3000 + t
            parents[3000 + t] = g
            frames[t] = np.roll(frame, t % 2, axis=-1)
        for child in rng.choice([i for i, parent in parents.items() if parent], 4):
            parents[child] = 0
        # Renumber, so that each label is an unbroken track that starts after its parent's end.
        result, newest, valid = np.zeros_like(frames), {}, {}
        for t, frame in enumerate(frames):
            for label in np.unique(frame[frame > 0]).tolist():
                number, end = newest.get(label, (0, -9))
                if end != t - 1:
                    mother = parents.get(label, 0)
                    if not number and mother in newest and not (frames[t:] == mother).any():
                        number = newest[mother][0]
                    valid[len(valid) + 1] = number
                    number = len(valid)
                newest[label] = number, t
                result[t][frame == label] = number
        return result, valid

    return damaged

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from embryosim.experiments.commands import cli

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The real data and the referees, which a plain clone does not have."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture(scope="session")
def mutate():
    """Damage a file's bytes in one random way."""

    def damage(data, rng):
        start = int(rng.integers(len(data) + 1))
        stop = start + int(rng.integers(1, 30))
        word = rng.choice(["-", "9999999", "e300", "nan", '"', "\n", ",", ";", "<", "0", "."])
        return [
            data[:start],
            data[:start] + data[stop:],
            data[:stop] + data[start:],
            data[:start] + rng.bytes(1) + data[start + 1 :],
            data[:start] + word.encode() + data[start:],
        ][rng.integers(5)]

    return damage


@pytest.fixture(scope="session")
def nuclei_at():
    """Make a nuclei table of interphase nuclei at (n, 3) positions; keywords set other columns."""

    def make(positions, **columns):
        table = pd.DataFrame(np.asarray(positions, float), columns=["z", "y", "x"])
        numbers = np.arange(len(table))
        defaults = {"track_id": numbers + 1, "t": 0, "parent_track_id": 0, "radius": 4.0}
        defaults |= {"cycle_length": 41, "cycle_state": 21, "video_id": numbers % 56 + 1}
        defaults |= {"rotation_z": 0.3, "rotation_y": 0.7 * numbers, "rotation_x": 1.0}
        return table.assign(**defaults | columns)

    return make


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command in this process; return its exit status or message, and what it printed."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["embryosim", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    return command


@pytest.fixture(scope="session")
def small_tracks(tmp_path_factory):
    """A CSV of 30 wandering nuclei in frames 2 to 9, a third of which divide."""
    rng, rows = np.random.default_rng(0), []
    grid = np.indices((2, 3, 5)).reshape(3, -1).T * 12.0
    alive = [(position, -1) for position in grid + rng.normal(size=grid.shape)]
    for t in range(2, 10):
        following = []
        for n, (position, parent) in enumerate(alive):
            rows.append((len(rows), t, *position, parent))
            offsets = [(-4, 0, 0), (4, 0, 0)] if n < 2 * (2 < t < 8) else [(0, 0, 0)]
            following += [(position + o + rng.normal(size=3) * 0.5, len(rows) - 1) for o in offsets]
        alive = following[4:] + following[:4]
    path = tmp_path_factory.mktemp("tracks") / "small.csv"
    pd.DataFrame(rows, columns=["id", "t", "z", "y", "x", "parent_id"]).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def contents():
    """Return every file below a folder, as bytes by relative path."""

    def read(folder):
        files = (path for path in sorted(folder.rglob("*")) if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}

    return read

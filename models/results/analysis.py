"""Small pandas functions on any table with `track_id, t, z, y, x, parent_track_id`."""

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION, check_columns
from embryosim.models.guidance.resampling import resample
from embryosim.models.rules.neighbours import lengths, neighbour_counts
from embryosim.models.tracks.tracks import Tracks


def track_table(tracks: Tracks, *, frame_rate: float = 1.0) -> pd.DataFrame:
    """Return real tracks as a table that the other functions of analysis take.

    Parameters
    ----------
    tracks : Tracks
        The real tracks.
    frame_rate : float
        Output frames for each frame of the source; in between, nuclei move straight.

    Returns
    -------
    DataFrame
        `track_id, t, z, y, x, parent_track_id` in µm, sorted by `t`.

    Examples
    --------
    >>> from embryosim.models import read_tracks, track_table
    >>> table = track_table(read_tracks("zebrafish"))
    >>> list(table)
    ['track_id', 't', 'z', 'y', 'x', 'parent_track_id']
    """
    return resample(tracks, frame_rate).table().sort_values("t", kind="stable", ignore_index=True)


def track_summary(nuclei: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each track.

    Parameters
    ----------
    nuclei : DataFrame
        A table with `track_id, t, z, y, x, parent_track_id`, in µm.

    Returns
    -------
    DataFrame
        `track_id`, `parent_track_id`, the `first` and `last` frame, the number of `children`, and
        the `fate` if the table has one.

    Examples
    --------
    >>> from embryosim.models import read_tracks, track_summary, track_table
    >>> table = track_table(read_tracks("zebrafish"))
    >>> int((track_summary(table).children == 2).sum())
    400
    """
    check_columns(nuclei, "track_id", "t", "parent_track_id")
    fate = {"fate": ("fate", "last")} if "fate" in nuclei else {}
    tracks = nuclei.groupby("track_id").agg(
        parent_track_id=("parent_track_id", "max"), first=("t", "min"), last=("t", "max"), **fate
    )
    children = tracks["parent_track_id"].value_counts().reindex(tracks.index, fill_value=0)
    return tracks.assign(children=children).reset_index()


def lineage_tree(nuclei: pd.DataFrame) -> pd.DataFrame:
    """Return each track's place in the lineage tree.

    Parameters
    ----------
    nuclei : DataFrame
        A table with `track_id, t, z, y, x, parent_track_id`, in µm.

    Returns
    -------
    DataFrame
        `track_summary` with each track's `root`, `generation` and `place` in a drawing. Leaves have
        the places 0, 1, 2 and so on, and a mother stands between her daughters.

    Examples
    --------
    >>> from embryosim.models import lineage_tree, read_tracks, track_table
    >>> table = track_table(read_tracks("zebrafish"))
    >>> lineage_tree(table).root.nunique()
    250
    """
    tracks = track_summary(nuclei)
    ids, count = tracks["track_id"].to_numpy(), len(tracks)
    parents = pd.Index(ids).get_indexer(tracks["parent_track_id"])
    order = np.argsort(tracks["first"].to_numpy(), kind="stable").tolist()
    leaves = (tracks["children"] == 0).astype(int).tolist()
    for row in reversed(order):
        if parents[row] >= 0:
            leaves[parents[row]] += leaves[row]
    roots, generations = ids.copy(), np.zeros(count, np.int32)
    places, free = np.zeros(count), np.zeros(count + 1)
    for row in order:
        parent = parents[row]
        if parent >= 0:
            roots[row], generations[row] = roots[parent], generations[parent] + 1
        free[row] = free[parent]
        places[row] = free[row] + (leaves[row] - 1) / 2
        free[parent] += leaves[row]
    return tracks.assign(root=roots, generation=generations, place=places)


def cycle_lengths(nuclei: pd.DataFrame) -> pd.DataFrame:
    """Return the cycles that were seen from birth to division.

    Parameters
    ----------
    nuclei : DataFrame
        A table with `track_id, t, z, y, x, parent_track_id`, in µm.

    Returns
    -------
    DataFrame
        `track_id`, the frame of `birth`, and `cycle_length` in frames.

    Examples
    --------
    >>> from embryosim.models import cycle_lengths, read_tracks, track_table
    >>> table = track_table(read_tracks("zebrafish"))
    >>> bool(cycle_lengths(table).cycle_length.between(10, 30).all())
    True
    """
    tracks = track_summary(nuclei)
    mothers = tracks.loc[tracks["children"] > 1, "track_id"]
    whole = tracks[(tracks["children"] > 1) & tracks["parent_track_id"].isin(mothers)]
    cycles = whole.assign(birth=whole["first"], cycle_length=whole["last"] - whole["first"] + 1)
    return cycles[["track_id", "birth", "cycle_length"]].reset_index(drop=True)


def speeds(nuclei: pd.DataFrame) -> pd.DataFrame:
    """Return the speed of each step of each track.

    Parameters
    ----------
    nuclei : DataFrame
        A table with `track_id, t, z, y, x, parent_track_id`, in µm.

    Returns
    -------
    DataFrame
        `track_id`, the frame `t` at which the step begins, and `speed` in µm per frame.

    Examples
    --------
    >>> from embryosim.models import read_tracks, speeds, track_table
    >>> table = track_table(read_tracks("zebrafish"))
    >>> round(speeds(table).speed.median())
    4
    """
    ids, t, positions = _by_track(nuclei)
    rows = np.flatnonzero(ids[1:] == ids[:-1])
    speed = lengths(positions[rows + 1] - positions[rows]) / (t[rows + 1] - t[rows])
    return pd.DataFrame({"track_id": ids[rows], "t": t[rows], "speed": speed})


def mean_squared_displacement(nuclei: pd.DataFrame, *, max_lag: int = 30) -> pd.DataFrame:
    """Return how far nuclei get in a given number of frames.

    Parameters
    ----------
    nuclei : DataFrame
        A table with `track_id, t, z, y, x, parent_track_id`, in µm.
    max_lag : int
        The longest lag, in frames.

    Returns
    -------
    DataFrame
        `lag` in frames, `msd` in µm², and the number of `pairs` of points behind it.

    Examples
    --------
    >>> from embryosim.models import mean_squared_displacement, read_tracks, track_table
    >>> table = track_table(read_tracks("zebrafish"))
    >>> mean_squared_displacement(table, max_lag=3).lag.tolist()
    [1, 2, 3]
    """
    ids, t, positions = _by_track(nuclei)
    sums, pairs = np.zeros(max_lag + 1), np.zeros(max_lag + 1, np.int64)
    for shift in range(1, min(max_lag + 1, len(t))):
        lags = t[shift:] - t[:-shift]
        kept = (ids[shift:] == ids[:-shift]) & (lags <= max_lag)
        squares = lengths(positions[shift:] - positions[:-shift])[kept] ** 2
        sums += np.bincount(lags[kept], squares, max_lag + 1)
        pairs += np.bincount(lags[kept], minlength=max_lag + 1)
    lag = np.flatnonzero(pairs)
    return pd.DataFrame({"lag": lag, "msd": sums[lag] / pairs[lag], "pairs": pairs[lag]})


def density(nuclei: pd.DataFrame, *, radius: float) -> pd.Series:
    """Count the neighbours of each nucleus in each frame.

    Parameters
    ----------
    nuclei : DataFrame
        A table with `track_id, t, z, y, x, parent_track_id`, in µm.
    radius : float
        The reach within which nuclei are neighbours, in µm.

    Returns
    -------
    Series
        The number of other nuclei within `radius`, under the table's index.

    Examples
    --------
    >>> from embryosim.models import density, read_tracks, track_table
    >>> table = track_table(read_tracks("zebrafish"))
    >>> int(density(table, radius=1000).iloc[0])
    249
    """
    check_columns(nuclei, "t", *POSITION)
    if not radius > 0:
        raise ValueError(f"`radius` must be positive, got {radius} µm")
    positions, counts = nuclei[POSITION].to_numpy(float), np.zeros(len(nuclei), np.int32)
    for rows in nuclei.groupby("t").indices.values():
        counts[rows] = neighbour_counts(positions[rows], radius)
    return pd.Series(counts, nuclei.index, name="density")


def _by_track(nuclei: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    check_columns(nuclei, "track_id", "t", *POSITION)
    ids, t = nuclei["track_id"].to_numpy(), nuclei["t"].to_numpy(np.int64)
    order = np.lexsort((t, ids))
    return ids[order], t[order], nuclei[POSITION].to_numpy(float)[order]

"""The given tracks as a nuclei table: what they say is kept, and the rest filled in."""

from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.table import (
    COLUMNS,
    FATES,
    FORMAT_VERSION,
    POSITION,
    ROTATION,
    VERSION_COLUMN,
    VIDEO_COUNT,
)
from embryosim.models.guidance.learning import Learned
from embryosim.models.guidance.resampling import Resampled, resample
from embryosim.models.results.hindsight import (
    division_axes,
    finished_cycles,
    in_parts,
    turn_to_divisions,
)
from embryosim.models.rules.neighbours import close_pairs, distances, lengths, neighbour_counts
from embryosim.models.rules.orientation import directions, oriented, spins, turned
from embryosim.models.tracks.tracks import roots

SMALLEST = 0.1  # of its radius, that a nucleus keeps, even if another has the same centre
SHRINKING = 0.06  # the most by which a squeezed radius changes in a source frame


def replay_table(learned: Learned, rng: np.random.Generator) -> pd.DataFrame:
    """Return the finished nuclei table of the tracks as they are, sorted by `t`."""
    settings, attributes = learned.settings, learned.tracks.attributes
    _check(attributes)
    rows = resample(learned.tracks, settings.frame_rate)
    data: dict[str, Any] = {name: attributes[name].array.take(rows.points) for name in attributes}
    if settings.frame_rate != 1 or len(rows.t) != len(learned.tracks):
        for name in ("cycle_length", "cycle_state", "fate", "density", *ROTATION):
            data.pop(name, None)
    ids, parent_ids = _ids(rows, data)
    data |= {"track_id": ids[rows.track], "parent_track_id": parent_ids[rows.track], "t": rows.t}
    data |= dict(zip(POSITION, rows.positions.T, strict=True))
    order = np.lexsort((data["track_id"], rows.t))
    frames = np.split(order, np.flatnonzero(np.diff(rows.t[order])) + 1)
    times = learned.reference.times[0] + (rows.t - rows.t.min()) / settings.frame_rate
    litters = np.bincount(rows.parents[rows.parents >= 0], minlength=len(ids))
    streams = rng.spawn(4)

    data["radius"] = _radii(rows, data, frames, times, learned, streams[0])
    if "cycle_length" not in data or "cycle_state" not in data:
        data |= _cycles(rows, data, litters, times, learned, streams[1])
    if "video_id" not in data:
        data["video_id"] = streams[2].integers(1, VIDEO_COUNT + 1, len(ids))[rows.track]
    if not all(name in data for name in ROTATION):
        data |= _rotations(rows, litters, learned, streams[3])
    if "density" not in data or settings.density_radius:
        data["density"] = np.empty(len(order), np.int32)
        for frame in frames:
            data["density"][frame] = neighbour_counts(rows.positions[frame], learned.density_radius)
    if "fate" not in data or not pd.Series(data["fate"]).isin(FATES).all():
        last = rows.t[rows.starts] + rows.frames - 1 == rows.t.max()
        codes = [FATES.index(fate) for fate in ("divided", "continued", "survived", "lost")]
        fates = np.select([litters > 1, litters == 1, last], codes[:3], codes[3])
        data["fate"] = pd.Categorical.from_codes(fates[rows.track], FATES)
    data["fate"] = pd.Categorical(data["fate"], FATES)
    data[VERSION_COLUMN] = np.full(len(order), FORMAT_VERSION, np.int8)

    table = {name: np.asarray(data.pop(name), kind)[order] for name, kind in COLUMNS.items()}
    for name in dict.fromkeys(["density", *data]):
        table[name] = data.pop(name)[order]
    return pd.DataFrame(table, copy=False)


def _check(attributes: pd.DataFrame) -> None:
    """Refuse values in our own columns that cannot be rendered."""
    limits = {
        "video_id": (1, VIDEO_COUNT),
        "cycle_length": (1, 2**31 - 1),
        "cycle_state": (1, 2**31 - 1),
        "density": (0, 2**31 - 1),
        **dict.fromkeys(ROTATION, (-1000, 1000)),
        VERSION_COLUMN: (1, FORMAT_VERSION),
    }
    for name in attributes.columns.intersection(list(limits)):
        low, high = limits[name]
        wrong = ~pd.to_numeric(attributes[name], errors="coerce").between(low, high).fillna(False)
        if wrong.any():
            value = attributes[name][wrong].iloc[0]
            raise ValueError(f"`{name}` must be a number from {low} to {high}, got {value}")
    if {"cycle_state", "cycle_length"} <= set(attributes.columns):
        state, length = (pd.to_numeric(attributes[f"cycle_{end}"]) for end in ("state", "length"))
        if (state > length).any():
            raise ValueError("`cycle_state` must not exceed `cycle_length`")


def _ids(rows: Resampled, data: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return each track's id and its parent's: the given ones where they are valid and unique."""

    def given(name: str) -> np.ndarray:
        if name not in data:
            return np.zeros(len(rows.starts), np.int64)
        values = pd.to_numeric(pd.Series(data[name][rows.starts]), errors="coerce")
        valid = (values.between(1, 2**53) & (values % 1 == 0)).fillna(False)
        return np.array(values.where(valid, 0), np.int64)

    ids, outside = given("track_id"), given("parent_track_id")
    renamed = (ids == 0) | pd.Series(ids).duplicated().to_numpy()
    ids[renamed] = max(ids.max(), outside.max()) + 1 + np.arange(renamed.sum())
    # A table that was cut to some frames still names the mothers from before the cut.
    outside[np.isin(outside, ids)] = 0
    return ids, np.where(rows.parents >= 0, ids[rows.parents], outside)


def _radii(
    rows: Resampled,
    data: dict[str, Any],
    frames: list[np.ndarray],
    times: np.ndarray,
    learned: Learned,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the given radii, or else learned ones, shrunk gently to keep any `clearance`."""
    settings = learned.settings
    radii = np.full(len(times), np.nan)
    if "radius" in data and (settings.source_radii or VERSION_COLUMN in data):
        given = np.array(data["radius"], float)
        # Radii that the setting could have made are no reason to draw others.
        wanted, spread = settings.radius, settings.radius_spread + 1e-6
        radii = given if wanted is None or abs(given / wanted - 1).max() <= spread else radii
    missing = ~(np.isfinite(radii) & (radii > 0))
    if VERSION_COLUMN in data and not missing.any() and settings.frame_rate == 1:
        return radii
    if missing.any():
        sizes = 1 + settings.radius_spread * rng.uniform(-1, 1, len(rows.starts))
        typical = np.interp(times, learned.reference.times, learned.radius) * sizes[rows.track]
        radii[missing] = typical[missing]
    if settings.allow_overlap or not settings.clearance:
        return radii
    room = np.ones(len(radii))
    for frame in frames:
        reach = 2 * settings.clearance * radii[frame].max()
        pairs = frame[close_pairs(rows.positions[frame], reach)]
        fit = distances(rows.positions, pairs) / (settings.clearance * radii[pairs].sum(axis=1))
        np.minimum.at(room, pairs.ravel(), np.repeat(np.where(fit < 1, 0.999 * fit, 1), 2))
    # The largest curve below `room` with a bounded slope; the ramp's jumps keep tracks apart.
    logs = np.log(np.maximum(room, SMALLEST))
    ramp = np.arange(len(logs)) * SHRINKING / settings.frame_rate - rows.track * np.log(SMALLEST)
    after = np.minimum.accumulate(logs - ramp) + ramp
    before = np.minimum.accumulate((logs + ramp)[::-1])[::-1] - ramp
    shrunk = np.minimum(after, before)
    return np.where(shrunk < -1e-6, radii * np.exp(shrunk), radii)


def _cycles(
    rows: Resampled,
    data: dict[str, Any],
    litters: np.ndarray,
    times: np.ndarray,
    learned: Learned,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Return `cycle_length` and `cycle_state`. A cycle runs on through gaps in a track."""
    origin = roots(rows.parents, (rows.parents >= 0) & (litters[rows.parents] == 1))
    divides = np.bincount(origin, litters > 1, len(origin)) > 0
    known = learned.reference.times
    low, high = (np.interp(times[rows.starts], known, curve) for curve in learned.cycle_range)
    expected = rng.uniform(low, high) * learned.settings.frame_rate
    if "cycle_length" in data:
        expected = np.asarray(data["cycle_length"][rows.starts], float)
    elapsed, born = expected * rng.random(len(origin)), rows.parents >= 0
    return finished_cycles(rows.t, origin[rows.track], born, divides, expected, elapsed)


def _rotations(
    rows: Resampled, litters: np.ndarray, learned: Learned, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return rotations that turn steadily from the axis of a birth to that of the next division."""
    flat, count = learned.reference.flat_axis, len(litters)
    table = {"t": rows.t, **dict(zip(POSITION, rows.positions.T, strict=True))}
    mothers, apart = division_axes(rows.positions[rows.starts], rows.parents)
    axes, known = directions(count, flat, rng), apart.any(axis=1)
    axes[mothers[known]] = apart[known] / lengths(apart[known])[:, None]
    newborn = (rows.parents >= 0) & (litters[rows.parents] > 1)
    across = np.cross(axes, np.cross(directions(count, flat, rng), axes))
    births = np.where(newborn[:, None], axes[rows.parents], across / lengths(across)[:, None])
    first = oriented(births, axes, flat, rng)
    rates = spins(count, flat, rng) * (litters < 2)[:, None] / learned.settings.frame_rate
    ages = np.arange(len(rows.t)) - rows.starts[rows.track]
    rotations = np.empty((len(ages), 3), np.float32)
    for part in in_parts(len(ages)):
        track = rows.track[part]
        rotations[part] = turned(first[track], rates[track] * ages[part, None])
    table |= dict(zip(ROTATION, rotations.T, strict=True))
    return turn_to_divisions(table, rows.track, rows.parents, learned.settings.frame_rate)

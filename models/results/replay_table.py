"""The given tracks as a nuclei table: what they say is kept, and the rest filled in."""

from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents import table
from embryosim.agents.table import FATES, POSITION, ROTATION, VERSION_COLUMN, VIDEO_COUNT
from embryosim.models.guidance.learning import Learned
from embryosim.models.guidance.resampling import resample
from embryosim.models.results import hindsight
from embryosim.models.rules.neighbours import close_pairs, distances, lengths, neighbour_counts
from embryosim.models.rules.orientation import directions, oriented, spins, turned
from embryosim.models.tracks.tracks import roots

SMALLEST = 0.1  # of its radius, that a nucleus keeps, even if another has the same centre
SHRINKING = 0.06  # the most by which a squeezed radius changes in a source frame
_LIMITS = {
    "video_id": (1, VIDEO_COUNT),
    "cycle_length": (1, 2**31 - 1),
    "cycle_state": (1, 2**31 - 1),
    "density": (0, 2**31 - 1),
    **dict.fromkeys(ROTATION, (-1000, 1000)),
    VERSION_COLUMN: (1, table.FORMAT_VERSION),
}


def replay_table(learned: Learned, rng: np.random.Generator) -> pd.DataFrame:
    """Return the finished nuclei table of the tracks as they are, sorted by `t`."""
    _check(learned.tracks.attributes)
    draft, streams = _Draft(learned), rng.spawn(4)
    data, rows = draft.data, draft.rows
    data["radius"] = draft.radii(streams[0])
    if "cycle_length" not in data or "cycle_state" not in data:
        data |= draft.cycles(streams[1])
    if "video_id" not in data:
        data["video_id"] = streams[2].integers(1, VIDEO_COUNT + 1, len(rows.starts))[rows.track]
    if not all(name in data for name in ROTATION):
        data |= draft.rotations(streams[3])
    if "density" not in data or learned.settings.density_radius:
        data["density"] = np.empty(len(rows.t), np.int32)
        for frame in draft.frames:
            data["density"][frame] = neighbour_counts(rows.positions[frame], learned.density_radius)
    data["fate"] = draft.fates()
    data[VERSION_COLUMN] = np.full(len(rows.t), table.FORMAT_VERSION, np.int8)

    for name, kind in table.COLUMNS.items():
        data[name] = np.asarray(data[name], kind)
    order, names = np.concatenate(draft.frames), dict.fromkeys([*table.COLUMNS, "density", *data])
    return pd.DataFrame({name: data.pop(name)[order] for name in names}, copy=False)


def _check(attributes: pd.DataFrame) -> None:
    """Refuse values in our own columns that cannot be rendered."""
    ours = attributes.filter(list(_LIMITS)).apply(pd.to_numeric, errors="coerce")
    for name in ours:
        low, high = _LIMITS[name]
        if (wrong := ~ours[name].between(low, high).fillna(False)).any():
            value = attributes[name][wrong].iloc[0]
            raise ValueError(f"`{name}` must be a number from {low} to {high}, got {value}")
    if np.any(ours.get("cycle_state", 0) > ours.get("cycle_length", np.inf)):
        raise ValueError("`cycle_state` must not exceed `cycle_length`")


class _Draft:
    """The columns that the tracks give, in `data`, and ways to make up the others."""

    def __init__(self, learned: Learned) -> None:
        self.learned, self.settings, tracks = learned, learned.settings, learned.tracks
        self.rows = rows = resample(tracks, self.settings.frame_rate)
        given = tracks.attributes
        if self.settings.frame_rate != 1 or len(rows.t) != len(tracks):
            stale = ["cycle_length", "cycle_state", "fate", "density", *ROTATION]
            given = given.drop(columns=stale, errors="ignore")
        self.data: dict[str, Any] = {name: given[name].array.take(rows.points) for name in given}
        self.data |= self._ids() | dict(zip(POSITION, rows.positions.T, strict=True), t=rows.t)
        order = np.lexsort((self.data["track_id"], rows.t))
        self.frames = np.split(order, np.flatnonzero(np.diff(rows.t[order])) + 1)
        self.litters = np.bincount(rows.parents[rows.parents >= 0], minlength=len(rows.starts))

    def radii(self, rng: np.random.Generator) -> np.ndarray:
        """Return the given radii, or else learned ones, shrunk gently to keep any `clearance`."""
        settings, rows, ours = self.settings, self.rows, VERSION_COLUMN in self.data
        radii = np.full(len(rows.t), np.nan)
        if "radius" in self.data and (settings.source_radii or ours):
            given = np.array(self.data["radius"], float)
            # Radii that the setting could have made are no reason to draw others.
            wanted, spread = settings.radius, settings.radius_spread + 1e-6
            radii = given if wanted is None or abs(given / wanted - 1).max() <= spread else radii
        if (missing := ~(np.isfinite(radii) & (radii > 0))).any():
            sizes = 1 + settings.radius_spread * rng.uniform(-1, 1, len(rows.starts))
            radii[missing] = (self._at(self.learned.radius, rows.t) * sizes[rows.track])[missing]
        elif ours and settings.frame_rate == 1:
            return radii
        if settings.allow_overlap or not settings.clearance:
            return radii
        return radii * self._shrinkage(settings.clearance * radii)

    def cycles(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Return `cycle_length` and `cycle_state`. A cycle runs on through gaps in a track."""
        rows, born = self.rows, self.rows.parents >= 0
        cycle = roots(rows.parents, born & (self.litters[rows.parents] == 1))
        divides = np.bincount(cycle, self.litters > 1, len(cycle)) > 0
        low, high = (self._at(curve, rows.t[rows.starts]) for curve in self.learned.cycle_range)
        length = rng.uniform(low, high) * self.settings.frame_rate
        if "cycle_length" in self.data:
            length = np.asarray(self.data["cycle_length"][rows.starts], float)
        elapsed = length * rng.random(len(cycle))
        return hindsight.finished_cycles(rows.t, cycle[rows.track], born, divides, length, elapsed)

    def rotations(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Return rotations that turn steadily from a birth's axis to that of the next division."""
        rows, flat, rate = self.rows, self.learned.reference.flat_axis, self.settings.frame_rate
        mothers, apart = hindsight.division_axes(rows.positions[rows.starts], rows.parents)
        axes, known = directions(len(rows.starts), flat, rng), apart.any(axis=1)
        axes[mothers[known]] = apart[known] / lengths(apart[known])[:, None]
        newborn = (rows.parents >= 0) & (self.litters[rows.parents] > 1)
        across = np.cross(axes, np.cross(directions(len(axes), flat, rng), axes))
        births = np.where(newborn[:, None], axes[rows.parents], across / lengths(across)[:, None])
        first = oriented(births, axes, flat, rng)
        spin = spins(len(axes), flat, rng) * (self.litters < 2)[:, None] / rate
        ages = np.arange(len(rows.t)) - rows.starts[rows.track]
        rotations = np.empty((len(ages), 3), np.float32)
        for part in hindsight.in_parts(len(ages)):
            track = rows.track[part]
            rotations[part] = turned(first[track], spin[track] * ages[part, None])
        spinning = self.data | dict(zip(ROTATION, rotations.T, strict=True))
        return hindsight.turn_to_divisions(spinning, rows.track, rows.parents, rate)

    def fates(self) -> pd.Categorical:
        """Return the given fates if all are known ones, or else how the tracks end."""
        if "fate" in self.data and pd.Series(self.data["fate"]).isin(FATES).all():
            return pd.Categorical(self.data["fate"], FATES)
        t = self.rows.t
        ends = [self.litters > 1, self.litters == 1, t[self.rows.ends] == t.max()]
        fates = np.select(ends, ["divided", "continued", "survived"], "lost")
        return pd.Categorical(fates, FATES).take(self.rows.track)

    def _ids(self) -> dict[str, np.ndarray]:
        """Return the ids of tracks and parents: the given ones where they are valid and unique."""
        rows = self.rows

        def given(name: str) -> np.ndarray:
            if name not in self.data:
                return np.zeros(len(rows.starts), np.int64)
            values = pd.to_numeric(pd.Series(self.data[name][rows.starts]), errors="coerce")
            valid = (values.between(1, 2**53) & (values % 1 == 0)).fillna(False)
            return np.array(values.where(valid, 0), np.int64)

        ids, outside = given("track_id"), given("parent_track_id")
        renamed = (ids == 0) | pd.Series(ids).duplicated().to_numpy()
        ids[renamed] = max(ids.max(), outside.max()) + 1 + np.arange(renamed.sum())
        # A table that was cut to some frames still names the mothers from before the cut.
        outside[np.isin(outside, ids)] = 0
        parents = np.where(rows.parents >= 0, ids[rows.parents], outside)
        return {"track_id": ids[rows.track], "parent_track_id": parents[rows.track]}

    def _shrinkage(self, radii: np.ndarray) -> np.ndarray:
        """Return factors, which change slowly along a track, by which balls no longer overlap."""
        rows, room = self.rows, np.ones(len(radii))
        for frame in self.frames:
            pairs = frame[close_pairs(rows.positions[frame], 2 * radii[frame].max())]
            fit = distances(rows.positions, pairs) / radii[pairs].sum(axis=1)
            np.minimum.at(room, pairs.ravel(), np.repeat(np.where(fit < 1, 0.999 * fit, 1), 2))
        # The largest curve below `room` with a bounded slope; the ramp's jumps keep tracks apart.
        logs, slope = np.log(np.maximum(room, SMALLEST)), SHRINKING / self.settings.frame_rate
        ramp = np.arange(len(logs)) * slope - rows.track * np.log(SMALLEST)
        after = np.minimum.accumulate(logs - ramp) + ramp
        before = np.minimum.accumulate((logs + ramp)[::-1])[::-1] - ramp
        shrunk = np.minimum(after, before)
        return np.where(shrunk < -1e-6, np.exp(shrunk), 1)

    def _at(self, curve: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Return a learned curve's values in the output frames `t`."""
        times = self.learned.reference.times
        return np.interp(
            times[0] + (t - self.rows.t.min()) / self.settings.frame_rate, times, curve
        )

"""How nuclei come and go: the start, births, entries and exits."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.table import VIDEO_COUNT
from embryosim.models.results.collector import NucleiCollector
from embryosim.models.rules.division import divisions_needed, largest, wanted_count
from embryosim.models.rules.forces import bulk_offsets
from embryosim.models.rules.neighbours import lengths
from embryosim.models.rules.orientation import directions, major_axes, oriented, spins
from embryosim.models.rules.overlaps import GAP

if TYPE_CHECKING:
    from embryosim.models.embryo import EmbryoModel

MAX_NUCLEI = 10_000_000
START_DRAWS = 8
REMOTE = 4  # spacings from every nucleus, beyond which a new real track is no one's daughter


class Population:
    """Adds nuclei to a model and takes them away."""

    def __init__(self, model: "EmbryoModel", collector: NucleiCollector) -> None:
        self.model, self.collector, self.columns = model, collector, model.columns
        self.rng, self.flat_axis = model.rng, model.learned.reference.flat_axis
        self._next_id = 1
        self._wanted = wanted_count(model.learned.fraction, model.learned.counts[0])
        self._owed = 0  # exits that falls of the real count still call for
        self._replaced = 0  # divisions that were made up for by exits

    def start(self) -> None:
        """Put the first nuclei at the places of real ones, anywhere in their cycles."""
        learned = self.model.learned
        real = learned.reference.positions(0)
        count = self._wanted
        if self.model.settings.start == "random":
            rows = np.resize(self.rng.permutation(len(real)), count)
        else:
            rows = self._even_sample(real, count)
        self._add(self._places(real, rows))

    def renew(self, time: float, duration: float) -> None:
        """Divide, admit and retire nuclei so that their number suits the real one at `time`."""
        model, columns, learned = self.model, self.columns, self.model.learned
        real_count = learned.at(learned.counts, time)
        wanted = wanted_count(learned.fraction, real_count)
        self._owed = max(self._owed + self._wanted - wanted, 0)
        self._wanted = wanted
        removed = columns["leaving"] & columns["seen"]
        staying = columns["seen"] & ~removed
        dividing = columns["dividing"] & staying
        remaining = len(columns) - int(removed.sum())

        needed = divisions_needed(learned.fraction, real_count, remaining + int(dividing.sum()))
        admits = model.settings.entries and model.rule_name == "share"
        entrants = self._remote_arrivals(needed, duration) if admits else np.empty((0, 3))
        retires = model.settings.exits and model.rule_name != "cycle"
        spare = int(learned.fraction * learned.at(learned.turnover, time)) - self._replaced
        spare = min(spare, remaining // 4) if retires else 0
        if len(columns) and not (admits and learned.never_divides):
            dividing[model.choose_mothers(needed - len(entrants) + spare)] = True
            dividing &= staying
        count = remaining + int(dividing.sum()) + len(entrants)
        replaced = min(spare, max(count - wanted, 0))
        self._replaced += replaced
        self._owed += replaced
        if count > MAX_NUCLEI:
            raise ValueError(f"divisions made over {MAX_NUCLEI:,} nuclei; lengthen the cycles")
        if admits and count < wanted:
            entrants = np.concatenate([entrants, self._vacancies(wanted - count, time)])
        gone, surplus = removed | dividing, min(count - wanted, self._owed)
        if surplus > 0 and retires:
            retired = self._retire(surplus, staying & ~dividing)
            gone[retired] = True
            self._owed -= len(retired)

        self._record(removed, "removed")
        self._record(dividing, "divided")
        model.divisions += int(dividing.sum())
        model.exits += int((gone & ~dividing).sum())
        columns["cycle_state"] += duration
        if dividing.any():
            self._divide(np.flatnonzero(dividing), min(duration, 1))
        if len(entrants):
            self._add(entrants)
        if gone.any():
            columns.remove(np.pad(gone, (0, len(columns) - len(gone))))

    def _even_sample(self, real: np.ndarray, count: int) -> np.ndarray:
        """Return rows of `real`, one from each small region: of a few draws, the best in shape."""
        order = KDTree(real, leafsize=1).indices  # neighbours in it are neighbours in space
        edges = np.arange(count + 1) * len(real) // count
        low, high = edges[:-1], np.maximum(edges[1:], edges[:-1] + 1)
        draws = order[self.rng.integers(low, high, (START_DRAWS, count))]
        return min(draws, key=lambda rows: lengths(bulk_offsets(real[rows], real)).sum())

    def _record(self, which: np.ndarray, fate: str) -> None:
        if len(track_ids := self.columns["track_id"][which]):
            self.collector.record_fate(track_ids, fate)

    def _retire(self, count: int, allowed: np.ndarray) -> np.ndarray:
        """Return the rows of the least needed nuclei. Those at the surface leave, others die."""
        around = self.model.surroundings
        rows = largest(-around.loads, allowed, count)
        offsets = around.real.positions[around.nearest[rows]] - around.positions[rows, None]
        outside = lengths(offsets.mean(axis=1)) > 0.5 * lengths(offsets).mean(axis=1)
        self._record(rows[outside], "left")
        self._record(rows[~outside], "died")
        return rows

    def _remote_arrivals(self, limit: int, duration: float) -> np.ndarray:
        """Return places where real tracks begin far from every simulated nucleus."""
        if not limit or not len(self.columns):
            return np.empty((0, 3))
        around = self.model.surroundings
        places = around.real.arrivals
        if len(places):
            tree = KDTree(around.positions, balanced_tree=False, compact_nodes=False)
            places = places[tree.query(places)[0] > REMOTE * around.spacing]
        chance = self.model.learned.fraction * duration / around.real.interval
        return places[self.rng.random(len(places)) < chance][:limit]

    def _vacancies(self, count: int, time: float) -> np.ndarray:
        """Return places spread evenly over the real nuclei furthest from any simulated one."""
        learned = self.model.learned
        real = learned.reference.at(time).positions
        distances = KDTree(self.columns["position"]).query(real)[0]
        real = real[np.argsort(-distances, kind="stable")[: math.ceil(count / learned.fraction)]]
        return self._places(real, self._even_sample(real, count))

    def _places(self, real: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return `real[rows]`, with a second nucleus at one place set beside the first."""
        positions, repeated = real[rows], np.ones(len(rows), bool)
        repeated[np.unique(rows, return_index=True)[1]] = False
        reach = self.model.learned.at(self.model.learned.spacing, self.model.source_time)
        reach = reach * self.rng.uniform(0.4, 0.7, (repeated.sum(), 1))
        positions[repeated] += reach * directions(len(reach), self.flat_axis, self.rng)
        return positions

    def _draw(self, count: int) -> dict[str, np.ndarray]:
        """Return the random traits of new nuclei."""
        model, spread = self.model, self.model.settings.radius_spread
        low, high = model.cycle_range
        self._next_id += count
        return {
            "track_id": np.arange(self._next_id - count, self._next_id),
            "radius": model.mean_radius * self.rng.uniform(1 - spread, 1 + spread, count),
            "cycle_length": self.rng.integers(round(low), round(high), count, endpoint=True),
            "video_id": self.rng.integers(1, VIDEO_COUNT, count, endpoint=True),
            "spin": spins(count, self.flat_axis, self.rng),
        }

    def _add(self, positions: np.ndarray) -> None:
        """Add nuclei without a mother."""
        count = len(positions)
        traits = self._draw(count)
        axes = directions(2 * count, self.flat_axis, self.rng)
        self.columns.add(
            count,
            position=positions,
            cycle_state=self.rng.integers(1, traits["cycle_length"], endpoint=True),
            rotation=oriented(axes[:count], axes[count:], self.flat_axis, self.rng),
            **traits,
        )

    def _divide(self, mothers: np.ndarray, age: float) -> None:
        """Add two daughters that touch, on either side of each mother along her major axis."""
        columns, around = self.columns, self.model.surroundings
        rows = np.repeat(mothers, 2)
        traits = self._draw(len(rows))
        axes = major_axes(columns["rotation"][rows], self.flat_axis)
        reach = GAP * np.repeat(traits["radius"].reshape(-1, 2).mean(axis=1), 2)
        reach[1::2] *= -1
        # The line between two real neighbours lies within the tissue, even in a thin sheet.
        ends = around.nearest[rows, self.rng.integers(around.nearest.shape[1], size=(2, len(rows)))]
        within = around.real.positions[ends[0]] - around.real.positions[ends[1]]
        inherited = {name: columns[name][rows] for name in self.model.agent_class.own_columns()}
        columns.add(
            len(rows),
            parent_track_id=columns["track_id"][rows],
            position=columns["position"][rows] + reach[:, None] * axes,
            cycle_state=age,
            rotation=oriented(axes, within, self.flat_axis, self.rng),
            **traits,
            **inherited,
        )

"""Divisions, packing and streaming, on tracks whose true values are known."""

import numpy as np
import pandas as pd
import pytest

from embryosim.agents.table import POSITION
from embryosim.models import EmbryoModel, fidelity, learned_values, read_tracks

SHEET = np.indices((1, 8, 8)).reshape(3, -1).T * 20.0


def cleaving(offsets):
    """A sheet in which every fourth nucleus divides, with these offsets of her daughters."""
    rng = np.random.default_rng(0)
    points, rows, last = SHEET + rng.normal(0, 0.2, SHEET.shape), [], {}
    for t in range(10):
        for number, place in enumerate(points):
            divided = number % 4 == number // 8 % 4 and t > number // 8
            for sister, offset in enumerate(offsets if divided else [0]):
                parent = last.get((number, sister, t - 1), last.get((number, 0, t - 1), -1))
                last[number, sister, t] = len(rows)
                rows.append((t, *(place + offset), parent))
    return pd.DataFrame(rows, columns=["t", *POSITION, "parent_id"]).rename_axis("id")


def births(nuclei):
    """Return the (n, 2, 3) steps from each mother to her daughters."""
    first = nuclei[nuclei.parent_track_id > 0].groupby("track_id").head(1)
    first = first.sort_values("parent_track_id")
    mothers = nuclei.groupby("track_id")[POSITION].last().loc[first.parent_track_id]
    return (first[POSITION].to_numpy() - mothers.to_numpy()).reshape(-1, 2, 3)


@pytest.mark.parametrize("fraction", [0.5, 1])
def test_separation_asymmetry_and_axis_are_learned(run, fraction):
    tracks = cleaving(np.array([[9.0, 0, 0], [-3, 0, 0]]))
    steps = births(run(tracks, fraction=fraction).nuclei)
    assert np.median(np.sort(abs(steps[:, :, 0])), axis=0) == pytest.approx([3, 9], abs=0.8)
    assert np.median(abs(steps[:, :, 1:])) < 0.8
    plain = births(run(tracks, fraction=fraction, daughters="touching").nuclei)
    assert np.median(abs(plain[:, :, 1:])) > 2


def test_at_a_high_frame_rate_sisters_part_over_one_source_frame(run):
    nuclei = run(cleaving(np.array([[8.0, 0, 0], [-8, 0, 0]])), frame_rate=4).nuclei
    young = nuclei[(nuclei.parent_track_id > 0) & (nuclei.cycle_state <= 4)]
    apart = (
        young.groupby(["cycle_state", "parent_track_id"]).z.agg(np.ptp).groupby(level=0).median()
    )
    assert apart.tolist() == pytest.approx([8, 10.7, 13.3, 16], abs=1.5)


def test_tracks_without_divisions_get_typical_ones_along_their_surface(run, drifting):
    rng = np.random.default_rng(0)
    sheet = np.indices((1, 20, 20)).reshape(3, -1).T * 20.0 + rng.normal(0, 0.2, (400, 3))
    tracks = drifting(rng.permutation(sheet), counts=[300, 350, 400])
    steps = births(run(tracks, entries=False, spacing=20).nuclei)
    axes = steps[:, 0] - steps[:, 1]
    apart = np.linalg.norm(axes, axis=1)
    assert apart.mean() / 20 == pytest.approx(1.08, abs=0.07)
    assert np.median(abs(axes[:, 0]) / apart) < 0.4  # 0.5 if the axes were random


@pytest.mark.parametrize("options", [{}, {"fraction": 2}, {"preset": "dense"}])
def test_closest_pairs_are_as_near_as_the_real_ones(run, fish, options):
    figures = fidelity(fish, run(fish, **options).nuclei)
    assert figures["closest_5"] == pytest.approx(figures["real_closest_5"], abs=0.05)
    assert figures["overlap"] > 0.1


def test_presets_combine(run, fish):
    plain, both = (fidelity(fish, run(fish, preset=x).nuclei) for x in (None, ["dense", "fast"]))
    assert plain["radius"] < 0.45 and both["radius"] > 0.55
    assert both["wrong_link"] > plain["wrong_link"] + 3 and both["shape"] < 1


def test_sizes_follow_the_worms_development(shared):
    """Measured in its images, the radius is 2.7 µm in frame 59 and 1.5 µm in frame 179."""
    learned = EmbryoModel(shared / "data/videos/worm/01_tracks.csv").learned
    assert learned.radius[[59, 107, 179]] == pytest.approx([2.7, 2.1, 1.5], rel=0.12)


def stream(speed, *, lost=0.0):
    """Nuclei that flow along x through a field from 0 to 100 µm; a tracker loses some."""
    rng, frames, count = np.random.default_rng(0), 40, 450
    points = rng.uniform([0, 0, -200], [30, 60, 100], (count, 3))
    points = points + rng.normal([0, 0, speed], 0.5, (frames, count, 3)).cumsum(axis=0)
    table = pd.DataFrame(points.reshape(-1, 3), columns=POSITION)
    table = table.assign(id=table.index, t=table.index // count, parent_id=table.index - count)
    table = table[table.x.between(0, 100) & (rng.random(len(table)) >= lost)]
    return table.assign(parent_id=table.parent_id.where(table.parent_id.isin(table.id), -1))


@pytest.mark.parametrize(("fraction", "frame_rate", "lost"), [(0.4, 1, 0), (1, 2, 0), (1, 1, 0.02)])
def test_tissue_streams_through_the_field(run, fraction, frame_rate, lost):
    model = run(stream(4, lost=lost), fraction=fraction, frame_rate=frame_rate)
    nuclei, tracks = model.nuclei, (stream(4).parent_id < 0).sum()
    assert nuclei.track_id.nunique() == pytest.approx(fraction * tracks, rel=0.08)
    assert nuclei.x.between(-8, 112).all() and model.divisions == 0
    ended = nuclei[nuclei.fate != "survived"].groupby("track_id").last()
    assert (ended.fate == "left").mean() > 0.95 and ended.x.quantile(0.05) > 80


def test_a_trackers_breaks_are_no_stream():
    learned = learned_values(read_tracks(stream(0, lost=0.05)))
    assert learned["count_tolerance"] > 0.05 and learned["leaving"] < 40


@pytest.mark.parametrize("rule", ["share", "density", "oldest", lambda model, count: []])
def test_every_division_rule_lets_nuclei_enter(run, rule):
    model = run(stream(4), fraction=0.5, division_rule=rule)
    assert (
        model.entries == pytest.approx(model.derived["entering"] / 2, abs=2) and model.entries > 50
    )

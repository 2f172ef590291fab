"""Files that are well formed, but do not mean what they seem to: units, flags, times and strays."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import tifffile
from geff.core_io import write_arrays
from geff_spec import Axis, GeffMetadata, PropMetadata

from embryosim.models import Tracks, read_tracks
from embryosim.models.tracks.plausibility import check_plausible, find_strays

TURN = "0 0 1.02 5 0 1.02 0 0 -1.02 0 0 0"


def dataset_xml(size, *affines, unit="um"):
    chain = "".join(f"<ViewTransform><affine>{a}</affine></ViewTransform>" for a in affines)
    return (
        f"<SpimData><ViewSetup><id>0</id><voxelSize><unit>{unit}</unit><size>{size}</size>"
        f'</voxelSize></ViewSetup><ViewRegistration timepoint="0" setup="0">{chain}'
        "</ViewRegistration></SpimData>"
    )


def diagonal(x, y, z):
    return f"{x} 0 0 0 0 {y} 0 0 0 0 {z} 0"


@pytest.mark.parametrize(
    ("dataset", "unit"),
    [
        (dataset_xml("2 2 6", diagonal(2, 2, 6)), 1),  # BigDataViewer
        (dataset_xml("2 2 6", diagonal(1, 1, 3)), 2),  # BigStitcher
        (dataset_xml("400 400 2000", TURN, diagonal(1, 1, 5), unit="nm"), 0.4),  # registered
        (dataset_xml("2 2 6", diagonal(2, 2, 2), diagonal(1, 1, 3)), 1),  # scaled to µm again
        (dataset_xml("2 2 6", diagonal(1, 1, 1)), (6, 2, 2)),  # never calibrated
    ],
)
def test_mastodon_is_in_the_units_of_its_dataset(samples, dataset, unit):
    plain = read_tracks(samples["mastodon"])
    assert "BigStitcher" in plain.notes[0]
    with zipfile.ZipFile(samples["mastodon"], "a") as archive:
        archive.writestr("dataset.xml.backup", dataset)
    tracks = read_tracks(samples["mastodon"])
    assert tracks.positions == pytest.approx(plain.positions * unit)
    assert tracks.attributes.radius.to_numpy() == pytest.approx(2 * np.min(unit))


def test_mamut_is_in_the_units_of_the_dataset_beside_it(samples):
    plain, path = read_tracks(samples["mamut"]), samples["mamut"]
    image = '<Settings><ImageData filename="set.xml" folder="C:\\data"/></Settings></TrackMate>'
    path.write_text(path.read_text().replace("</TrackMate>", image))
    path.with_name("set.xml").write_text(dataset_xml("2 2 6", diagonal(1, 1, 3)))
    tracks = read_tracks(path)
    assert tracks.calibrated and tracks.positions == pytest.approx(2 * plain.positions)


def test_one_radius_for_all_counts_only_as_a_detectors_setting(samples):
    path = samples["mamut"]
    assert "radius" not in read_tracks(path).attributes
    detector = '<DetectorSettings RADIUS="2"/></TrackMate>'
    path.write_text(path.read_text().replace("</TrackMate>", detector))
    assert read_tracks(path).attributes.radius.tolist() == [2] * 8
    assert read_tracks(path).point_ids.tolist() == list(range(10, 18))


def test_hidden_spots_are_left_out_on_request(samples, assert_family):
    spot = '<Spot ID="99" VISIBILITY="0" FRAME="0" POSITION_X="0" POSITION_Y="0" POSITION_Z="0"/>'
    path = samples["mamut"]
    path.write_text(path.read_text().replace("</AllSpots>", spot + "</AllSpots>"))
    assert_family(read_tracks(path, visible_only=True))
    assert len(read_tracks(path)) == 9


@pytest.fixture
def candidates(family):
    rejected = family.assign(id=family.id + 10, parent_id=-1, x=family.x + 0.5, solution=False)
    return pd.concat([family.assign(solution=True), rejected], ignore_index=True)


def save_geff(path, table, edges, flags=None, **metadata):
    axes = [Axis(name="t", type="time"), *(Axis(name=name, type="space") for name in "zyx")]
    declared = {"axes": axes, "node_props_metadata": {}, "edge_props_metadata": {}} | metadata
    write_arrays(
        path,
        table.id.to_numpy(),
        {name: {"values": column.to_numpy(), "missing": None} for name, column in table.items()},
        edges,
        {} if flags is None else {"solution": {"values": flags, "missing": None}},
        GeffMetadata(directed=True, **declared),
    )
    return path


@pytest.mark.parametrize("every_edge_is_flagged", [False, True])
def test_geff_gives_its_solution(candidates, assert_family, tmp_path, every_edge_is_flagged):
    edges = np.r_[candidates[["parent_id", "id"]][2:8], [[10, 13], [10, 22], [20, 12]]]
    flags = (np.arange(9) < 6) | every_edge_is_flagged
    nodes = candidates if every_edge_is_flagged else candidates.drop(columns="parent_id")
    assert_family(read_tracks(save_geff(tmp_path / "a.geff", nodes, edges, flags)))


def test_a_table_gives_its_solution(candidates, assert_family, tmp_path):
    table = candidates[["id", "parent_id", "t", "z", "y", "x", "solution"]]
    table.rename(columns={"solution": "selected"}).to_csv(tmp_path / "a.csv")
    assert_family(read_tracks(tmp_path / "a.csv"))
    assert len(read_tracks(table, columns={"solution": ""})) == 16
    with pytest.raises(ValueError, match="all of its points"):
        read_tracks(table.assign(solution=0))


def test_geff_is_found_in_a_store_that_is_no_group(family, assert_family, tmp_path):
    edges = family[["parent_id", "id"]].to_numpy()[2:]
    unit = {"size": PropMetadata(identifier="size", dtype="float64", unit="nanometer")}
    path, table = tmp_path / "a.zarr/run/tracks", family.assign(size=1500.0)
    save_geff(path, table, edges, sphere="size", node_props_metadata=unit)
    assert_family(tracks := read_tracks(tmp_path / "a.zarr"))
    assert (tracks.attributes.radius == 1.5).all()
    save_geff(path.with_name("truth"), family, edges)
    with pytest.raises(ValueError, match="run/tracks, run/truth"):
        read_tracks(tmp_path / "a.zarr")


def test_laptrack_gives_divisions_in_a_table_of_splits(family, assert_family, tmp_path):
    table = family[["z", "y", "x"]].assign(frame=family.t, track_id=family.track_id - 1)
    table.to_csv(tmp_path / "track_df.csv")
    splits = pd.DataFrame({"parent_track_id": [0, 0], "child_track_id": [2, 3]})
    splits.to_csv(tmp_path / "split_df.csv")
    for name in ("track_df.csv", "split_df.csv", "."):
        assert_family(read_tracks(tmp_path / name))
    assert_family(read_tracks(table, links_file=str(tmp_path / "split_df.csv")))
    pd.DataFrame().to_csv(tmp_path / "split_df.csv")
    assert read_tracks(tmp_path / "track_df.csv").divisions == 0


def test_label_images_are_called_images(tmp_path):
    tifffile.imwrite(tmp_path / "mask000.tif", np.ones((5, 5), np.uint16))
    for path, message in ((tmp_path, "holds images"), (tmp_path / "mask000.tif", "is an image")):
        with pytest.raises(ValueError, match=message):
            read_tracks(path)


def timed(times, name="time"):
    table = pd.DataFrame({name: np.repeat(times, 3), "track": [1, 2, 3] * len(times)})
    return table.assign(y=table.track * 10.0, x=0.0)


@pytest.mark.parametrize("name", ["t", "time (s)"])
@pytest.mark.parametrize("step", [1.25, 1.5, 1.8, 2.5, 3.3, 7.5, 90.2])
@pytest.mark.parametrize("rounding", [np.floor, np.round, np.positive])
def test_rounded_times_are_one_frame_each(name, step, rounding):
    tracks = read_tracks(timed(rounding(np.arange(30) * step), name))
    assert tracks.t[::3].tolist() == list(range(30))
    assert name == "t" or tracks.frame_interval == pytest.approx(step / 60, rel=0.03)


@pytest.mark.parametrize(
    ("times", "frames", "may_be_frames"),
    [
        ([6, 12, 18], [1, 2, 3], True),
        ([0, 7, 15, 22, 37, 45], [0, 1, 2, 3, 5, 6], True),
        ([0, 31, 59, 104, 121, 175], [0, 1, 2, 3, 4, 5], True),
        ([0, 1, 2, 4, 5, 9], [0, 1, 2, 4, 5, 9], False),
        ([0, 0.5, 1, 2], [0, 1, 2, 4], False),
    ],
)
def test_whole_times_stay_available_as_frames(times, frames, may_be_frames):
    tracks = read_tracks(timed(times))
    assert tracks.t[::3].tolist() == frames
    assert (
        tracks.stated_frames[::3].tolist() == times if may_be_frames else not tracks.stated_frames
    )
    assert not may_be_frames or read_tracks(timed(times), time_step=1).t[::3].tolist() == times


@pytest.mark.parametrize("delays", [[0, 1, 2], [0, 20, 40], [0.0, 12.5, 37.5]])
def test_points_stamped_one_by_one_need_a_step(delays):
    table = timed(np.arange(6) * 60)
    table["time"] += np.tile(delays, 6)
    with pytest.raises(ValueError, match="time_step"):
        read_tracks(table)
    assert read_tracks(table, time_step=60).t.tolist() == np.arange(6).repeat(3).tolist()


def test_frames_that_are_nearly_all_empty_are_refused():
    for frames in ([0, 900_000], [*range(30), 9000], [*range(30), 90]):
        with pytest.raises(ValueError, match=f"between frames {frames[-2]} and {frames[-1]:,}"):
            check_plausible(read_tracks(timed(frames, "frame")), 1)
    for frames in ([5], [0, 50, 100], [*range(60), *range(100, 120)]):
        check_plausible(read_tracks(timed(frames, "frame")), 200)


def test_a_stray_point_is_refused_dropped_or_kept():
    table = timed(np.arange(20))
    table.loc[7, "x"] = 9999
    with pytest.raises(ValueError, match=r"frame 2 at z, y, x = 0, 20, 9999"):
        check_plausible(read_tracks(table), 1)
    check_plausible(read_tracks(table, stray_points="keep"), 1)
    dropped, without = read_tracks(table, stray_points="drop"), read_tracks(table.drop(7))
    assert np.array_equal(dropped.positions, without.positions)
    assert np.array_equal(dropped.predecessors, without.predecessors)


def test_a_distant_lineage_is_no_stray():
    positions = np.random.default_rng(0).uniform(0, 100, (1000, 3))
    positions[:50] += 500
    check_plausible(Tracks(np.arange(1000) % 50, positions, np.empty((0, 2), int)), 1)
    positions[:50] += 5000
    assert np.flatnonzero(find_strays(positions)).tolist() == list(range(50))


def test_real_tracks_are_plausible(shared):
    paths = pd.read_csv(shared / "data/formats/expected.csv").path
    for path in [*(shared / "data/tracks").glob("*.gz"), *(shared / "data/formats" / paths)]:
        check_plausible(read_tracks(path), 1)

"""Tables as people save them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embryosim.models import read_tracks

FORMS = {"points": ["id", "parent_id"], "tracks": ["track_id", "parent_track_id"]}
SAVED = {
    "plain": lambda table: table.to_csv(index=False),
    "index": lambda table: table.to_csv(),
    "tabs": lambda table: table.to_csv(index=False, sep="\t", lineterminator="\r\n"),
    "aligned": lambda table: table.to_string(index=False),
    "decimal commas": lambda table: table.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda table: table.to_csv(index=False, decimal=","),
    "mark and capitals": lambda table: "\ufeff" + table.to_csv(index=False).upper(),
    "titles": lambda table: "Embryo 3, left\n\n" + table.to_csv(index=False) + ",,,,,\n\n",
    "details": lambda table: "voxel,1,1,2\n" + table.to_csv(index=False),
    "blank rows": lambda table: table.to_csv(index=False).replace("\n", "\n \n"),
    "shuffled": lambda table: table.iloc[::-1, ::-1].assign(note="a, b").to_csv(index=False),
    "float ids": lambda table: table.astype(float).to_csv(index=False),
    "words": lambda table: table.rename(columns=lambda name: name.replace("_", " ")).to_csv(),
    "numpy's header": lambda table: "# " + table.to_csv(index=False, sep=" "),
    "minutes": lambda table: table.assign(t=table.t * 1.5).to_csv(index=False),
}


@pytest.fixture
def points(family):
    return family[["id", "parent_id", "t", "z", "y", "x"]]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_is_saved(family, assert_family, tmp_path, form, way):
    path = tmp_path / "a.csv"
    path.write_bytes(SAVED[way](family[[*FORMS[form], "t", "z", "y", "x"]]).encode())
    assert_family(read_tracks(path))


def test_other_containers(points, assert_family, tmp_path):
    points.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(points.to_csv().encode()))
    for source in (tmp_path / "a.parquet", tmp_path / "a.csv.gz", points, points.set_index("id")):
        assert_family(read_tracks(source))


def test_ids_that_parquet_keeps_as_a_range(points, assert_family, tmp_path):
    rows = dict(zip(points.id, range(1, 9), strict=True)) | {-1: -1}
    table = points.assign(parent_id=points.parent_id.map(rows)).drop(columns="id")
    table.set_axis(pd.RangeIndex(1, 9, name="id")).to_parquet(tmp_path / "a.parquet")
    assert_family(read_tracks(tmp_path / "a.parquet"))


def test_row_names_without_a_header_do_not_shift_the_columns(points, tmp_path):
    points[["t", "z", "y", "x"]].to_csv(tmp_path / "a.csv", index_label=False)
    with pytest.raises(ValueError, match="line 2 has more cells"):
        read_tracks(tmp_path / "a.csv")


def test_track_ids_are_kept_however_they_are_written(family):
    for kind in (float, str):
        tracks = read_tracks(family.astype({"track_id": kind}))
        assert tracks.attributes.track_id.tolist() == family.track_id.tolist()


def test_an_empty_z_is_noted_and_one_axis_without_a_unit_needs_a_scale(points):
    assert "no z" in read_tracks(points.assign(z=np.nan)).notes[1]
    mixed = points.rename(columns={"z": "z (slice)", "y": "y_um", "x": "x_um"})
    with pytest.raises(ValueError, match="stated for z"):
        read_tracks(mixed)
    assert read_tracks(mixed, scale=(2, 1, 1)).positions[0].tolist() == [3, 2.25, 30]


def test_many_blocks_of_shuffled_rows():
    ids = np.random.default_rng(0).permutation(300_000)
    t, track = np.divmod(ids, 5)
    place = pd.DataFrame({"t": t + 30_000, "y": 0.0, "x": ids})
    for table in (
        place.assign(id=ids * 100, parent_id=np.where(t > 0, (ids - 5) * 100, -1)),
        place.assign(track_id=track, parent_track_id=-1),
    ):
        tracks = read_tracks(table)
        steps = np.diff(tracks.positions[tracks.links, 2])
        assert len(steps) == len(ids) - 5 and (steps == 5).all()


def test_ways_to_name_parents(family, assert_family):
    place = family[["t", "z", "y", "x"]]
    names = {0: "", 1: "AB", 2: "P1", 3: "ABa", 4: "ABp"}
    rank = dict(zip(family.id, family.groupby("t").cumcount(), strict=True)) | {-1: -1}
    born = family.t == 2
    for ids in (
        {"cell": family.track_id.map(names), "parent": family.parent_track_id.map(names)},
        {"id": family.id.map(rank), "parent": family.parent_id.map(rank)},
        {
            "id": family.id + 2**60,
            "parent": (family.parent_id + 2**60).astype("Int64").where(family.t > 0),
        },
        {
            "id": family.id.astype("uint64") + 2**63,
            "parent": (family.parent_id.clip(0).astype("UInt64") + 2**63).where(family.t > 0),
        },
        {"id": family.id, "cell": family.track_id, "parent": family.parent_track_id},
        {"id": family.id, "parent": family.parent_id.clip(0)},
        {"id": family.id, "parent": family.parent_id.where(family.t > 0, family.id)},
        {"id": family.id, "track": family.track_id, "parent": family.parent_track_id},
        {"id": family.id, "track": family.track_id, "parent": family.parent_id.where(born)},
        {"track": family.track_id, "parent": family.parent_track_id.where(born)},
        {"track": family.track_id - 1, "parent_track": family.parent_track_id - 1},
    ):
        assert_family(read_tracks(place.assign(**ids)))


def test_units_scale_and_column_names(points, assert_family):
    plain = read_tracks(points)
    assert not plain.calibrated and "`scale`" in plain.notes[0] and plain.frame_interval is None

    stated = points[["id", "parent_id"]].assign(
        **{
            "Time (s)": points.t * 90 + [0, 0, 1, 1, -1, -1, 0, 0],
            "x_px": 0,
            "x_nm": points.x * 1e3,
        },
        **{"Y [µm]": points.y, "Position Z (mm)": points.z / 1e3},
    )
    assert_family(tracks := read_tracks(stated))
    assert tracks.calibrated and tracks.frame_interval == pytest.approx(1.5, rel=0.02)

    voxels = points.assign(z=points.z / 2, x=points.x * 4, radius=8).rename(columns={"x": "east"})
    tracks = read_tracks(voxels, scale=(2, 1, 0.25), columns={"x": "East"})
    assert_family(tracks)
    assert tracks.calibrated and (tracks.attributes.radius == 2).all()


@pytest.mark.parametrize(
    "names",
    [
        {"z": "centroid-0", "y": "centroid-1", "x": "centroid-2"},
        {"t": "axis-0", "z": "axis-1", "y": "axis-2", "x": "axis-3"},
    ],
)
def test_numbered_axes(points, assert_family, names):
    assert_family(read_tracks(points.rename(columns=names).iloc[:, ::-1]))


def test_times_of_single_points_need_a_step(points, assert_family):
    stamped = points.assign(t=points.t * 60 + np.arange(8) % 2 * 0.5)
    with pytest.raises(ValueError, match="time_step"):
        read_tracks(stamped)
    assert_family(read_tracks(stamped, time_step=60))


def test_frames_keep_their_gaps_and_their_start(points):
    frames = points.rename(columns={"t": "frame"}).assign(frame=points.t * 2 + 5)
    assert read_tracks(frames).t.tolist() == frames.frame.tolist()


def test_a_row_of_totals_is_no_point(points, tmp_path):
    sums = ",".join(map(str, points.sum().iloc[2:]))
    (tmp_path / "a.csv").write_text(f"{points.to_csv(index=False)}Total,,{sums}\n")
    with pytest.raises(ValueError, match="line 10 holds totals"):
        read_tracks(tmp_path / "a.csv")


def test_a_table_without_a_header(points, assert_family, tmp_path):
    points.to_csv(tmp_path / "a.csv", header=False, index=False)
    with pytest.raises(ValueError, match="6 columns and no header"):
        read_tracks(tmp_path / "a.csv")
    numbers = {name: i for i, name in enumerate(points, 1)}
    assert_family(read_tracks(tmp_path / "a.csv", columns=numbers))


def test_what_is_missing_is_noted(points):
    tracks = read_tracks(points[["t", "y", "x"]])
    assert tracks.links.shape == (0, 2) and not tracks.positions[:, 0].any()
    assert "no z" in tracks.notes[1] and "No point is linked" in tracks.notes[2]


def test_a_mother_may_outlive_the_birth_of_her_child():
    table = pd.DataFrame({"track_id": [1, 1, 1, 2], "t": [0, 1, 2, 1], "y": 0, "x": 0})
    tracks = read_tracks(table.assign(parent_track_id=[0, 0, 0, 1]))
    assert tracks.links.tolist() == [[0, 1], [1, 2], [0, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("id,t,y,x\n", "no points"),
        ("id,t,z,y\n1,0,1,1", "no column x"),
        ("t,y,x\n0,1,1\n\n1,abc,1", "y in line 4 is 'abc', not a number"),
        ("t,y,x\n0,1,1\n1,1,inf", "x in line 3 is inf"),
        ("t,y,x\n0,1,1\n1,1,1e200", "beyond the limit"),
        ("t,y,x\n0,1,1\n1,1,5,1,5", "line 3 has more cells"),
        ('t,y,x\n0,1,999\n1,1,"1,001"', "thousands"),
        ("t;y;x\n0;1,5;999\n1;1,5;1.001", "thousands"),
        ("frame,y,x\n0.5,1,1", "not a whole number"),
        ("t,y,x\n0,1,1\n1,1,1\n2000000000,1,1", "limit of 1,000,000"),
        ("id,parent_id,t,y,x\n1,-1,0,1,1\n2,77,1,1,1", "77 in line 3 does not exist"),
        ("id,parent_id,t,y,x\n1,2,0,1,1\n2,1,1,1,1", "not in an earlier frame"),
        ("id,parent_id,t,y,x\n1,-1,0,1,1\n1,-1,0,2,2", "twice"),
        ("track,parent_track,t,y,x\n1,0,0,1,1\n2,ABx,1,1,1", "'ABx' in line 3 does not exist"),
        ("track,t,y,x\n1,0,1,1\n#REF!,1,1,1", "#REF!"),
        ("t,y,x\n0,1,1".encode("utf-16").decode("latin-1"), "UTF-8"),
    ],
)
def test_bad_tables_give_one_line_with_the_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_bytes(text.encode("latin-1"))
    with pytest.raises(ValueError, match=rf"a\.csv: .*{message}") as caught:
        read_tracks(tmp_path / "a.csv")
    assert "\n" not in str(caught.value)


def test_a_table_far_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.write(b"t,y,x\n" + b"0,1,1\n" * 200_000)
        file.truncate(2**32)
    with pytest.raises(ValueError, match="limit of 200,000,000"):
        read_tracks(tmp_path / "a.csv")


def test_missing_files_and_misspelt_settings(points):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        read_tracks("nowhere.csv")
    with pytest.raises(ValueError, match="scael"):
        read_tracks(points, scael=2)
    with pytest.raises(ValueError, match="'east'"):
        read_tracks(points, columns={"x": "east"})


@given(st.integers(0, 2**32), st.sampled_from([1, 10**15]))
def test_both_forms_give_the_links_that_a_plain_loop_finds(random_nuclei, seed, spread):
    table = random_nuclei(seed).sample(frac=1, random_state=0, ignore_index=True)
    row = {(r.track_id, r.t): r.Index for r in table.itertuples()}
    before = [
        row.get((r.track_id, r.t - 1), row.get((r.parent_track_id, r.t - 1), -1))
        for r in table.itertuples()
    ]
    place = table[["t", "z", "y", "x"]]
    by_track = place.join(table[["track_id", "parent_track_id"]] * spread)
    by_point = place.assign(id=(table.index + 1) * spread, parent_id=np.add(before, 1) * spread)
    for form in (by_track, by_point):
        assert read_tracks(form).predecessors.tolist() == before

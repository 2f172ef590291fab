import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
import tifffile

from embryosim.agents.table import COLUMNS
from embryosim.models import write_tracks


@pytest.fixture
def family():
    """A mother that divides after two frames, beside a nucleus that does not."""
    rows = [
        (10, -1, 1, 0, 0, 1.5, 2.25, 30.0),
        (11, -1, 2, 0, 0, 9.0, 8.0, 7.5),
        (12, 10, 1, 0, 1, 1.75, 2.5, 31.0),
        (13, 11, 2, 0, 1, 9.5, 8.5, 7.0),
        (14, 12, 3, 1, 2, 1.0, 2.0, 29.0),
        (15, 12, 4, 1, 2, 2.5, 3.0, 33.0),
        (16, 14, 3, 1, 3, 0.5, 1.5, 28.0),
        (17, 15, 4, 1, 3, 3.0, 3.5, 34.5),
    ]
    names = ["id", "parent_id", "track_id", "parent_track_id", "t", "z", "y", "x"]
    return pd.DataFrame(rows, columns=names)


@pytest.fixture
def assert_family(family):
    """Compare tracks with the family by their points and links, in whatever order."""
    points = dict(zip(family.id, map(tuple, family[["t", "z", "y", "x"]].to_numpy()), strict=True))
    pairs = zip(family.parent_id, family.id, strict=True)
    links = sorted((points[a], points[b]) for a, b in pairs if a >= 0)

    def check(tracks):
        read = list(map(tuple, np.column_stack([tracks.t, tracks.positions.round(9)])))
        assert sorted(read) == sorted(points.values())
        assert sorted((read[a], read[b]) for a, b in tracks.links) == links

    return check


@pytest.fixture(scope="session")
def random_nuclei():
    """Make a nuclei table with divisions, exits and awkward numbers, from a seed."""

    def make(seed, *, founders=3, frames=6):
        rng, rows = np.random.default_rng(seed), []
        alive, last = [(i + 1, 0) for i in range(founders)], founders
        for t in range(frames):
            rows += [(track, t, parent) for track, parent in alive]
            following = []
            for (track, parent), fate in zip(alive, rng.random(len(alive)), strict=True):
                if fate < 0.3:
                    following += [(last + 1, track), (last + 2, track)]
                    last += 2
                elif fate < 0.9:
                    following.append((track, parent))
            alive = following
        table = pd.DataFrame(rows, columns=["track_id", "t", "parent_track_id"])
        for name in [name for name in COLUMNS if name not in table]:
            magnitudes = 10.0 ** rng.integers(-9, 6, len(table))
            table[name] = rng.uniform(0.1, 1, len(table)) * magnitudes
        table = table[list(COLUMNS)].astype(COLUMNS)
        table["x"] *= -1
        table["label"] = rng.integers(0, 99, len(table))
        table["voxel_x"] = rng.normal(size=len(table)).astype(np.float32)
        return table.assign(embryosim_format=1)

    return make


@pytest.fixture
def samples(family, tmp_path):
    """The family in each format, laid out as its program writes it."""
    rows = list(family.itertuples())
    links = [(r.parent_id, r.id) for r in rows if r.parent_id >= 0]
    paths = {}

    def save(name, lines, *, key=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        if key:
            paths[key] = path

    save("table/a.csv", family.to_csv(index=False).splitlines(), key="table")
    save(
        "btrack/a.csv",
        ["ID t x y z parent root state generation dummy"]
        + [
            f"{r.track_id} {r.t} {r.x} {r.y} {r.z} {r.parent_track_id or r.track_id} 1 5 0 0"
            for r in rows
        ],
        key="btrack",
    )
    save(
        "napari/a_data.csv",
        [f"{r.track_id}.0,{r.t}.0,{r.z},{r.y},{r.x}" for r in rows],
        key="napari",
    )
    save("napari/a_graph.txt", ["{3: [1], 4: [np.int64(1)]}"])
    save(
        "imaris/a_Position.csv",
        ["", "Position", " ===== ", "Position X,Position Y,Position Z,Unit,Time,Parent,ID,"]
        + [
            f"{r.x * 1000},{r.y * 1000},{r.z * 1000},nm,"
            f"{r.t + 1},{10**9 + (r.track_id == 2)},{r.id},"
            for r in rows
        ],
        key="imaris",
    )
    save(
        "trackmate/a_spots.csv",
        ["LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME"]
        + ["Label,Spot ID,Track ID,X,Y,Z,T,Frame"] * 2
        + [",,,(micron),(micron),(micron),(sec),"]
        + [f"a,{r.id},0,{r.x},{r.y},{r.z},{r.t * 30},{r.t}" for r in rows[::-1]],
        key="trackmate-csv",
    )
    save(
        "trackmate/a_edges.csv",
        ["LABEL,SPOT_SOURCE_ID,SPOT_TARGET_ID", "Label,Source ID,Target ID", ",,"]
        + [f"a,{a},{b}" for a, b in links],
    )
    save(
        "mastodon/a-Spot.csv",
        ["Label,ID,Spot frame,Spot position,Spot position,Spot position", ",, ,X,Y,Z"]
        + [",,,(µm),(µm),(µm)"]
        + [f'"a","{r.id}","{r.t}","{r.x}","{r.y}","{r.z}"' for r in rows],
        key="mastodon-csv",
    )
    save(
        "mastodon/a-Link.csv",
        ["Label,ID,Link target IDs,Link target IDs", ",,Target spot id,Source spot id", ",,,"]
        + [f'"a","0","{b}.0","{a}.0"' for a, b in links],
    )
    save(
        "mamut/a.xml",
        ['<TrackMate><Model spatialunits="pixels"><AllSpots>']
        + [
            f'<SpotsInFrame frame="{r.t}"><Spot ID="{r.id}" POSITION_T="9" POSITION_X="{r.x}" '
            f'POSITION_Y="{r.y}" POSITION_Z="{r.z}" RADIUS="2"/></SpotsInFrame>'
            for r in rows
        ]
        + ['</AllSpots><AllTracks><Track TRACK_ID="0">']
        + [f'<Edge SPOT_SOURCE_ID="{b}" SPOT_TARGET_ID="{a}"/>' for a, b in links]
        + ["</Track></AllTracks></Model></TrackMate>"],
        key="mamut",
    )

    rank = dict(zip(family.id, family.groupby("t").cumcount(), strict=True)) | {-1: -1}
    for t, frame in family.groupby("t"):
        gaussians = [
            f'<GaussianMixtureModel id="{rank[r.id]}" parent="{rank[r.parent_id]}" scale="1 1 5 " '
            f'm="{r.x} {r.y} {r.z / 5} "/>'
            for r in frame.itertuples()
        ]
        dead = '<GaussianMixtureModel id="2" parent="0" m="-1e+032 -1e+032 -1.#IND "/>'
        save(
            f"tgmm/GMEMfinalResult_frame{t:04}.xml", ["<document>", *gaussians, dead, "</document>"]
        )
        nuclei = [
            f"{rank[r.id] + 1}, 1, {rank[r.parent_id] + 1 or -1}, -1, -1, "
            f"{r.x * 4}, {r.y * 4}, {r.z}, 8, AB, "
            for r in frame.itertuples()
        ]
        save(f"worm/nuclei/t{t + 1:03}-nuclei", [*nuclei, "3, 0, -1, -1, -1, 0, 0, 0.0, 0, , "])
    save("worm/nuclei/t005-nuclei", [])
    config = '<embryo><nuclei file="C:\\a\\worm.zip"/><resolution xyRes=".25" zRes="1"/></embryo>'
    save("worm/worm.xml", [config], key="acetree")
    with zipfile.ZipFile(tmp_path / "worm/worm.zip", "w") as archive:
        for file in sorted((tmp_path / "worm/nuclei").iterdir()):
            archive.write(file, f"nuclei/{file.name}")
    paths |= {"tgmm": tmp_path / "tgmm", "starrynite": tmp_path / "worm/nuclei"}

    data = struct.pack(">i", len(rows))
    data += b"".join(struct.pack("<3di7d", r.x, r.y, r.z, r.t, 4, 0, 0, 4, 0, 4, 4) for r in rows)
    data += struct.pack(">i", len(links))
    data += b"".join(struct.pack(">4i", a - 10, b - 10, 0, 0) for a, b in links)
    blocks = (
        b"\x7a" + struct.pack(">i", 600) + data[:600] + bytes([0x77, len(data) - 600]) + data[600:]
    )
    paths["mastodon"] = tmp_path / "mastodon/a.mastodon"
    with zipfile.ZipFile(paths["mastodon"], "w") as archive:
        archive.writestr("model.raw", b"\xac\xed\x00\x05" + blocks + b"\x74\x00\x01a")
        archive.writestr("project.xml", "<MamutProject><SpaceUnits>um</SpaceUnits></MamutProject>")

    save("01_GT/TRA/man_track.txt", ["1 0 1 0", "2  0 1 0", "3 2 3 1", "4 2 3 1"])
    for t, frame in family.groupby("t"):
        mask = np.zeros((40, 40, 72), np.uint16)
        for r in frame.itertuples():
            mask[int(r.z * 4), int(r.y * 4), int(r.x * 2) - 1 : int(r.x * 2) + 2] = r.track_id
        calibration = {
            "resolution": (2, 4),
            "metadata": {"axes": "ZYX", "spacing": 0.25, "unit": "um"},
        }
        path = tmp_path / f"01_GT/TRA/man_track{t:03}.tif"
        tifffile.imwrite(path, mask, imagej=True, compression="zlib", **calibration)
    paths["ctc"] = tmp_path / "01_GT"

    (tmp_path / "ours").mkdir()
    for suffix in ("parquet", "geff", "xml"):
        paths[suffix] = tmp_path / f"ours/a.{suffix}"
        write_tracks(family.drop(columns=["id", "parent_id"]).assign(radius=2.0), paths[suffix])
    return paths

"""The formats of the field's programs."""

import bz2
import json
import time

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from geff.core_io import write_arrays
from geff_spec import Axis, GeffMetadata
from skimage.measure import regionprops

from embryosim.models import read_tracks


def test_every_format_gives_the_same_family(samples, assert_family):
    for name, path in samples.items():
        assert_family(tracks := read_tracks(path))
        assert tracks.calibrated == (name not in ("table", "btrack", "napari", "mamut", "tgmm"))
    assert read_tracks(samples["trackmate-csv"]).frame_interval == 0.5
    assert read_tracks(samples["mastodon"]).attributes.radius.tolist() == pytest.approx([2] * 8)
    assert (read_tracks(samples["starrynite"]).attributes.radius == 1).all()


def test_any_part_of_a_format_leads_to_the_whole(samples, assert_family, tmp_path):
    parts = "trackmate trackmate/a_edges.csv mastodon/a-Link.csv tgmm/GMEMfinalResult_frame0001.xml"
    for part in [*parts.split(), "worm", "worm/worm.zip", "01_GT/TRA/man_track.txt", "."]:
        assert_family(read_tracks(tmp_path / part))


def test_links_under_another_name_are_asked_for(samples, assert_family, tmp_path):
    links = (tmp_path / "mastodon/a-Link.csv").rename(tmp_path / "other.csv")
    assert "links_file" in read_tracks(samples["mastodon-csv"]).notes[0]
    assert_family(read_tracks(samples["mastodon-csv"], links_file=str(links)))
    assert read_tracks(samples["napari"], links_file="").divisions == 0


def test_a_packed_table_is_found_and_finds_its_graph(samples, assert_family):
    packed = samples["napari"].with_suffix(".csv.bz2")
    packed.write_bytes(bz2.compress(samples["napari"].read_bytes()))
    samples["napari"].unlink()
    assert_family(tracks := read_tracks(packed.parent))
    assert read_tracks(packed).name == "a_data" and tracks.divisions == 1


def test_one_number_as_scale_keeps_the_proportions_of_tgmm(samples):
    plain = read_tracks(samples["tgmm"]).positions
    for scale in (0.5, (2.5, 0.5, 0.5)):
        assert read_tracks(samples["tgmm"], scale=scale).positions == pytest.approx(plain / 2)


def test_the_plain_export_of_trackmate(tmp_path):
    track = '<detection t="3" x="1" y="2" z="0"/><detection t="4" x="5" y="2" z="0"/>'
    units = 'spaceUnits="mm" frameInterval="30" timeUnits="sec"'
    particles = f"<particle>{track}</particle>" * 2
    (tmp_path / "a.xml").write_text(f"<Tracks {units}>{particles}</Tracks>")
    tracks = read_tracks(tmp_path / "a.xml")
    assert tracks.links.tolist() == [[0, 1], [2, 3]] and tracks.t.tolist() == [3, 4, 3, 4]
    assert tracks.positions[1].tolist() == [0, 2000, 5000] and tracks.frame_interval == 0.5


def test_merges_and_repeated_edges(samples):
    extra = '<Edge SPOT_SOURCE_ID="13" SPOT_TARGET_ID="17"/>' * 2
    path = samples["mamut"]
    path.write_text(path.read_text().replace("</Track>", extra + "</Track>"))
    links = read_tracks(path).links.tolist()
    assert len(links) == 7 and [3, 7] in links and [5, 7] in links


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_geff_axes_come_from_the_metadata(family, assert_family, tmp_path, zarr_format):
    axes = [
        Axis(name="a", type="space", unit="pixel", scale=2, scaled_unit="micrometer", offset=1),
        Axis(name="b", type="space", unit="nanometer"),
        Axis(name="c", type="space", unit="micrometer"),
        Axis(name="when", type="time", unit="second"),
    ]
    values = {"a": (family.z - 1) / 2, "b": family.y * 1e3, "c": family.x, "when": family.t * 30.0}
    write_arrays(
        tmp_path / "a.zarr/tracks",
        family.id.to_numpy(),
        {name: {"values": column.to_numpy(), "missing": None} for name, column in values.items()},
        family[["parent_id", "id"]].to_numpy()[2:],
        {},
        GeffMetadata(directed=True, axes=axes, node_props_metadata={}, edge_props_metadata={}),
        zarr_format=zarr_format,
    )
    zarr.open_group(tmp_path / "a.zarr", mode="a", zarr_format=zarr_format)
    assert_family(tracks := read_tracks(tmp_path / "a.zarr"))
    assert tracks.frame_interval == 0.5


@pytest.mark.parametrize("shape", [(9, 11), (3, 9, 11)])
def test_ctc_centroids_are_those_of_scikit_image(tmp_path, shape):
    mask = np.random.default_rng(0).integers(0, 6, shape, np.uint16)
    tifffile.imwrite(tmp_path / "mask000.tif", mask, photometric="minisblack")
    (tmp_path / "res_track.txt").write_text("".join(f"{i} 0 0 0\n" for i in range(1, 6)))
    expected = np.array([region.centroid for region in regionprops(mask)])
    assert read_tracks(tmp_path).positions[:, -len(shape) :] == pytest.approx(expected)


def test_nothing_in_a_file_is_run_or_followed(samples, tmp_path):
    marker = tmp_path / "marker"
    (tmp_path / "napari/a_graph.txt").write_text(f"{{3: [open({str(marker)!r}, 'w')]}}")
    xml = samples["mamut"]
    xml.write_text('<!DOCTYPE TrackMate [<!ENTITY a "b">]>' + xml.read_text())
    array = samples["geff"] / "nodes/props/x/values/.zarray"
    array.write_text(json.dumps(json.loads(array.read_text()) | {"compressor": {"id": "pickle"}}))
    for name, message in {
        "napari": "not of the form",
        "mamut": "DOCTYPE",
        "geff": "pickle",
    }.items():
        with pytest.raises(ValueError, match=message):
            read_tracks(samples[name])
    assert not marker.exists()


def test_a_claim_of_too_many_points_is_refused_unread(samples, tmp_path):
    array = samples["geff"] / "nodes/ids/.zarray"
    claim = {"shape": [10**9], "chunks": [10**6]}
    array.write_text(json.dumps(json.loads(array.read_text()) | claim))
    (tmp_path / "project").mkdir()
    (tmp_path / "project/model.raw").write_bytes(b"\xac\xed\x00\x05\x77\x04\x7f\xff\xff\xff")
    for path in (samples["geff"], tmp_path / "project"):
        with pytest.raises(ValueError, match="limit of 200,000,000"):
            read_tracks(path)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_mutations_give_valid_tracks_or_one_line(samples, mutate):
    for name, path in samples.items():
        folder = path if path.is_dir() else path.parent
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        files = [path] if name in ("parquet", "xml", "mastodon") else files
        rng = np.random.default_rng(0)
        for _ in range(20):
            file = files[rng.integers(len(files))]
            original, start = file.read_bytes(), time.process_time()
            file.write_bytes(mutate(original, rng))
            try:
                tracks = read_tracks(path)
            except (ValueError, OSError) as error:
                assert "\n" not in str(error) and path.name in str(error)
            else:
                assert np.isfinite(tracks.positions).all()
                assert (np.diff(tracks.t[tracks.links]) > 0).all()
            assert time.process_time() - start < 5
            file.write_bytes(original)


def counts(tracks):
    return len(tracks), len(tracks.links), tracks.divisions, len(np.unique(tracks.t))


def test_real_samples_have_the_expected_counts(shared):
    folder = shared / "data/formats"
    for row in pd.read_csv(folder / "expected.csv").itertuples():
        tracks = read_tracks(
            folder / row.path, **({"links_file": ""} if row.format == "napari" else {})
        )
        assert counts(tracks) == (row.points, row.links, row.divisions, row.frames), row.path
    assert counts(read_tracks(folder / "napari/example_track_data.csv"))[1:3] == (52492, 110)
    visible = read_tracks(folder / "trackmate-xml/FakeTracks.xml", visible_only=True)
    assert counts(visible)[:3] == (84, 82, 2)


@pytest.mark.parametrize(
    ("sample", "scale", "table"),
    [
        ("formats/starrynite/nuclei", (1, 0.254, 0.254), "tracks/worm.csv.gz"),
        ("formats/tgmm/pescoid", 0.6, "tracks/pescoid.csv.gz"),
        ("formats/mastodon/export.mastodon", None, "formats/mastodon-csv"),
        ("formats/ctc/01_RES", None, "formats/napari/hela_example_tracks.csv"),
    ],
)
def test_real_samples_have_the_positions_of_their_tables(shared, sample, scale, table):
    ours = read_tracks(shared / "data" / sample, scale=scale)
    theirs = read_tracks(shared / "data" / table)
    first = [np.sort(tracks.positions[tracks.t == 0], axis=0) for tracks in (ours, theirs)]
    assert first[0] == pytest.approx(first[1], abs=0.01)

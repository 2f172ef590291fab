"""The nuclei table in the formats of other programs, and back."""

import ast
from xml.etree import ElementTree

import geff
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from geff.validate.data import ValidationConfig
from hypothesis import given, settings
from hypothesis import strategies as st

from embryosim.models import (
    EmbryoModel,
    ImageInfo,
    check_tracks_path,
    napari_tracks,
    read_tracks,
    write_napari,
    write_tracks,
)

SUFFIXES = [".parquet", ".csv", ".geff", ".xml"]
EVERY_CHECK = ValidationConfig(graph=True, sphere=True, tracklet=True, lineage=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), first=st.integers(0, 1), shuffle=st.booleans())
def test_a_table_comes_back_unchanged(
    random_nuclei, tmp_path_factory, suffix, seed, first, shuffle
):
    table = random_nuclei(seed, founders=5).query("t >= @first")
    table = (table.sample(frac=1, random_state=0) if shuffle else table).reset_index(drop=True)
    write_tracks(table, path := tmp_path_factory.mktemp("tracks") / f"a{suffix}")
    tracks = read_tracks(path)
    back = tracks.nuclei.astype({"voxel_x": np.float32})
    pd.testing.assert_frame_equal(back, table, check_exact=True)
    assert (tracks.nuclei.voxel_x == table.voxel_x).all()
    assert sorted(tracks.links.tolist()) == sorted(read_tracks(table).links.tolist())
    assert tracks.calibrated and not tracks.notes


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_one_table_gives_the_same_bytes(random_nuclei, tmp_path, suffix):
    contents = []
    for folder in (tmp_path / "1", tmp_path / "2"):
        folder.mkdir()
        write_tracks(random_nuclei(0), folder / f"a{suffix}")
        contents.append([path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()])
    assert contents[0] == contents[1]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_more_than_65535_tracks(tmp_path, suffix):
    ids = np.arange(1, 70_001)
    table = pd.DataFrame({"track_id": ids, "t": (ids > 2) * 1, "z": 0.0, "y": 0.0, "x": ids / 7})
    table = table.assign(parent_track_id=table.t * (1 + ids % 2), radius=1.0)
    write_tracks(table, tmp_path / f"a{suffix}")
    tracks = read_tracks(tmp_path / f"a{suffix}")
    assert np.array_equal(tracks.attributes.track_id, ids) and len(tracks.links) == 69_998


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_later_version_is_refused(random_nuclei, tmp_path, suffix):
    write_tracks(random_nuclei(0).assign(embryosim_format=2), tmp_path / f"a{suffix}")
    with pytest.raises(ValueError, match="format version 2"):
        read_tracks(tmp_path / f"a{suffix}")


def test_an_unknown_suffix_is_refused():
    with pytest.raises(ValueError, match=r"a\.xlsx.*\.parquet"):
        check_tracks_path("a.xlsx")


def test_text_stays_text(random_nuclei, tmp_path):
    table = random_nuclei(0).assign(fate="=1+1")
    table.loc[:2, "fate"] = ["'=a", 'b,"c" <&> é', None]
    for suffix in SUFFIXES:
        write_tracks(table, tmp_path / f"a{suffix}")
        assert read_tracks(tmp_path / f"a{suffix}").nuclei.fate.equals(table.fate)
    assert pd.read_csv(tmp_path / "a.csv").fate[3] == "'=1+1"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_table_of_a_model_comes_back(family, tmp_path, suffix):
    model = EmbryoModel(family, random_seed=0)
    model.run_model()
    write_tracks(model.nuclei, tmp_path / f"a{suffix}")
    assert read_tracks(tmp_path / f"a{suffix}").nuclei.to_dict() == model.nuclei.to_dict()


def test_geff_passes_its_own_reader(random_nuclei, tmp_path):
    write_tracks(table := random_nuclei(1), path := tmp_path / "a.geff")
    graph, metadata = geff.read(path, data_validation=EVERY_CHECK)
    assert metadata.track_node_props == {"tracklet": "track_id", "lineage": "lineage_id"}
    assert metadata.node_props_metadata["radius"].unit == "micrometer"
    assert [(axis.name, axis.unit) for axis in metadata.axes] == [
        ("t", "frame"),
        *((axis, "micrometer") for axis in "zyx"),
    ]
    assert len(graph) == len(table) and nx.is_branching(graph)
    assert nx.number_weakly_connected_components(graph) == 3
    for a, b in ((graph.nodes[a], graph.nodes[b]) for a, b in graph.edges):
        assert b["t"] == a["t"] + 1 and a["track_id"] in (b["track_id"], b["parent_track_id"])


def test_a_tracklet_of_geff_runs_on_through_an_only_child(family, tmp_path):
    table = family.query("track_id != 4").assign(fate="lost", radius=1.0)
    write_tracks(table, path := tmp_path / "a.geff")
    graph, metadata = geff.read(path, data_validation=EVERY_CHECK)
    name = metadata.track_node_props["tracklet"]
    assert [graph.nodes[node][name] for node in range(1, 7)] == [1, 2, 1, 2, 1, 1]
    assert set(read_tracks(path).nuclei) == {*table, "embryosim_format"}


def test_trackmate_finds_what_its_reader_needs(random_nuclei, tmp_path):
    table = random_nuclei(1).query("t >= 1")
    name = 'a "<b>" & c.tif'
    image = ImageInfo(
        file=name, shape=(4, 5, 6), voxel_size=(2, 1, 0.5), origin=(0, 0, 7), first_frame=1
    )
    write_tracks(table, tmp_path / "a.xml", image=image)
    root = ElementTree.parse(tmp_path / "a.xml").getroot()
    for element in (
        *(f"Model/FeatureDeclarations/{kind}Features" for kind in ("Spot", "Edge", "Track")),
        *(f"Settings/AnalyzerCollection/{kind}Analyzers" for kind in ("Spot", "Edge", "Track")),
        *(f"Settings/{kind}FilterCollection" for kind in ("Spot", "Track")),
        *(f"Settings/{kind}Settings" for kind in ("Basic", "Detector", "Tracker")),
        *("Settings/InitialSpotFilter", "GUIState", "DisplaySettings"),
    ):
        assert root.find(element) is not None
    data = root.find("Settings/ImageData").attrib
    assert (data["filename"], data["width"], data["voxeldepth"]) == (name, "6", "2.0")

    declared = {feature.get("feature") for feature in root.find(".//SpotFeatures")}
    for frame in root.iter("SpotsInFrame"):
        for spot in frame:
            row = table.iloc[int(spot.get("ID"))]
            assert set(spot.attrib) == declared | {"ID"}
            assert int(frame.get("frame")) == int(spot.get("FRAME")) == row.t - 1
            assert float(spot.get("POSITION_X")) == row.x - 7
    lineages = [
        nx.Graph((edge.get("SPOT_SOURCE_ID"), edge.get("SPOT_TARGET_ID")) for edge in track)
        for track in root.iter("Track")
    ]
    assert all(map(nx.is_tree, lineages))
    assert nx.number_connected_components(nx.union_all(lineages)) == len(lineages)
    shown = [track.get("TRACK_ID") for track in root.iter("TrackID")]
    assert shown == [track.get("TRACK_ID") for track in root.iter("Track")]


def test_links_edited_in_trackmate_count(samples):
    lines = samples["xml"].read_text().splitlines()
    samples["xml"].write_text("\n".join(line for line in lines if 'TARGET_ID="5"' not in line))
    tracks = read_tracks(samples["xml"])
    assert tracks.divisions == 0 and tracks.nuclei is None and "edited" in tracks.notes[0]


def test_napari_gets_sorted_rows_and_only_parents_that_it_holds(family, assert_family, tmp_path):
    data, graph = napari_tracks(family)
    assert list(data) == ["track_id", "t", "z", "y", "x"] and graph == {3: [1], 4: [1]}
    assert data.track_id.tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
    assert napari_tracks(family.query("t >= 2"))[1] == {}
    write_napari(family, tmp_path / "a.csv", tmp_path / "a_graph.txt")
    assert ast.literal_eval((tmp_path / "a_graph.txt").read_text()) == graph
    assert_family(read_tracks(tmp_path / "a.csv"))

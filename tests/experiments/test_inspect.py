import json

from embryosim.models import EmbryoModel, learned_values, read_tracks

TABLE = "id,parent_id,t,z,y,east\n1,,0,0,0,1\n2,1,1,0,0,0\n3,1,1,0,3,4\n4,2,3,1,0,0\n5,,3,1,0,2\n"


def test_inspect_counts_the_tracks_as_read(run, tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    command = ["inspect", str(tmp_path / "a.csv"), "--set", "columns.x=east"]
    facts = json.loads(run(*command, "--set", "scale=2,1,1", "--json")[1])
    counts = {"points": 5, "links": 3, "divisions": 1, "frames": 3, "gaps": 1, "unlinked": 1}
    assert {name: facts[name] for name in counts} == counts
    assert facts["extent"] == [2, 3, 4] and facts["spacing"] == [None, 2]
    assert facts["calibrated"] and "radius" in facts["derived"]
    text = run(*command)[1]
    assert "divisions  1" in text and "no unit of length" in text


def test_derived_values_are_those_of_the_flattened_and_resized_embryo(run, small_tracks):
    settings = {"flatten": True, "neighbour_distance": 50}
    options = ["--set", "flatten=true", "--set", "neighbour_distance=50", "--json"]
    facts = json.loads(run("inspect", small_tracks, *options)[1])
    wanted = EmbryoModel(small_tracks, **settings).learned.summary()
    assert facts["derived"] == learned_values(read_tracks(small_tracks), **settings) == wanted
    assert facts["estimated"]["shape"][0] == 1
    assert "flattened" in " ".join(facts["notes"])

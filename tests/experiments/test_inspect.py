import json

from typer.testing import CliRunner

from embryosim.experiments.cli import app

TABLE = "id,parent_id,t,z,y,east\n1,,0,0,0,1\n2,1,1,0,0,0\n3,1,1,0,3,4\n4,2,3,1,0,0\n5,,3,1,0,2\n"


def test_inspect_counts_the_tracks_as_read(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    command = ["inspect", str(tmp_path / "a.csv"), "--set", "columns.x=east"]
    facts = json.loads(CliRunner().invoke(app, [*command, "--set", "scale=2,1,1", "--json"]).stdout)
    counts = {"points": 5, "links": 3, "divisions": 1, "frames": 3, "gaps": 1, "unlinked": 1}
    assert {name: facts[name] for name in counts} == counts
    assert facts["extent"] == [2, 3, 4] and facts["spacing"] == [None, 2]
    assert facts["calibrated"] and "radius" in facts["derived"]
    text = CliRunner().invoke(app, command).stdout
    assert "divisions  1" in text and "no unit of length" in text

import shutil

import numpy as np

from embryosim.experiments import Config, Dataset, generate


def test_names_stay_text_in_the_report(small_tracks, tmp_path):
    named = shutil.copy(small_tracks, tmp_path / "<b onload=x> & co.csv")
    generate(Config(tracks=named, frames=":3", voxel_size=(2, 1, 1)), tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "&lt;b onload=x&gt; &amp; co" in page and "<b onload" not in page


def test_the_report_describes_what_was_rendered(run, small_tracks, tmp_path):
    options = ["--preset", "hard", "--frames", "4:6", "--voxel-size", "0.5,0.5", "-o", tmp_path]
    assert "needs Z,Y,X" in run("generate", small_tracks, *options)[0]
    assert run("generate", small_tracks, *options, "--shape", "40,50")[0] == 0
    labels, page = Dataset(tmp_path).labels(), (tmp_path / "report.html").read_text("utf-8")
    counts = " to ".join(dict.fromkeys(str(len(np.unique(frame)) - 1) for frame in labels))
    assert labels[0].shape == (40, 50)
    assert f">{counts} in the field (" in page and ">hard<" in page and ">2 of 8 (t = 4" in page

import pandas as pd
import pytest

from embryosim.models import fidelity, read_tracks

COMMON = {"radius": (0.35, 0.5), "speed": (0.88, 1.12), "flow": (0.9, 9)}
CURATED = {"count_error": (0, 0.01), "shape": (0, 0.75), "cycle": (0.85, 1.15), "exits": (0, 0.02)}
UNCURATED = {"count_error": (0, 0.08), "shape": (0, 1.1), "exits": (0, 0.1)}


@pytest.mark.parametrize(
    "name", ["ascidian-pm02", "ascidian-pm03", "ascidian-pm04", "worm", "pescoid"]
)
def test_real_embryos_are_matched(run, shared, name):
    tracks = read_tracks(shared / f"data/tracks/{name}.csv.gz")
    for fraction in (0.25, 0.75):
        figures = fidelity(tracks, run(tracks, fraction=fraction).nuclei, fraction=fraction)
        for figure, (low, high) in (COMMON | (UNCURATED if name == "pescoid" else CURATED)).items():
            assert low <= figures[figure] <= high, (figure, fraction)


@pytest.mark.parametrize("preset", [None, "paper"])
def test_our_figures_are_the_referees(run, shared, referee, linking_referee, preset):
    path = shared / "data/tracks/ascidian-pm04.csv.gz"
    nuclei = run(path, fraction=0.5, preset=preset).nuclei
    ours, theirs = (
        fidelity(path, nuclei, fraction=0.5),
        referee.score(pd.read_csv(path), nuclei, 0.5),
    )
    assert ours.pop("shape") == pytest.approx(theirs.pop("shape"), rel=0.1)
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=0.0011)
    for name, both in linking_referee.score(pd.read_csv(path), nuclei).items():
        assert [ours[f"real_{name}"], ours[name]] == pytest.approx(both, abs=0.006)


def test_every_sample_format_can_be_simulated(run, shared):
    for path in pd.read_csv(shared / "data/formats/expected.csv").path:
        if not path.startswith(("ctc/01", "imaris/Demo", "napari/example")):
            tracks = read_tracks(shared / "data/formats" / path)
            figures = fidelity(tracks, run(tracks).nuclei)
            assert figures["count_error"] < 0.1, path
            assert 0.5 < figures.get("speed", 1) <= 2, path

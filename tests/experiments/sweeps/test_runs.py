"""A sweep's plan, and single runs in this process."""

import sys
from functools import partial

import pytest

from embryosim.experiments import Benchmark, Config, evaluate
from embryosim.experiments.sweeps.measuring import Measurement
from embryosim.experiments.sweeps.plan import read_plan
from embryosim.models import EmbryoModel, fidelity
from embryosim.segmentation import segment

OWN_IMAGES = {"images": "images", "labels": "labels"}


@pytest.fixture
def scores(project, monkeypatch, tmp_path_factory):
    monkeypatch.chdir(project)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(**content):
        plan = read_plan(content)
        scratch = (tmp_path_factory.mktemp("scratch") for _ in plan.runs)
        return [Measurement(run, next(scratch)).scores() for run in plan.runs]

    return run


def test_the_grid_is_a_product_with_the_same_seeds_at_each_point():
    grid = {"photons": [10, 20], "segmentation": {"method": ["otsu"]}, "preset": ["easy", "hard"]}
    settings = {"seed": 5, "preset": "paper"}
    runs = read_plan({"grid": grid, "settings": settings, "replicates": 2}).runs
    assert [run.config.seed for run in runs] == [5, 6] * 4
    assert len({run.id for run in runs}) == 8
    assert runs[-1].config == Config(preset=["paper", "hard"], photons=20, seed=6)
    assert runs[-1].options["segmentation"] == {"method": "otsu"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"grid": {"photon": [1]}}, "did you mean specimen.photons"),
        ({"grid": {"photons": 3}}, "needs a list"),
        ({"grid": {"photons": [3, 3]}}, "twice"),
        ({"grid": {"photons": [3], "specimen.photons": [4]}}, "twice"),
        ({"grid": {"fraction": [-1]}}, "fraction cannot be -1"),
        ({"grid": {"photons": range(1000), "dark": range(1000)}}, "limit of 100,000"),
        ({"photons": 3}, r"under \[settings\] or \[grid\]"),
        ({"settings": {"replicates": 3}}, "at the top"),
        ({"command": "run {images}"}, "no shell"),
        ({"command": ["run"], "grid": {"command.level": [1]}}, "needs {level}"),
        ({"grid": {"tracker.reach": [1]}}, "there is none"),
        ({"segmenter": "truth", "grid": {"segmenter": ["default"]}}, "both at the top"),
        ({"grid": {"segmenter": [lambda a: a, lambda a: -a]}}, "called <lambda>"),
        ({"grid": {"segmenter": ["default", "truth"]}}, "needs a `tracker`"),
        ({"segmenter": "mine"}, "FILE.py:NAME"),
        ({"score": "embryo", "grid": {"photons": [1]}}, "embryo alone"),
        ({**OWN_IMAGES, "grid": {"photons": [1]}}, "its own images"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused_at_once(content, cause):
    with pytest.raises(ValueError, match=cause):
        read_plan(content)


def test_a_run_depends_on_the_content_of_its_files(project, monkeypatch, renderer):
    monkeypatch.chdir(project)
    ids = set()
    for name in ("calls.txt", "calls.txt", "mine.py", "tracks.csv"):
        with (project / name).open("a") as file:
            file.write("\n")
        ids.add(read_plan({"segmenter": "mine.py:threshold", "settings": renderer}).runs[0].id)
    assert len(ids) == 3


def test_a_run_is_segment_then_evaluate(scores, renderer):
    (found,) = scores(settings=renderer | {"method": "otsu", "seed": 3})
    benchmark = Benchmark(Config(**renderer, seed=3))
    images = benchmark.images[:, 0].compute()
    labels = [segment(image, spacing=(1.5, 1, 1), method="otsu") for image in images]
    wanted = evaluate(benchmark, labels).scores
    assert {name: found[name] for name in wanted} == wanted and wanted["f1"] > 0.5


def test_the_embryo_alone_is_scored_by_fidelity(scores):
    (found,) = scores(score="embryo", settings={"tracks": "tracks.csv", "fraction": 0.5})
    model = EmbryoModel("tracks.csv", fraction=0.5, random_seed=0)
    model.run_model()
    assert found.pop("seconds") > 0
    assert found == fidelity("tracks.csv", model.nuclei, fraction=0.5)


@pytest.mark.parametrize("segmenter", ["truth", "mine.py:threshold"])
def test_a_tracker_links_the_detections(scores, renderer, segmenter):
    grid = {"tracker.reach": [0.2, 5]}
    short, enough = scores(
        segmenter=segmenter, tracker="mine.py:nearest", settings=renderer, grid=grid
    )
    assert short["link_recall"] < 0.1 and enough["link_recall"] == 1


def test_a_command_gets_its_text_as_it_is(scores, renderer, project):
    code = (
        "import sys, shutil; open('seen.txt', 'w').write(sys.argv[3]);"
        "shutil.copytree(sys.argv[1] + '_GT/TRA', sys.argv[2], dirs_exist_ok=True)"
    )
    text = "a b; echo $HOME > touched {images}"
    command = [sys.executable, "-c", code, "{images}", "{result}", "{text} {voxel_size}"]
    (found,) = scores(command=command, settings=renderer | {"command.text": text})
    assert found["TRA"] == found["SEG"] == 1
    assert (project / "seen.txt").read_text() == f"{text} 1.5,1.0,1.0"
    with pytest.raises(ValueError, match="ended with status 1: no licence"):
        scores(command=[sys.executable, "-c", "exit('no licence')"], **OWN_IMAGES)


def test_own_images_are_scored_against_their_labels(scores):
    right, wrong = scores(
        segmenter="mine.py:threshold", grid={"segmenter.level": [0.5, 2]}, **OWN_IMAGES
    )
    assert (right["f1"], wrong["f1"], right["frames"]) == (1, 0, 2)


def test_a_run_depends_on_the_links_beside_its_tracks(project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "points.csv").write_text("track_id,t,z,y,x\n1,0,0,0,0\n2,1,0,0,1\n3,1,0,0,9\n")
    ids = set()
    for graph in ("{2: [1]}", "{2: [1], 3: [1]}"):
        (project / "points_graph.txt").write_text(graph)
        ids.add(read_plan({"settings": {"tracks": "points.csv"}}).runs[0].id)
    assert len(ids) == 2


def test_a_run_depends_on_the_values_that_its_function_holds():
    def above(level):
        return lambda image: image > level

    functions = [
        above(1),
        above(1),
        above(2),
        partial(segment, rounds=1),
        partial(segment, rounds=2),
    ]
    assert len({read_plan({"segmenter": function}).runs[0].id for function in functions}) == 4


def test_segmenters_and_trackers_are_axes(scores, renderer):
    grid = {
        "segmenter": [
            "truth",
            "default",
            {"use": "mine.py:threshold", "level": 2, "name": "blind"},
        ],
        "tracker": ["mine.py:nearest", {"use": "mine.py:nearest", "reach": 0.01}],
    }
    content = {"grid": grid, "settings": renderer | {"method": "otsu", "preset": "easy"}}
    points = [tuple(run.point.values()) for run in read_plan(content).runs]
    assert points[::5] == [("truth", "mine.py:nearest"), ("blind", "mine.py:nearest reach=0.01")]
    assert [found["link_recall"] > 0.5 for found in scores(**content)] == [1, 0, 1, 0, 0, 0]

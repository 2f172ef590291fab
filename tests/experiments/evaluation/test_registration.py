import json
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from embryosim.experiments import Config, evaluate_registration, generate


@pytest.fixture(scope="module")
def dataset(small_tracks, tmp_path_factory):
    config = Config(tracks=small_tracks, frames="3:5", views=(0, 90, 180), voxel_size=(4, 2, 2))
    config = config.updated(angle_error=(0, 0, 5), shift_error=(0, 3, 0), time_lag=0.2, jitter=1)
    config = config.updated(formats="bigstitcher", membrane_photons=1, track_formats=())
    return generate(config, tmp_path_factory.mktemp("registration") / "data")


def test_the_stages_errors_come_out_at_their_size(dataset, run):
    folder = dataset.folder
    code, printed = run("evaluate", folder, folder / "dataset.xml", "--task=registration", "--json")
    scores = json.loads(printed)
    second, third = scores["views"]
    assert not code and scores["registration_error"] == pytest.approx(scores["nominal_error"])
    for view, wanted in ((second, (0, 3)), (third, (5, 0))):
        assert (view["angle_error"], view["shift_error"]) == pytest.approx(wanted, abs=1e-6)
    assert (second["registration_error"], second["largest_error"]) == pytest.approx((3, 3))
    assert third["motion"] == pytest.approx(2 * second["motion"]) and second["motion"] > 0
    assert evaluate_registration(folder, folder / "dataset_true.xml").scores["largest_error"] < 1e-6


def test_a_turn_moves_each_nucleus_along_its_chord_in_any_shared_space(dataset):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([0, 2, 0], degrees=True).as_matrix()
    matrices = np.array([np.eye(4), turn, turn]) @ np.linalg.inv(dataset.affines)
    nuclei = dataset.nuclei.query("label > 0")
    radii = np.hypot(nuclei["z"] + nuclei["drift_z"], nuclei["x"] + nuclei["drift_x"])
    elsewhere = np.vstack([np.random.default_rng(0).normal(size=(3, 4)), [0, 0, 0, 1]])
    for space in (np.eye(4), elsewhere):
        scores = evaluate_registration(dataset, space @ matrices).scores
        assert scores["registration_error"] == pytest.approx(2 * np.sin(np.pi / 180) * radii.mean())
        assert scores["angle_error"] == pytest.approx(2)


def test_bigstitcher_puts_its_transform_first_and_counts_in_pixels(dataset, tmp_path):
    project = ElementTree.parse(dataset.folder / "dataset_true.xml")
    for number, name in enumerate(project.iterfind(".//ViewSetup/name")):
        name.text = str(number)
    found = (
        "<ViewTransform type='affine'><affine>1 0 0 1.5 0 1 0 0 0 0 1 -2</affine></ViewTransform>"
    )
    project.find(".//ViewRegistration[@setup='2'][@timepoint='1']").insert(
        0, ElementTree.XML(found)
    )
    project.find(".//MissingViews").append(
        ElementTree.XML("<MissingView timepoint='0' setup='4'/>")
    )
    project.write(tmp_path / "dataset.xml")
    evaluation = evaluate_registration(dataset, tmp_path / "dataset.xml")
    frames = evaluation.frames[["t", "view", "registration_error"]].round(6)
    assert frames.to_numpy().tolist() == [[0, "02", 0], [1, "02", 5], [1, "03", 0]]
    assert "left out" in evaluation.notes[0]


def test_files_of_matrices_are_compared(dataset, run, tmp_path):
    true, nominal = np.linalg.inv([dataset.affines, dataset.nominal_affines])
    np.save(tmp_path / "true.npy", [true, true])
    np.savetxt(tmp_path / "nominal.csv", nominal[:, :3].reshape(3, 12), delimiter=",", header="zyx")
    (tmp_path / "inverted.json").write_text(json.dumps(dataset.affines.tolist()))
    files, output = sorted(tmp_path.iterdir()), tmp_path / "out"
    code, printed = run("evaluate", dataset.folder, *files, "--task", "registration", "-o", output)
    assert not code and "inverted.json: The error would be" in printed
    assert printed.splitlines()[1].endswith("0.000 *") and printed.splitlines()[1].count("*") == 1
    scores = json.loads((output / "scores.json").read_text())["results"]["nominal.csv"]
    assert scores["registration_error"] == pytest.approx(scores["nominal_error"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", "<TrackMate/>", "no project"),
        ("a.xml", "<SpimData><a", "damaged"),
        ("a.xml", "<SpimData/>", "0 views"),
        ("a.txt", "1 0 0", "3 numbers"),
        ("a.txt", "0 " * 36, "cannot be inverted"),
        ("a.txt", "1 " * 48, "last row"),
        ("a.json", "[[1, 2]]", "shape"),
    ],
)
def test_bad_files_are_refused(dataset, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        evaluate_registration(dataset, tmp_path / name)

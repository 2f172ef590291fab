import os
import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
import tifffile

from embryosim.experiments import Benchmark, Config
from embryosim.experiments.app.parts.part import parts_in
from embryosim.models import track_table, zebrafish

PATIENCE = 300  # seconds, enough to compile the kernels on a busy machine


@pytest.fixture(scope="session")
def tracks_file(tmp_path_factory):
    """A small embryo of 12 frames, from 40 to 90 nuclei."""
    path = tmp_path_factory.mktemp("tracks") / "small.csv"
    tracks = zebrafish(frames=12, first_count=40, last_count=90, yolk_radius=50)
    track_table(tracks).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def video(tmp_path_factory, tracks_file):
    """Every other frame of a small 2D video, and the tracks of all its frames."""
    folder = tmp_path_factory.mktemp("video")
    config = Config(tracks=tracks_file, flatten=True, fraction=0.4, voxel_size=(1, 1), radius=4)
    benchmark = Benchmark(config.updated(frames="0:7"))
    (folder / "images").mkdir()
    files = [folder / "images" / f"t{t:03d}.tif" for t in range(0, 7, 2)]
    for file in files:
        image = benchmark.renderer.frame(int(file.stem[1:]), 0).render().image[0]
        tifffile.imwrite(file, image, imagej=True, resolution=(1, 1), metadata={"unit": "um"})
    columns = ["track_id", "parent_track_id", "t", "y", "x"]
    benchmark.tracks()[columns].to_csv(folder / "tracks.csv", index=False)
    return SimpleNamespace(files=files, folder=folder / "images", tracks=folder / "tracks.csv")


@pytest.fixture(scope="session")
def site(tmp_path_factory, tracks_file):
    """The one server of all browser tests. It must end without a traceback."""
    pytest.importorskip("solara")
    folder = tmp_path_factory.mktemp("site")
    main = "from embryosim.experiments.commands.cli import main; main()"
    command = [sys.executable, "-c", main, "app", tracks_file, "--set", "voxel_size=3,1.5,1.5"]
    command += ["--port", "0", "--no-browser", "-o", "out"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (url := re.search(r"http://\S+", said)):
                said += server.stderr.readline() or pytest.fail(said)
            yield SimpleNamespace(url=url[0], folder=folder, patience=PATIENCE)
            if os.name == "posix":
                server.send_signal(signal.SIGINT)
                assert "Traceback" not in server.communicate(timeout=PATIENCE)[1]
                assert server.returncode == 0
        finally:
            server.kill()


class User:
    """Works a session as its page would, without a browser."""

    def __init__(self, session):
        self.session = session

    @property
    def config(self):
        return self.session.experiment.scene.config

    @property
    def error(self):
        return self.session.notice.state.get("error")

    @property
    def view(self):
        return self.session.tab.view.state

    def _find(self, kind, label):
        tab, forms = self.session.tab, self.session.forms
        for part in parts_in(*tab.sidebar, *tab.main, forms.differences, forms.download):
            for item in part.state.get(kind, [part.state] * (part.script == kind)):
                if item["label"].partition(",")[0] == label:
                    return part, item
        raise LookupError(label)

    def send(self, part, *pieces, **message):
        return self.session.receive(part, message, list(pieces))

    def open_tab(self, name):
        self.send(self.session, open=name)

    def control(self, label):
        return self._find("controls", label)[1]

    def enter(self, label, text):
        """Return why the entry was refused, if it was."""
        form, control = self._find("controls", label)
        self.send(form, name=control["name"], text=text)
        return self.control(label).get("refusal")

    def press(self, label):
        answer = self.send(self._find("actions", label)[0], label=label)
        if self.session.tab.job:
            self.session.tab.job.wait()
        return answer

    def upload(self, label, files):
        chooser = self._find("chooser", label)[0]
        self.send(chooser, names=list(files), size=1)
        for number, content in enumerate(files.values()):
            self.send(chooser, content, file=number)
        self.send(chooser, done=True)

    def step(self, count=1):
        for _ in range(count):
            self.session.step()
        self.session.tab.refresh()


@pytest.fixture
def user(tmp_path, tracks_file, monkeypatch):
    """Start a session on the small embryo. It draws at once, not in the background."""
    pytest.importorskip("solara")
    from embryosim.experiments.app.launch import Launch
    from embryosim.experiments.app.session import Session

    monkeypatch.setattr("embryosim.experiments.app.tabs.tab.Refresher", lambda draw: draw)

    def start(config=None, **options):
        config = config or Config(tracks=tracks_file, voxel_size=(4, 2, 2), track_formats=[])
        return User(Session(Launch(config, tmp_path / "out", **options)))

    return start

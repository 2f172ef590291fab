"""`embryosim app` refuses in one line."""

import socket
import subprocess
import sys

import pytest


def refusal(*arguments, before=""):
    main = f"import sys\n{before}\nfrom embryosim.experiments.commands.cli import main; main()"
    command = [sys.executable, "-c", main, "app", "--no-browser", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert result.returncode == 1
    [line] = result.stderr.strip().splitlines()
    return line


def test_without_the_extra():
    assert "pip install '.[app]'" in refusal(before="sys.modules['solara'] = None")


def test_a_port_that_is_taken():
    pytest.importorskip("solara")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another with --port" in refusal("--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gone.csv", "no such file"),
        ("--video gone", "no such file"),
        ("--agent-class mine.py", "FILE.py:CLASS"),
        ("--agent-class mine.py:Other", "no subclass"),
        ("--agent-class broken.py:Cell", "NameError"),
    ],
)
def test_what_cannot_be_opened(run, tmp_path, monkeypatch, arguments, cause):
    pytest.importorskip("solara")
    monkeypatch.setattr("embryosim.experiments.app.server._SOLARA", {})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("class Other: pass")
    (tmp_path / "broken.py").write_text("class Cell(Nucleus): pass")
    assert cause in run("app", "--no-browser", "--port", "0", *arguments.split())[0]

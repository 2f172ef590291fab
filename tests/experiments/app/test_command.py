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


def test_tracks_that_are_missing(tmp_path):
    pytest.importorskip("solara")
    assert "no such file" in refusal(tmp_path / "gone.csv", "--port", "0")

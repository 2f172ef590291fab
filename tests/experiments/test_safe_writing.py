import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tifffile
from distributed import Client, LocalCluster

from embryosim.agents.support.output.folder import OutputFolder
from embryosim.experiments import (
    Benchmark,
    Config,
    Dataset,
    Workers,
    generate,
    read_config,
)
from embryosim.experiments.config.files import config_text
from embryosim.experiments.generation import cluster as cluster_module
from embryosim.experiments.generation.sizes import dataset_bytes

SMALL = {"voxel_size": (2, 1, 1), "track_formats": ()}


@pytest.fixture(scope="module")
def benchmark(small_tracks):
    settings = {
        "voxel_size": (0.26, 0.3, 2),
        "shape": (134, 135, 32),
        "formats": ("ctc", "ome-zarr"),
    }
    return Benchmark(Config(tracks=small_tracks, **settings))


@pytest.fixture(scope="module")
def expected(benchmark, tmp_path_factory, contents):
    folder = tmp_path_factory.mktemp("expected")
    generate(benchmark, folder, workers=Workers(threads=1))
    return contents(folder)


def differences(found, expected):
    return sorted(name for name in found | expected if found.get(name) != expected.get(name))


def check_nothing_partial_looks_whole(found, expected):
    visible = {
        name: data for name, data in found.items() if "/." not in f"/{name}" or ".geff/" in name
    }
    assert [name for name in visible if visible[name] != expected.get(name)] == []
    for store in ("01.ome.zarr/", "01_RAW.ome.zarr/"):
        counts = [sum(name.startswith(store) for name in files) for files in (found, expected)]
        assert counts[0] in (0, counts[1])


def test_any_number_of_threads_gives_the_same_bytes(benchmark, expected, tmp_path, contents):
    generate(benchmark, tmp_path, workers=Workers(threads=5))
    assert differences(contents(tmp_path), expected) == []


def test_the_printed_size_is_a_slight_overestimate(small_tracks, tmp_path, contents):
    benchmark = Benchmark(Config(tracks=small_tracks))
    generate(benchmark, tmp_path)
    size = sum(map(len, contents(tmp_path).values()))
    assert size < dataset_bytes(benchmark.config, benchmark.renderer, benchmark.frames) < 1.3 * size


def test_a_killed_run_carries_on_to_the_same_bytes(benchmark, expected, tmp_path, contents):
    (tmp_path / "run.toml").write_text(config_text(benchmark.config), "utf-8")
    out, program = tmp_path / "out", "from embryosim.experiments.commands.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        program,
        "generate",
        "--config",
        tmp_path / "run.toml",
        "-o",
        out,
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (out / "01" / "t002.tif").exists():
            time.sleep(0.002)
        process.kill()
    check_nothing_partial_looks_whole(contents(out), expected)
    with pytest.raises(ValueError, match="unfinished"):
        Dataset(out)
    kept = (out / "01" / "t002.tif").stat().st_mtime_ns
    generate(benchmark, out)
    assert differences(contents(out), expected) == []
    assert (out / "01" / "t002.tif").stat().st_mtime_ns == kept


def test_a_disk_that_fills_again_and_again(benchmark, expected, tmp_path, contents, monkeypatch):
    """Each attempt fails at a later move of a file into its place."""
    allowed = 0

    def failing(move):
        def move_or_fail(self, target):
            nonlocal allowed
            if ".zarr" not in str(self.parent) and (allowed := allowed - 1) < 0:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return move(self, target)

        return move_or_fail

    monkeypatch.setattr(Path, "replace", failing(Path.replace))
    monkeypatch.setattr(Path, "rename", failing(Path.rename))
    for allowed in (0, 3, 14, 21, 1, 2, 5):  # noqa: B007
        with suppress(OSError):
            generate(benchmark, tmp_path)
        check_nothing_partial_looks_whole(contents(tmp_path), expected)
    monkeypatch.undo()
    generate(benchmark, tmp_path)
    assert differences(contents(tmp_path), expected) == []


def test_a_cluster_that_loses_a_worker_writes_the_same_bytes(
    benchmark, expected, tmp_path, contents
):
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        victims = [next(iter(client.run(os.getpid).values()))]

        def kill_halfway(done, total):
            if victims and done >= total / 2:
                os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

        generate(
            benchmark,
            tmp_path,
            workers=Workers(scheduler=cluster.scheduler_address),
            progress=kill_halfway,
        )
    assert not victims and differences(contents(tmp_path), expected) == []


def test_local_workers_write_the_same_bytes(benchmark, expected, tmp_path, contents):
    generate(benchmark, tmp_path, workers=Workers(processes=1, threads=2))
    assert differences(contents(tmp_path), expected) == []


def test_the_command_writes_the_same_bytes_with_workers(small_tracks, tmp_path, contents):
    program = [sys.executable, "-c", "from embryosim.experiments.commands.cli import main; main()"]
    for name, options in {"threads": [], "workers": ["--workers", "2"]}.items():
        job = ["generate", small_tracks, "--frames", "2:4", "-o", tmp_path / name, *options]
        ended = subprocess.run([*program, *job], check=True, capture_output=True, text=True)
        assert "Warning" not in ended.stderr and "Traceback" not in ended.stderr
    assert differences(contents(tmp_path / "workers"), contents(tmp_path / "threads")) == []


def test_other_data_is_never_written_into(small_tracks, tmp_path, contents):
    for name in ("notes.txt", "config.toml"):
        (tmp_path / name).write_text("seed = 1")
        before = contents(tmp_path)
        with pytest.raises(ValueError, match="holds other data"):
            generate(Config(tracks=small_tracks), tmp_path, overwrite=True)
        assert contents(tmp_path) == before


def test_another_dataset_needs_overwrite_and_leaves_no_stale_frame(
    small_tracks, tmp_path, contents
):
    tracks, out = shutil.copy(small_tracks, tmp_path / "tracks.csv"), tmp_path / "out"
    config = Config(
        tracks=tracks, views=(0, 180), frames=":6", formats=("ctc", "ome-zarr"), **SMALL
    )
    generate(config, out)
    mine = ["01/a.roi", "01_GT/ST/a", "01_RES/a", "01_tracks.xml", "42/a", "dataset.xml"]
    for name in mine:
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text("mine")
    before, shorter = contents(out), Config(tracks=tracks, frames=":4", **SMALL)
    with pytest.raises(ValueError, match="other settings or inputs"):
        generate(config.updated(gain=3), out)
    for source in (out / "nuclei.parquet", out, out / "01_GT"):
        with pytest.raises(ValueError, match="would delete the input"):
            generate(config.updated(tracks=source), out, overwrite=True)
    pd.read_csv(tracks).eval("x = x + 0.01").to_csv(tracks, index=False)
    with pytest.raises(ValueError, match="other settings or inputs"):
        generate(config, out)
    assert contents(out) == before
    generate(shorter, out, overwrite=True)
    generate(shorter, tmp_path / "fresh")
    assert differences(contents(out), contents(tmp_path / "fresh")) == mine
    assert not (out / "02_GT").exists()


def test_overwriting_stops_before_it_harms_anything(small_tracks, tmp_path, contents, monkeypatch):
    config = Config(tracks=small_tracks, frames=":3", formats="ome-zarr", **SMALL)
    generate(config, tmp_path)
    (tmp_path / "dataset.xml").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=r"destroy .*dataset\.xml"):
        generate(config.updated(formats="bigstitcher"), tmp_path, overwrite=True)
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, pytest.raises(OSError, match="No dask scheduler"):
        closed.bind(("127.0.0.1", 0))
        nowhere = Workers(scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        generate(config.updated(seed=1), tmp_path, overwrite=True, workers=nowhere)
    (tmp_path / "01.ome.zarr" / "labels" / "mine").mkdir()
    with pytest.raises(ValueError, match=r"destroy .*mine"):
        generate(config.updated(seed=1), tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_only_the_datasets_own_input_is_replaced(small_tracks, tmp_path):
    config, out = Config(tracks=small_tracks, frames=":3", **SMALL), tmp_path / "out"
    generate(config, out)
    (out / "inputs").mkdir()
    (out / "inputs" / "psf.tif").write_text("mine")
    config = config.updated(psf=tmp_path / "psf.tif")
    tifffile.imwrite(config.optics.psf, np.ones((5, 5, 5), np.float32))
    with pytest.raises(ValueError, match=r"destroy .*psf\.tif"):
        generate(config, out, overwrite=True)
    assert (out / "inputs" / "psf.tif").read_text() == "mine"
    (out / "inputs" / "psf.tif").unlink()
    generate(config, out, overwrite=True)
    tifffile.imwrite(config.optics.psf, np.ones((7, 5, 5), np.float32))
    generate(config, out, overwrite=True)
    assert (out / "inputs" / "psf.tif").read_bytes() == config.optics.psf.read_bytes()


def test_a_second_writer_is_refused(benchmark, tmp_path):
    with (
        OutputFolder(tmp_path, "dataset").claimed(),
        pytest.raises(ValueError, match="Another process"),
    ):
        generate(benchmark, tmp_path)
    assert not (tmp_path / "config.toml").exists()


def test_a_small_disk_is_refused_before_writing(benchmark, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10**6))
    with pytest.raises(ValueError, match=r"needs about \d+.* MB, and the disk has 1 MB free"):
        generate(benchmark, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_record_and_not_the_edited_config_says_what_was_written(
    small_tracks, tmp_path, contents
):
    tifffile.imwrite(tmp_path / "psf.tif", np.ones((5, 5, 5), np.float32))
    config, out = Config(tracks=small_tracks, frames=":3", **SMALL), tmp_path / "out"
    generate(config.updated(psf=tmp_path / "psf.tif"), out)
    edited = config.updated(formats="ome-zarr", voxel_size=(3, 1, 1), shape=(9, 40, 40))
    (out / "config.toml").write_text(config_text(edited, Dataset(out).derived), "utf-8")
    assert Dataset(out).voxel_size == SMALL["voxel_size"]
    assert Dataset(out).shape == tifffile.imread(out / "01/t000.tif").shape != (9, 40, 40)
    generate(edited, out, overwrite=True)
    assert differences(contents(out), contents(generate(edited, tmp_path / "fresh").folder)) == []


def test_what_is_missing_or_cut_short_is_written_anew(small_tracks, tmp_path, contents):
    config = Config(tracks=small_tracks, frames=":4", formats=("ctc", "ome-zarr"), **SMALL)
    benchmark, frame = Benchmark(config), tmp_path / "01" / "t001.tif"
    whole = contents(generate(benchmark, tmp_path).folder)
    os.truncate(frame, frame.stat().st_size // 2)
    with pytest.raises(ValueError, match=r"t001\.tif was edited or damaged"):
        generate(benchmark, tmp_path)
    assert contents(generate(benchmark, tmp_path, overwrite=True).folder) == whole

    def stop(done, total):
        raise KeyboardInterrupt

    shutil.rmtree(tmp_path / "01_RAW.ome.zarr")
    with pytest.raises(KeyboardInterrupt):
        generate(benchmark, tmp_path, progress=stop)
    for path in (frame, tmp_path / "01_GT/TRA/man_track000.tif"):
        os.truncate(path, path.stat().st_size - 300)
    assert differences(contents(generate(benchmark, tmp_path).folder), whole) == []


def test_an_interrupted_overwrite_carries_on_from_its_own_config(
    small_tracks, tmp_path, contents, monkeypatch
):
    config = Config(tracks=small_tracks, frames=":3", formats="ome-zarr", **SMALL)
    generate(config, tmp_path / "out")
    move = shutil.move

    def move_and_stop(*paths):
        move(*paths)
        raise KeyboardInterrupt

    for _ in range(3):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(shutil, "move", move_and_stop)
            stored = read_config(tmp_path / "out/config.toml")
            generate(stored.updated(gain=3), tmp_path / "out", overwrite=True)
    for name in ("out", "fresh"):
        generate(config.updated(gain=3), tmp_path / name, overwrite=True)
    assert differences(contents(tmp_path / "out"), contents(tmp_path / "fresh")) == []


@pytest.mark.parametrize("gone", ["workers", "scheduler"])
def test_a_cluster_that_is_gone_ends_the_run(benchmark, tmp_path, gone):
    options = {"threads_per_worker": 1, "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=1, processes=False, host="127.0.0.1", **options) as cluster:
        ending = [lambda: cluster.scale(0) if gone == "workers" else cluster.close()]
        workers = Workers(scheduler=cluster.scheduler_address, patience=0.2)
        with pytest.raises(OSError, match=f"{gone} .* gone"):
            generate(
                benchmark, tmp_path, workers=workers, progress=lambda *_: ending and ending.pop()()
            )

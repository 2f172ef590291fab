import errno
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import zarr

from embryosim.agents.support import version
from embryosim.agents.support.output import fingerprints
from embryosim.agents.support.output.fingerprints import fingerprint
from embryosim.agents.support.output.folder import OutputFolder


def write(folder, mark, files, name="a", **options):
    output = OutputFolder(folder, "result", **options)
    with output.claimed(), output.staged(name, mark) as staging:
        for path, text in files.items():
            (staging / path).parent.mkdir(exist_ok=True)
            (staging / path).write_text(text)


def visible(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    names = {path.relative_to(folder).as_posix(): path for path in files}
    return {name: path.read_text() for name, path in names.items() if name[0] != "."}


def test_overwrite_removes_what_was_written_and_nothing_else(tmp_path):
    write(tmp_path, "1", {"a.tif": "1", "old/b.tif": "1"})
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(ValueError, match="other settings or inputs"):
        write(tmp_path, "2", {"a.tif": "2"})
    with pytest.raises(ValueError, match=r"destroy .*mine"):
        write(tmp_path, "2", {"mine": "2"}, overwrite=True)
    assert visible(tmp_path) == {"a.tif": "1", "old/b.tif": "1", "mine": "mine"}
    write(tmp_path, "2", {"a.tif": "2"}, overwrite=True)
    assert visible(tmp_path) == {"a.tif": "2", "mine": "mine"} and not (tmp_path / "old").exists()


def test_an_edited_result_or_another_version_is_not_done(tmp_path, monkeypatch):
    write(tmp_path, "1", {"a.tif": "1"})
    assert OutputFolder(tmp_path, "result").is_done("a", "1")
    with monkeypatch.context() as patch:
        patch.setattr(version, "VERSION", "99")
        assert not OutputFolder(tmp_path, "result").is_done("a", "1")
        with pytest.raises(ValueError, match="another version"):
            write(tmp_path, "1", {"a.tif": "1"})
    (tmp_path / "a.tif").write_text("curated")
    with pytest.raises(ValueError, match="edited or damaged"):
        write(tmp_path, "1", {"a.tif": "1"})


def test_results_without_a_record_stay_replaceable(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("old")
    options = {"recognise": lambda folder: {"a": ["a"], "b": ["b"]}}
    with pytest.raises(ValueError, match="another version"):
        write(tmp_path, "1", {"a": "new"}, **options)
    write(tmp_path, "1", {"a": "new"}, overwrite=True, **options)
    write(tmp_path, "1", {"b": "new"}, name="b", overwrite=True)
    assert visible(tmp_path) == {"a": "new", "b": "new"}


@pytest.mark.parametrize("code, said", [(errno.ENOSPC, "no room"), (errno.EACCES, "^.Errno 13")])
def test_a_failure_names_its_cause_and_leaves_nothing(tmp_path, code, said):
    output = OutputFolder(tmp_path / "new" / "out", "result")
    with pytest.raises(OSError, match=said), output.claimed(), output.staged("a", "1") as staging:
        (staging / "a").touch()
        raise OSError(code, os.strerror(code))
    assert not any(tmp_path.iterdir())


def test_litter_is_no_data(tmp_path):
    for name in ("._a.tif", ".DS_Store", ".config.toml.partial"):
        (tmp_path / name).touch()
    write(tmp_path, "1", {"a": "1"})
    (tmp_path / ".embryosim" / "._0.json").write_bytes(b"\0\5\26\7")
    assert OutputFolder(tmp_path, "result").is_done("a", "1")
    with pytest.raises(ValueError, match="holds other data, such as a"):
        OutputFolder(tmp_path, "other kind")


def test_a_record_names_nothing_outside_its_folder(tmp_path):
    write(tmp_path / "out", "1", {"a": "1"})
    (record,) = (tmp_path / "out" / ".embryosim").glob("*.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"files": {"../mine": 1}}))
    with pytest.raises(ValueError, match="is damaged"):
        write(tmp_path / "out", "2", {"a": "2"}, overwrite=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fcntl")
@pytest.mark.parametrize("code", [None, errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS])
def test_one_process_writes_at_a_time_also_without_locks(tmp_path, monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    if code:
        monkeypatch.setattr("fcntl.flock", refuse)
    with OutputFolder(tmp_path, "result").claimed(), pytest.raises(ValueError, match="Another"):
        write(tmp_path, "1", {"a": "1"})
    if code == errno.ENOLCK:  # the marker of a process that was killed
        (tmp_path / ".embryosim").mkdir()
        program = "import filelock, os, sys; a = filelock.SoftFileLock(sys.argv[1]); a.acquire()"
        marker = tmp_path / ".embryosim" / "lock.marker"
        subprocess.run([sys.executable, "-c", f"{program}; os._exit(0)", marker], check=True)
        assert marker.exists()
    write(tmp_path, "1", {"a": "1"})
    assert visible(tmp_path) == {"a": "1"}


@pytest.mark.parametrize("most_bytes", [2**27, 2**12])
def test_a_fingerprint_follows_the_pixels(tmp_path, monkeypatch, most_bytes):
    monkeypatch.setattr(fingerprints, "MOST_BYTES_READ", most_bytes)
    store, seen = tmp_path / "a.zarr", set()
    array = zarr.create_array(store, shape=(64, 64), chunks=(32, 32), dtype="u2", compressors=None)
    for seed in range(2):
        array[:32] = array[32:] = np.random.default_rng(seed).integers(1, 999, (32, 64))
        for file in store.rglob("*"):
            os.utime(file, (1.7e9, 1.7e9))
        seen.add(fingerprint(store))
    (store / "._zarr.json").write_text("litter")
    assert len(seen) == 2 and fingerprint(store.rename(tmp_path / "b.zarr")) in seen

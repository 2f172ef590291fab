"""Uploads and datasets stay in their folders and replace nothing."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from embryosim.experiments.app.parts.files import MAX_UPLOAD_BYTES, Upload, new_folder, plain_name


@given(st.text())
@example("..")
@example("../up")
@example("C:\\data\\a.csv")
@example("µ" * 300 + ".csv")
def test_any_name_gives_a_new_folder_inside(tmp_path_factory, name):
    parent = tmp_path_factory.mktemp("parent")
    folders = {new_folder(parent, name).resolve() for _ in range(2)}
    assert folders == set(parent.resolve().iterdir())
    assert len(folders) == 2


def test_ordinary_names_are_kept():
    assert plain_name("Zürich_2.csv.gz") == "Zürich_2.csv.gz"


def test_a_second_upload_leaves_the_first(tmp_path):
    uploads = [Upload(tmp_path, ["a.csv"], 2) for _ in range(2)]
    for upload, piece in zip(uploads * 2, [b"1", b"2", b"3", b"4"], strict=True):
        upload.append(0, piece)
    assert [upload.path.read_bytes() for upload in uploads] == [b"13", b"24"]
    uploads[1].discard()
    assert list(tmp_path.glob("*/*")) == [uploads[0].path]


@pytest.mark.parametrize(
    ("names", "size", "cause"),
    [(["a.csv"], MAX_UPLOAD_BYTES + 1, "limit"), (["a b.csv", "A_b.csv"], 1, "one name")],
)
def test_a_refused_upload_writes_nothing(tmp_path, names, size, cause):
    with pytest.raises(ValueError, match=cause):
        Upload(tmp_path, names, size)
    assert not list(tmp_path.iterdir())

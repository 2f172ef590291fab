"""Labels are labels, and partners are partners."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from embryosim.agents import find_images, read_image, read_labels
from embryosim.agents.support.images.frames import array_frames, list_frames
from embryosim.agents.support.images.masks import instance_labels, is_label_image
from embryosim.agents.support.images.names import frame_numbers
from embryosim.agents.support.images.pairing import pair_frames

LABELS = np.kron(np.arange(1, 7).reshape(2, 3), np.pad(np.ones((10, 10), int), 3)).astype("u2")
LIGHT = 200 * ndimage.gaussian_filter(1.0 * (LABELS > 0), 1.5)


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        LABELS.astype(float),
        np.zeros_like(LABELS),
        np.where(LABELS == 2, 1, LABELS),  # two nuclei merged
        np.where(LABELS == 1, 255, 0),
        np.kron(np.arange(1, 401).reshape(20, 20), np.ones((3, 3), int)),  # tiny and packed
        np.arange(1600).reshape(40, 40) * (np.random.default_rng(0).random((40, 40)) < 0.6),
    ],
)
def test_instance_labels_are_kept(labels):
    found, notes = instance_labels(labels, "a")
    assert np.array_equal(found, labels) and found.dtype.kind in "iu" and not notes


@pytest.mark.parametrize("value", [True, 1, 255, 7])
def test_a_binary_mask_is_split(value):
    found, notes = instance_labels((LABELS > 0) * np.array(value), "a")
    assert np.array_equal(found, LABELS) and "binary" in notes[0]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.random.default_rng(0).poisson(20 + LIGHT), "grey image"),
        (np.random.default_rng(0).poisson(LIGHT) * (LABELS > 0), "grey image"),
        (LIGHT.astype(np.uint8), "grey image"),
        (np.random.default_rng(0).integers(1, 60_000, (32, 32)), "grey image"),
        (LIGHT, "whole numbers"),
        (-LABELS.astype(int), "whole numbers"),
        (np.where(LABELS > 0, 1, 2), "classes"),
        (np.where(LABELS > 4, 1, 2) * (LABELS > 0), "classes"),
    ],
)
def test_other_images_are_no_labels(array, message):
    with pytest.raises(ValueError, match=message):
        instance_labels(array, "a")


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
def test_slices_of_labels_that_tifffile_took_for_channels(tmp_path, flavour):
    volume = np.stack([0 * LABELS, LABELS, LABELS, LABELS, 0 * LABELS])
    tifffile.imwrite(tmp_path / "a.tif", volume, **{flavour: True})
    assert np.array_equal(read_labels(tmp_path / "a.tif").frames, [volume])


def test_real_labels_pass_and_real_images_do_not(shared):
    for folder in (shared / "data/nuclei").glob("*/"):
        for labels, image in zip(
            *(find_images(folder / part)[:3] for part in ("labels", "images")), strict=True
        ):
            assert np.array_equal(read_labels(labels).frames, read_image(labels).frames)
            assert [is_label_image(read_image(one).frames[0]) for one in (labels, image)] == [1, 0]
            with pytest.raises(ValueError, match=r"grey image|whole numbers"):
                read_labels(image)


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        ("t006 t012", [6, 12]),
        ("t006", [6]),
        ("SPM00_TM000024_CM02 SPM00_TM000025_CM02", [24, 25]),
        ("emb3_004_ch1 emb3_010_ch1", [4, 10]),
        ("emb1_t5 emb2_t5", None),
        ("a1_2 a2_3", None),
        ("a b", None),
    ],
)
def test_frame_numbers(names, numbers):
    assert frame_numbers(names.split()) == numbers


def folder_of(path, names):
    path.mkdir()
    for name in names.split():
        tifffile.imwrite(path / f"{name}.tif", LABELS)
    return list_frames(path)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("man_seg002 man_seg004", "mask000 mask002 mask003 mask004", "mask002 mask004"),
        ("t7 t10", "man_seg010 man_seg007", "man_seg007 man_seg010"),
        ("a b c", "c_cp_masks a_cp_masks", "a_cp_masks c_cp_masks"),
        ("a_img b_img", "b_nuclei", "b_nuclei"),
        ("emb2_t1 emb2_t2", "mask2", "mask2"),
        ("image_a image_b", "resultb resulta", "resulta resultb"),
        ("e1_t1 e1_t2 e2_t1", "out_1_1 out_2_1", "out_1_1 out_2_1"),
        ("picture", "result", "result"),
        ("t0 t1 t2", "mask1 mask2 mask3", None),
        ("emb1_t1 emb1_t2", "emb2_t1 emb2_t2", None),
        ("emb_t1", "emb_t2", None),
        ("a b", "c d", None),
    ],
)
def test_partners(tmp_path, first, second, expected):
    sides = folder_of(tmp_path / "a", first), folder_of(tmp_path / "b", second)
    if expected is None:
        with pytest.raises(ValueError, match="do not pair up"):
            pair_frames(*sides)
    else:
        assert [frame.image.name for _, frame in pair_frames(*sides)] == expected.split()


def test_a_movie_pairs_by_its_frames_numbers(tmp_path):
    tifffile.imwrite(tmp_path / "movie.tif", [LABELS + t * (LABELS > 0) for t in range(5)])
    movie = list_frames(tmp_path / "movie.tif", labels=True, axes="TCYX")
    pairs = pair_frames(folder_of(tmp_path / "a", "man_seg002 man_seg004"), movie)
    assert [frame.read_labels().frames[0].max() for _, frame in pairs] == [8, 10]
    assert len(pair_frames(movie, folder_of(tmp_path / "b", "t5 t15 t25 t35 t45"))) == 5
    with pytest.raises(ValueError, match="nothing goes with frame 1 of movie"):
        pair_frames(movie, folder_of(tmp_path / "c", "mask0 mask2 mask3 mask4 mask5"))
    with pytest.raises(ValueError, match=r"movie\.tif has 5 frames but the result has 4"):
        pair_frames(movie, array_frames([LABELS] * 4, "the result"))

"""Images as programs write them."""

import json
import struct
from unittest.mock import Mock

import imagecodecs
import numcodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

from embryosim.agents import image_files, read_image
from embryosim.agents.support.images.lazy_frame import LazyFrame
from embryosim.agents.support.images.reading import read_one_frame

MOVIE = np.random.default_rng(0).integers(1, 60_000, (2, 5, 3, 6, 7), np.uint16)  # t, z, c, y, x
VOLUME = MOVIE[0, :, 0]


@pytest.fixture
def write_movie(tmp_path, write_ome_zarr):
    def write(kind):
        path = tmp_path / ("a.ome.zarr" if "zarr" in kind else "a.TIF")
        if "imagej" in kind:
            metadata = {"axes": "TZCYX", "spacing": 2, "unit": "\\u00B5m"}
            options = {"compression": "zlib"} if "packed" in kind else {"byteorder": ">"}
            tifffile.imwrite(
                path, MOVIE, imagej=True, resolution=(4, 2), metadata=metadata, **options
            )
        elif kind == "ome":
            sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 250}
            metadata = {"axes": "ZCTYX", "PhysicalSizeXUnit": "nm"} | sizes
            array = MOVIE.transpose(1, 2, 0, 3, 4)
            tifffile.imwrite(path, array, ome=True, photometric="minisblack", metadata=metadata)
        else:
            write_ome_zarr(path, MOVIE.swapaxes(1, 2), "tczyx", zarr_format=int(kind[-1]))
        return path

    return write


KINDS = ["imagej", "packed imagej", "ome", "zarr 2", "zarr 3"]


@pytest.mark.parametrize("kind", KINDS)
def test_time_points_channels_and_voxel_size(write_movie, lazy, kind):
    path = write_movie(kind)
    image = read_image(path, channel=1)
    assert image.spacing == pytest.approx((2, 0.5, 0.25)) and len(image.frames) == 2
    frame, expected = image.frames[1], MOVIE[1, :, 1]
    assert isinstance(frame, LazyFrame) == lazy
    assert (frame.shape, frame.dtype) == (expected.shape, expected.dtype)
    assert np.array_equal(frame, expected)
    for key in (2, np.s_[1:4, ::2], np.s_[..., -1], np.s_[1, 2, 3]):
        assert np.array_equal(frame[key], expected[key])
    for channel in (None, 3):
        with pytest.raises(ValueError, match="3 channels; choose a channel from 0 to 2"):
            read_image(path, channel=channel)


@pytest.mark.parametrize("slices", [3, 4])
@pytest.mark.parametrize("photometric", ["minisblack", "rgb"])
def test_a_thin_stack_is_not_colour(tmp_path, slices, photometric):
    planes = {"planarconfig": "separate"} if photometric == "rgb" else {}
    tifffile.imwrite(tmp_path / "a.tif", VOLUME[:slices], photometric=photometric, **planes)
    image = read_image(tmp_path / "a.tif")
    assert np.array_equal(image.frames[0], VOLUME[:slices]) and image.spacing is None


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u4", "i8", "f2", "f4", "f8", "?"])
def test_any_type(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", expected := (VOLUME % 100).astype(dtype))
    (frame,) = read_image(tmp_path / "a.tif").frames
    assert frame.dtype == dtype and np.array_equal(frame, expected)


def test_stacks_that_do_not_name_their_axes(tmp_path):
    for plane in VOLUME:
        tifffile.imwrite(tmp_path / "pages.tif", plane, append=True)
    tifffile.imwrite(
        tmp_path / "ij.tif", VOLUME, imagej=True, metadata={"spacing": 2, "unit": "um"}
    )
    tifffile.imwrite(tmp_path / "4d.tif", MOVIE[:, :, 0], resolution=(72, 72))
    for name in ("pages", "ij", "4d"):
        assert np.array_equal(read_image(tmp_path / f"{name}.tif").frames[0], VOLUME)
    assert read_image(tmp_path / "4d.tif").spacing is None
    tifffile.imwrite(tmp_path / "5d.tif", MOVIE, photometric="minisblack")
    with pytest.raises(ValueError, match="axes"):
        read_image(tmp_path / "5d.tif")


def test_png(tmp_path):
    path, plane = tmp_path / "a.png", VOLUME[0]
    opaque, dark = np.full_like(plane, 65_535), np.zeros_like(plane)
    for channels in ([plane], [plane, opaque], [plane] * 3 + [opaque], [dark, plane, dark]):
        path.write_bytes(imagecodecs.png_encode(np.dstack(channels).squeeze()))
        assert np.array_equal(read_image(path).frames[0], plane)
    path.write_bytes(imagecodecs.png_encode(np.dstack(VOLUME[:3]).copy()))
    assert np.array_equal(read_image(path, channel=2).frames[0], VOLUME[2])
    with pytest.raises(ValueError, match="choose a channel"):
        read_image(path)
    labels = PIL.Image.fromarray((plane % 3).astype(np.uint8))
    labels.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    labels.save(path)
    assert np.array_equal(read_image(path).frames[0], plane % 3)


def test_zarr_labels_and_folders(tmp_path, write_movie, write_ome_zarr):
    store = write_movie("zarr 3")
    write_ome_zarr(store / "labels/nuclei", MOVIE[:, :1, 0], "tzyx")
    image = read_image(store / "labels/nuclei")
    assert np.array_equal(image.frames[1], MOVIE[1, 0, 0]) and image.spacing == (0.5, 0.25)
    zarr.create_group(tmp_path / "tracks.geff")
    for name in ("t10.tif", "t2.png", "._t1.tif", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in image_files(tmp_path)] == ["a.ome.zarr", "t2.png", "t10.tif"]
    assert image_files(store) == [store]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"filters": [{"id": "pickle"}]}, "pickle"),
        ({"compressor": {"id": "pickle"}}, "pickle"),
        ({"shape": [1, 1, 10**4, 10**4, 10**4], "chunks": [1, 1, 100, 100, 100]}, "limit"),
    ],
)
def test_unsafe_zarr_is_refused(write_movie, change, message):
    array = write_movie("zarr 2") / "s0/.zarray"
    array.write_text(json.dumps(json.loads(array.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        read_image(array.parents[1], channel=0)


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
@pytest.mark.parametrize("shape", [(12, 6, 7), (2, 12, 6, 7)])
def test_slices_that_tifffile_took_for_channels(tmp_path, flavour, shape):
    movie = np.arange(np.prod(shape), dtype=np.uint16).reshape(shape)
    tifffile.imwrite(tmp_path / "a.tif", movie, **{flavour: True})
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.frames, movie.reshape(-1, 12, 6, 7))
    assert "taken for slices" in image.notes[0]
    np.testing.assert_array_equal(
        read_image(tmp_path / "a.tif", channel=3).frames[0], movie[..., 3, :, :]
    )


def test_many_channels_with_names_stay_channels(tmp_path):
    names = {"Channel": {"Name": list("abcdefghijkl")}}
    planes = np.arange(12 * 42, dtype=np.uint16).reshape(12, 6, 7)
    tifffile.imwrite(tmp_path / "a.ome.tif", planes, metadata=names)
    with pytest.raises(ValueError, match="12 channels"):
        read_image(tmp_path / "a.ome.tif")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_blosc_chunk_that_is_cut_short_is_refused(tmp_path, zarr_format):
    codec = {2: numcodecs.Blosc, 3: zarr.codecs.BloscCodec}[zarr_format]()
    path = tmp_path / "a.zarr"
    zarr.create_array(path, data=VOLUME.copy(), compressors=codec, zarr_format=zarr_format)
    assert np.array_equal(read_image(path).frames[0], VOLUME)
    (chunk,) = (file for file in path.rglob("*0") if file.is_file())
    chunk.write_bytes(chunk.read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut short"):
        read_image(path)


@pytest.mark.parametrize(("index", "message"), [("start", "cut short"), ("end", "checksum")])
def test_a_shard_that_is_cut_short_is_refused(tmp_path, index, message):
    volume, path = VOLUME.copy(), tmp_path / "a.zarr"
    volume[0] = 0  # a chunk that is not stored
    layout = {
        "chunks": (1, *volume.shape[1:]),
        "shards": {"shape": volume.shape, "index_location": index},
    }
    zarr.create_array(path, data=volume, compressors=zarr.codecs.BloscCodec(), **layout)
    assert np.array_equal(read_image(path).frames[0], volume)
    (shard,) = (file for file in path.rglob("0") if file.is_file())
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(ValueError, match=message):
        np.asarray(read_image(path).frames[0])


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_tiff_that_is_cut_short_is_refused(write_movie, kind):
    path = write_movie(kind)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(ValueError, match="damaged"):
        read_image(path, channel=0)


@pytest.mark.parametrize("kind", KINDS)
def test_mutations_give_an_image_or_one_line(tmp_path, write_movie, mutate, kind):
    path, rng = write_movie(kind), np.random.default_rng(0)
    for _ in range(25):
        file = rng.choice(sorted(file for file in tmp_path.rglob("*") if file.is_file()))
        original = file.read_bytes()
        file.write_bytes(mutate(original, rng))
        try:
            assert read_image(path, channel=0).frames[0].ndim in (2, 3)
        except (ValueError, OSError) as error:
            assert "\n" not in str(error) and path.name in str(error)
        file.write_bytes(original)


def plain(path, array, **options):
    tifffile.imwrite(path, array, **options)
    return path


@pytest.mark.filterwarnings("ignore:.*stored as RGB")
@pytest.mark.parametrize("channels", [2, 3, 4, 6])
@pytest.mark.parametrize("order", ["CYX", "ZCYX", "CZYX", "YXC", "ZYXC"])
def test_the_channel_of_a_plain_tiff(tmp_path, order, channels):
    lengths = {"C": channels, "Z": 9, "Y": 16, "X": 17}
    array = np.random.default_rng(0).integers(1, 999, [lengths[axis] for axis in order], np.uint16)
    path, expected = plain(tmp_path / "a.tif", array), array.take(1, order.index("C"))
    for axes in (None, order):
        (frame,) = read_image(path, channel=1, axes=axes).frames
        assert np.array_equal(frame, expected)
    with pytest.raises(ValueError, match="choose a channel"):
        read_image(path, channel=channels)


@pytest.mark.parametrize(
    ("shape", "channel", "message"),
    [
        ((16, 17), 5, "one channel, so there is no channel 5"),
        ((20, 16, 17), 1, "--axes"),
        ((2, 16, 17), None, "--axes"),
        ((20, 2, 16, 17), None, "--axes"),
        ((2, 2, 16, 17), 1, "--axes"),
    ],
)
def test_what_cannot_be_told_is_refused(tmp_path, shape, channel, message):
    with pytest.raises(ValueError, match=message):
        read_image(plain(tmp_path / "a.tif", np.ones(shape, np.uint8)), channel=channel)


def test_stated_axes_overrule_the_file(tmp_path, lazy):
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "um"}
    path = plain(tmp_path / "a.tif", VOLUME, imagej=True, resolution=(4, 2), metadata=metadata)
    movie = read_image(path, axes="tyx")
    assert np.array_equal(movie.frames, VOLUME) and movie.spacing == (0.5, 0.25)
    turned = read_image(path, axes="XYZ")
    assert np.array_equal(turned.frames[0], VOLUME.T) and turned.spacing == (0.25, 0.5, 2)
    assert np.array_equal(read_image(path, axes="YXZ").frames[0], VOLUME.transpose(2, 0, 1))
    for axes, message in (("ZCYX", "does not fit"), ("ZZX", "takes Y, X")):
        with pytest.raises(ValueError, match=message):
            read_image(path, axes=axes)


def test_stated_axes_serve_a_single_frame_but_take_no_time_for_depth(tmp_path):
    grey = plain(tmp_path / "a.tif", np.dstack([VOLUME[0]] * 3), photometric="rgb")
    assert np.array_equal(read_image(grey, axes="TYX").frames, VOLUME[:1])
    with pytest.raises(ValueError, match="does not fit"):
        read_image(plain(tmp_path / "a.tif", VOLUME, metadata={"axes": "TYX"}), axes="TZYX")


def test_a_stated_voxel_size(tmp_path):
    plane, volume = plain(tmp_path / "a.tif", VOLUME[0]), plain(tmp_path / "b.tif", VOLUME)
    assert read_image(plane, voxel_size=(2, 3)).spacing == (2, 3)
    assert read_image(plane, voxel_size=(1, 2, 3)).spacing == (2, 3)
    with pytest.raises(ValueError, match="3D, so the voxel size must be Z,Y,X"):
        read_image(volume, voxel_size=(2, 3))


def test_a_voxel_size_without_a_unit_keeps_its_shape(tmp_path, write_ome_zarr):
    metadata = {"axes": "ZYX", "spacing": 9, "unit": "pixel"}
    image = read_image(plain(tmp_path / "a.tif", VOLUME, imagej=True, metadata=metadata))
    assert image.spacing == (9, 1, 1) and not image.calibrated
    write_ome_zarr(tmp_path / "a.zarr", VOLUME, "zyx", unit=None)
    for path in ("a.zarr", "a.zarr/s0"):
        image = read_image(tmp_path / path)
        assert image.spacing == (2000, 500, 250) and "no unit" in image.notes[0]


def test_the_voxel_size_of_an_lsm_file(tmp_path):
    info = struct.pack("<I9i3d", 0x0400494C, 512, 7, 6, 1, 1, 1, 2, 8, 8, 2.5e-7, 5e-7, 2e-6)
    with tifffile.TiffWriter(tmp_path / "a.lsm") as writer:
        tag = (34412, 1, 512, info.ljust(512, b"\0"), True)
        writer.write(VOLUME[0], extratags=[tag], metadata=None)
        thumbnail = np.zeros((3, 8, 8), np.uint8)
        writer.write(thumbnail, photometric="rgb", planarconfig=2, subfiletype=1, metadata=None)
    image = read_image(tmp_path / "a.lsm")
    assert np.array_equal(image.frames[0], VOLUME[0]) and image.spacing == (0.5, 0.25)


def test_higher_values_are_brighter(tmp_path, lazy):
    path = plain(tmp_path / "a.tif", 65_535 - VOLUME, photometric="miniswhite")
    assert np.array_equal(read_image(path).frames[0], VOLUME)
    plane = (VOLUME[0] % 256).astype(np.uint8)
    falling = np.tile(np.arange(255, -1, -1, dtype=np.uint16) * 257, (3, 1))
    plain(path, 255 - plane, colormap=falling)
    assert np.array_equal(read_image(path).frames[0], plane)
    plain(path, plane, colormap=falling, imagej=True)  # an inverted display
    assert np.array_equal(read_image(path).frames[0], plane)
    picture = PIL.Image.fromarray(255 - plane)
    picture.putpalette([part for green in range(255, -1, -1) for part in (0, green, 0)])
    picture.save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png").frames[0], plane)


def test_the_numbers_of_a_palette_are_no_intensities(tmp_path):
    rng = np.random.default_rng(0)
    picture = PIL.Image.fromarray(rng.integers(0, 256, (32, 32), np.uint8))
    picture.putpalette(rng.integers(0, 256, 768).tolist())
    picture.save(tmp_path / "a.png")
    with pytest.raises(ValueError, match="palette"):
        read_image(tmp_path / "a.png")


def test_the_file_of_a_setting_is_not_told_to_use_options(tmp_path, write_movie):
    for path in (write_movie("imagej"), plain(tmp_path / "b.tif", VOLUME[:2])):
        with pytest.raises(ValueError, match=r"save it as an ImageJ TIFF with one channel$"):
            read_one_frame(path)
    with pytest.raises(ValueError, match="2 time points, not one"):
        read_one_frame(plain(tmp_path / "b.tif", MOVIE[:, :, 0]))


def test_a_lack_of_memory_is_not_damage(tmp_path, monkeypatch):
    path = plain(tmp_path / "a.tif", VOLUME)
    monkeypatch.setattr(tifffile.TiffFile, "asarray", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError, match=r"a\.tif: there is not enough memory"):
        read_image(path)

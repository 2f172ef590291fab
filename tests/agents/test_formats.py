"""The formats of the extra `formats`, on small files laid out as their programs lay them out."""

import json
import struct
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from embryosim.agents import find_images, read_image, read_labels
from embryosim.agents.support.images.frames import list_frames

MOVIE = np.random.default_rng(0).integers(1, 65_000, (2, 2, 3, 6, 8), np.uint16)  # t, c, z, y, x


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


def check(source, movie=MOVIE):
    image = read_image(source, channel=1)
    assert image.spacing == pytest.approx((2, 0.5, 0.25)) and image.calibrated
    assert np.array_equal(image.frames, movie[:, 1]) and image.frames[0].dtype == np.uint16
    for key in (np.s_[1], np.s_[::-2, 1:4, 2], np.s_[1:1]):
        assert np.array_equal(image.frames[-1][key], movie[-1, 1][key])


@pytest.mark.parametrize(
    "compression",
    ["uncompressed:", "zstd0:", "zstd1:", "zstd1:ExplicitLevel=1;PreProcess=HiLoByteUnpack"],
)
def test_czi_scenes_and_tiles(tmp_path, lazy, compression):
    writer, path = pytest.importorskip("pylibCZIrw.czi"), tmp_path / "a.czi"
    with writer.create_czi(str(path), compression_options=compression) as czi:
        for scene, t, c, z, half in np.ndindex(2, *MOVIE.shape[:3], 2):
            tile = MOVIE[t, c, z, :, 4 * half : 4 * half + 4, None] + scene
            place = (100 * scene + 4 * half, -3)
            czi.write(tile, location=place, plane={"T": t, "C": c, "Z": z}, scene=scene)
        czi.write_metadata(scale_x=0.25e-6, scale_y=0.5e-6, scale_z=2e-6)
    assert [image.name for image in find_images(path)] == ["a_scene0", "a_scene1"]
    for scene in range(2):
        check(path / f"scene{scene}", MOVIE + scene)


def test_a_czi_plane_that_was_not_recorded_is_not_made_up(tmp_path):
    writer, path = pytest.importorskip("pylibCZIrw.czi"), tmp_path / "a.czi"
    with writer.create_czi(str(path)) as czi:
        for c, z in ((0, 0), (0, 1), (0, 2), (1, 1)):
            czi.write(MOVIE[0, c, z, ..., None], plane={"C": c, "Z": z})
    assert np.array_equal(read_image(path, channel=0).frames[0], MOVIE[0, 0])
    with pytest.raises(ValueError, match="channel 1, slice 0 was not recorded"):
        read_image(path, channel=1)


def test_lif(tmp_path, lazy):
    pytest.importorskip("liffile")
    channels = "".join(
        '<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" NameOfMeasuredQuantity="" '
        f'Min="0" Max="1" Unit="" LUTName="" IsLUTInverted="0" BytesInc="{c * MOVIE.strides[1]}" '
        'BitInc="0"/>'
        for c in range(2)
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{MOVIE.shape[i]}" Origin="0" '
        f'Length="{(MOVIE.shape[i] - 1) * size}" Unit="m" BytesInc="{MOVIE.strides[i]}" '
        'BitInc="0"/>'
        for number, i, size in ((1, 4, 0.25e-6), (2, 3, 0.5e-6), (3, 2, 2e-6), (4, 0, 1))
    )
    series = "".join(
        f'<Element Name="Series{s}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{MOVIE.nbytes}" MemoryBlockID="M{s}"/></Element>'
        for s in range(2)
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a">'
        f"<Children>{series}</Children></Element></LMSDataContainerHeader>"
    )
    data = struct.pack("<IIBI", 0x70, 5 + 2 * len(xml), 0x2A, len(xml)) + xml.encode("utf-16-le")
    for s in range(2):
        data += struct.pack("<IIBQBI", 0x70, 18, 0x2A, MOVIE.nbytes, 0x2A, 2)
        data += f"M{s}".encode("utf-16-le") + (MOVIE + s).tobytes()
    (path := tmp_path / "a.lif").write_bytes(data)
    assert [image.name for image in find_images(path)] == ["a_Series0", "a_Series1"]
    check(path / "Series1", MOVIE + 1)
    path.write_bytes(data[:-9])
    with pytest.raises(ValueError, match=r"a\.lif"):
        read_image(path / "Series1", channel=1)


@pytest.mark.parametrize("recorded", [12, 8])
def test_nd2_positions_and_a_recording_that_was_stopped(tmp_path, monkeypatch, lazy, recorded):
    """No library writes ND2, so a stand-in takes the place of nd2's file."""
    nd2 = pytest.importorskip("nd2")
    array = np.stack([MOVIE, MOVIE + 1], axis=1).swapaxes(2, 3)
    volume = SimpleNamespace(axesCalibrated=(True,) * 3)

    class File:
        sizes, shape, dtype = (
            dict(zip("TPZCYX", array.shape, strict=True)),
            array.shape,
            array.dtype,
        )
        experiment = tuple(SimpleNamespace(count=count) for count in array.shape[:3])
        attributes, is_legacy = SimpleNamespace(sequenceCount=recorded), False
        metadata = SimpleNamespace(channels=[SimpleNamespace(volume=volume)])
        __init__ = __exit__ = close = lambda *_: None

        def __enter__(self):
            return self

        def voxel_size(self):
            return 0.25, 0.5, 2

        def read_frame(self, number):
            return array.reshape(12, 2, 6, 8)[:recorded][number]

    monkeypatch.setattr(nd2, "ND2File", File)
    (tmp_path / "a.nd2").touch()
    check(tmp_path / "a.nd2/p1", MOVIE[: recorded // 6] + 1)


def test_imaris_without_its_padding(tmp_path, h5py, lazy):
    def note(group, **values):
        group.attrs.update({k: np.frombuffer(str(v).encode(), "S1") for k, v in values.items()})

    lz4 = pytest.importorskip("hdf5plugin").LZ4()
    with h5py.File(tmp_path / "a.ims", "w") as file:
        for t, c in np.ndindex(2, 2):
            channel = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {t}/Channel {c}")
            channel.create_dataset("Data", data=np.pad(MOVIE[t, c], (0, 5)), compression=lz4)
            note(channel, ImageSizeX=8, ImageSizeY=6, ImageSizeZ=3)
        image = file.create_group("DataSetInfo/Image")
        note(image, X=8, Y=6, Z=3, Unit="nm", ExtMin0=-1000, ExtMin1=0, ExtMin2=0)
        note(image, ExtMax0=1000, ExtMax1=3000, ExtMax2=6000)
    check(tmp_path / "a.ims")


def test_bigdataviewer_views_channels_and_partitions(tmp_path, h5py, lazy):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for t, angle, c in np.ndindex(2, 2, 2):
            name, part = f"t{t + 5:05}/s{2 * angle + c:02}/0/cells", f"a-{t}.h5"
            with h5py.File(tmp_path / part, "a") as partition:
                partition[name] = (MOVIE[t, c] + angle).view(np.int16)
            file[name] = h5py.ExternalLink(part, name)
    setups = "".join(
        f"<ViewSetup><id>{2 * angle + c}</id><voxelSize><unit>micron</unit><size>0.25 0.5 2</size>"
        f"</voxelSize><attributes><channel>{c}</channel><angle>{angle}</angle></attributes>"
        "</ViewSetup>"
        for angle, c in np.ndindex(2, 2)
    )
    (tmp_path / "a.xml").write_text(
        '<SpimData><SequenceDescription><ImageLoader format="bdv.hdf5"><hdf5>a.h5</hdf5>'
        f"</ImageLoader><ViewSetups>{setups}</ViewSetups></SequenceDescription></SpimData>"
    )
    for source in (tmp_path, tmp_path / "a.xml", tmp_path / "a.h5"):
        first, second = find_images(source)
        assert {path.name for path in first.parts} == {"a.h5", "a.xml", "a-0.h5", "a-1.h5"}
        check(first), check(second, MOVIE + 1)
    assert [frame.number for frame in list_frames(tmp_path / "a.xml/setup2", channel=0)] == [5, 6]
    (tmp_path / "a-1.h5").unlink()
    with pytest.raises(ValueError, match=r"a-1\.h5 is missing"):
        find_images(tmp_path / "a.xml")


@pytest.mark.parametrize("order", ["tzyxc", "txyzc", "ctzyx"])
def test_ilastik_labels(tmp_path, h5py, lazy, order):
    labels = (np.arange(2 * 3 * 6 * 8, dtype=np.uint32) // 12).reshape(2, 3, 6, 8, 1)
    with h5py.File(tmp_path / "a_Object Identities.h5", "w") as file:
        file["exported_data"] = labels.transpose(["tzyxc".index(axis) for axis in order])
        tags = {"axes": [{"key": axis, "resolution": 0} for axis in order]}
        file["exported_data"].attrs["axistags"] = json.dumps(tags)
        file["table"] = np.ones((40, 5))
    image = read_labels(tmp_path)
    assert np.array_equal(image.frames, labels[..., 0]) and image.spacing is None


@pytest.mark.parametrize(
    ("suffix", "opener", "library"),
    [
        ("czi", "zeiss", "czifile"),
        ("nd2", "nikon", "nd2"),
        ("lif", "leica", "liffile"),
        ("ims", "hdf5", "h5py"),
    ],
)
def test_without_the_extra_the_message_says_how_to_install_it(
    tmp_path, monkeypatch, suffix, opener, library
):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"embryosim.agents.support.images.formats.{opener}", False)
    (tmp_path / f"a.{suffix}").touch()
    with pytest.raises(ValueError, match=r"pip install '\.\[formats\]'"):
        read_image(tmp_path)

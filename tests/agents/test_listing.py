"""Which images a file or a folder holds."""

import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

from embryosim.agents import find_images, read_image, read_labels
from embryosim.agents.support.images.listing import find_labels, has_labels

VOLUMES = np.random.default_rng(0).integers(1, 60_000, (3, 5, 6, 7), np.uint16)
LABELS = np.arange(5 * 6 * 7, dtype=np.uint16).reshape(5, 6, 7) // 21


def ome(own, body):
    space = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{space}" UUID="urn:uuid:{own}">{body}</OME>'


def ome_image(names, size=1):
    """Describe an image with a time point in each file."""
    files = "".join(
        f'<TiffData FirstT="{t}" PlaneCount="5"><UUID FileName="{name}">urn:uuid:{name}</UUID>'
        "</TiffData>"
        for t, name in enumerate(names)
    )
    return (
        f'<Image><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="7" SizeY="6" SizeZ="5" '
        f'SizeC="1" SizeT="{len(names)}" PhysicalSizeX="1" PhysicalSizeY="1" '
        f'PhysicalSizeZ="{size}">{files}</Pixels></Image>'
    )


def write_set(folder, names, body):
    for name, volume in zip(names, VOLUMES, strict=True):
        tifffile.imwrite(folder / name, volume, description=ome(name, body), metadata=None)


@pytest.mark.parametrize("described", ["in each", "in a companion", "in the first"])
def test_a_series_that_spans_files_is_one_image(tmp_path, lazy, described):
    names = [f"t{t}.ome.tif" for t in range(3)]
    body, other = ome_image(names, 2), names[0] if "first" in described else "a.companion.ome"
    write_set(
        tmp_path, names, body if "each" in described else f'<BinaryOnly MetadataFile="{other}"/>'
    )
    if "companion" in described:
        (tmp_path / other).write_text(ome(other, body))
    else:
        tifffile.tiffcomment(tmp_path / names[0], ome(names[0], body))
    (found,) = find_images(tmp_path)
    assert {path.name for path in found.parts} == {*names, *[other] * ("each" not in described)}
    for source in (found, tmp_path / names[2]):
        image = read_image(source)
        assert np.array_equal(image.frames, VOLUMES) and image.spacing == (2, 1, 1)
    (tmp_path / names[1]).unlink()
    with pytest.raises(ValueError, match=r"t1\.ome\.tif is missing"):
        read_image(tmp_path)


def test_each_stage_position_has_its_own_pixels_and_voxels(tmp_path, lazy):
    names = [f"Pos{p}.ome.tif" for p in range(3)]
    write_set(tmp_path, names, "".join(ome_image([name], p + 2) for p, name in enumerate(names)))
    for present in ([0, 1, 2], [1, 2]):
        found = find_images(tmp_path)
        assert [image.name for image in found] == [f"Pos{p}.ome" for p in present]
        for p, listed in zip(present, found, strict=True):
            for image in (read_image(listed), read_image(tmp_path / names[p])):
                assert np.array_equal(image.frames[0], VOLUMES[p]) and image.spacing[0] == p + 2
        (tmp_path / names[0]).unlink(missing_ok=True)


def test_each_series_of_a_file_is_an_image(tmp_path):
    path = tmp_path / "a.ome.tif"
    with tifffile.TiffWriter(path) as writer:
        for name, volume in zip(("left", "right/../x", "left"), VOLUMES, strict=True):
            writer.write(volume, metadata={"axes": "ZYX", "Name": name})
    found = find_images(path)
    assert [image.name for image in found] == ["a_left_0", "a_right_x", "a_left_2"]
    assert np.array_equal([read_image(image).frames[0] for image in found], VOLUMES)
    assert np.array_equal([read_image(str(image)).frames[0] for image in found], VOLUMES)
    with pytest.raises(ValueError, match="holds 3 images; give one of them"):
        read_image(path)
    with pytest.raises(ValueError, match="has no image 'top'"):
        read_image(path / "top")


def test_positions_along_an_axis_are_images(tmp_path, lazy):
    options = {"photometric": "minisblack", "metadata": {"axes": "RZYX"}}
    tifffile.imwrite(tmp_path / "a.tif", VOLUMES, **options)
    found = find_images(tmp_path)
    assert [image.name for image in found] == ["a_p0", "a_p1", "a_p2"]
    assert np.array_equal([read_image(image).frames[0] for image in found], VOLUMES)


def test_each_field_of_a_plate_is_an_image(tmp_path, write_ome_zarr):
    plate, wells = tmp_path / "p.zarr", {"A/1": "01", "B/2": "0"}
    zarr.create_group(plate, attributes={"ome": {"plate": {"wells": [{"path": w} for w in wells]}}})
    volumes = iter(VOLUMES)
    for well, fields in wells.items():
        images = [{"path": field} for field in fields]
        zarr.create_group(plate / well, attributes={"ome": {"well": {"images": images}}})
        for field in fields:
            write_ome_zarr(plate / well / field, next(volumes), "zyx")
    found = find_images(plate)
    assert [image.name for image in found] == ["p_A_1_0", "p_A_1_1", "p_B_2_0"]
    assert np.array_equal([read_image(image).frames[0] for image in found], VOLUMES)
    assert plate / "B/2/0/s0" in found[2].parts
    (plate / "B/2/zarr.json").unlink()
    with pytest.raises(ValueError, match="lists B/2, which is missing"):
        find_images(plate)


def test_an_ome_zarr_gives_the_labels_inside_it(tmp_path, write_ome_zarr):
    store = tmp_path / "a.zarr"
    write_ome_zarr(store, VOLUMES[0], "zyx")
    assert not has_labels(store)
    write_ome_zarr(store / "labels/nuclei", LABELS, "zyx")
    assert has_labels(store) and np.array_equal(read_labels(store).frames[0], LABELS)
    assert np.array_equal(read_image(store).frames[0], VOLUMES[0])
    write_ome_zarr(store / "labels/cells", LABELS, "zyx")
    with pytest.raises(ValueError, match="cells, nuclei; give one of them"):
        read_labels(store)


def test_masks_beside_their_images(tmp_path):
    images = ["a", "b", "c_seg", "labelled_embryo", "masked2"]
    masks = ["a_cp_masks", "b_seg", "d_labels", "mask003"]
    for name in (*images, *masks, "a_flows"):
        tifffile.imwrite(tmp_path / f"{name}.tif", LABELS)
    assert [image.name for image in find_images(tmp_path)] == images
    assert [image.name for image in find_labels(tmp_path)] == masks
    assert "were not taken for images (5 in all)" in read_image(find_images(tmp_path)[0]).notes[0]


def test_no_image_in_a_folder_is_passed_over(tmp_path):
    plane = np.tile(np.arange(0, 160, 10, dtype=np.uint8), (16, 1))
    for name in ("a.tif", "a.jpg", "b.bmp"):
        PIL.Image.fromarray(plane).save(tmp_path / name, **{"quality": 100} if "j" in name else {})
    for name in ("c.nii.gz", "d.tif", "notes.txt", "tracks.xml", "._a.tif"):
        (tmp_path / name).write_text("text")
    *good, foreign, damaged = find_images(tmp_path)
    assert [image.name for image in good] == ["a_jpg", "a_tif", "b"]
    assert np.allclose([read_image(image).frames[0] for image in good], plane, atol=1)
    for image, message in ((foreign, "this is no TIFF"), (damaged, "damaged")):
        with pytest.raises(ValueError, match=message):
            read_image(image)

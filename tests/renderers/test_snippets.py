"""A nucleus that is cut from an image is rendered as it was."""

import numpy as np
import pytest
from pytest import approx

from embryosim.renderers.videos.snippets import Snippet, cut_library, fits_a_cube

VOXEL = (1, 0.5, 0.5)


def ellipsoid(slices, heading):
    """Semi-axes of 8 µm along `heading`, 6 along z and 4 across; one half is twice as bright."""
    z, y, x = (np.indices((slices, 45, 45)).T - [slices // 2, 22, 22]).T * np.reshape(
        VOXEL, (3, 1, 1, 1)
    )
    along, across = (
        y * np.sin(heading) + x * np.cos(heading),
        y * np.cos(heading) - x * np.sin(heading),
    )
    mask = (along / 8) ** 2 + (z / 6) ** 2 + (across / 4) ** 2 < 1
    return Snippet(mask * (1.0 + (across > 0.01)), mask)


@pytest.mark.parametrize("slices", [1, 17])
def test_a_snippet_keeps_its_shape_and_texture(slices, renderer, nuclei_at, moments, tmp_path):
    library = cut_library([ellipsoid(slices, 0.6)], VOXEL)
    semi_axes = np.array([8, 6 if slices > 1 else 32**0.5, 4])
    radius = np.cbrt(semi_axes.prod())
    assert library.upright and library.aspects[0] == approx(semi_axes / radius, rel=0.04)

    library.save(tmp_path / "library.npz")
    table = nuclei_at([[0, 0, 0]], radius=radius).assign(rotation_y=1.0, rotation_z=0.4)
    rendered = renderer(
        table, library=tmp_path / "library.npz", shape=(slices, 45, 45), photons=300
    )
    _, raw, labels = rendered.frame(0, 0).render(raw=True, labels=True)
    source = ellipsoid(slices, 0).mask
    assert np.count_nonzero(labels) == approx(source.sum(), rel=0.05)
    assert moments(labels)[1][0] == approx(moments(source)[1][0], rel=0.1)  # it stays upright
    assert moments(labels)[1][1:].sum() == approx(moments(source)[1][1:].sum(), rel=0.1)
    assert np.percentile(raw[labels > 0], [30, 85]) == approx([200, 400], rel=0.1)


def test_a_shape_that_a_cube_cannot_hold_is_told():
    mask = ellipsoid(1, 0).mask
    assert fits_a_cube(mask, VOXEL)
    mask[0, 21:24, :] = mask[0, :, 21:24] = True
    assert not fits_a_cube(mask, VOXEL)


def test_no_snippet_makes_no_library():
    with pytest.raises(ValueError, match="needs snippets"):
        cut_library([], VOXEL)

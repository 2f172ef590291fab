import numpy as np

from embryosim.renderers.recycling import recycled_zeros

SHAPE = (7, 301, 403)


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    first = recycled_zeros(SHAPE, np.float32)
    first += 1
    view = first[2:, ::2].T
    del first
    others = [recycled_zeros(SHAPE, np.float32) for _ in range(12)]
    assert (view == 1).all()
    address = view.ctypes.data - 2 * 301 * 403 * 4
    del view
    again = recycled_zeros(SHAPE, np.float32)
    assert again.ctypes.data == address and not again.any() and others

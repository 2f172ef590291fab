"""The nuclei table: one row for each nucleus in each frame.

A track covers consecutive frames and ends at a division. In a finished table `cycle_state` counts
from 1 at birth and reaches `cycle_length` only in the last frame before a division.

`radius` is that of the ball with the grown nucleus's volume. Balls may overlap, since nuclei
flatten where they touch.

The rotation vector turns the nucleus's own axes into z, y, x (`Rotation.from_rotvec(v).apply`).
Own axis 0 is the major axis, along which the nucleus divides. Own axis 2 of a newborn lies along
the axis of the division that made it.
"""

from collections.abc import Container
from typing import Final

FORMAT_VERSION: Final = 1
VERSION_COLUMN: Final = "embryosim_format"

POSITION: Final = ["z", "y", "x"]
ROTATION: Final = ["rotation_z", "rotation_y", "rotation_x"]
VECTORS: Final = {"position": POSITION, "rotation": ROTATION}
"""The columns of the table that each vector of an agent fills."""

TRACK_COLUMNS: Final = ["track_id", "t", *POSITION, "parent_track_id"]

COLUMNS: Final = {
    "track_id": "int64",
    "t": "int64",
    **dict.fromkeys(POSITION, "float64"),
    "parent_track_id": "int64",
    "radius": "float32",
    "cycle_length": "int32",
    "cycle_state": "int32",
    "video_id": "int32",
    **dict.fromkeys(ROTATION, "float32"),
}
"""What a renderer needs, in order, with types. Further columns may follow."""

RESERVED: Final = frozenset(
    [*COLUMNS, VERSION_COLUMN, "density", "fate", "label", "depth", "transmission", "snr"]
    + [f"{kind}_{axis}" for kind in ("voxel", "drift") for axis in POSITION]
)
"""The columns that a model or a renderer writes, whose names a user's own cannot take."""

VIDEO_COUNT: Final = 56
"""`video_id` runs from 1 to this."""

FATES: Final = ("survived", "divided", "died", "left", "removed", "lost", "continued")
"""The values of `fate`, which says why a track ended.

It reached the last frame; it divided; it died inside the tissue; it left at the tissue's surface or
the field's edge; a user's code removed it; a replayed track stops; or goes on as a single child.
"""


def check_columns(table: Container[str], *names: str) -> None:
    """Refuse what is not a table with these columns."""
    if isinstance(table, str) or not isinstance(table, Container):
        kind = type(table).__name__
        raise TypeError(f"a DataFrame is needed, not {kind}; `track_table` makes one from tracks")
    if missing := [f"`{name}`" for name in names if name not in table]:
        raise ValueError(f"the table has no column {' or '.join(missing)}")

"""The agent of the embryo model."""

from typing import Any, ClassVar

import mesa

from embryosim.agents.columns import Column, Columns, RowAgent


class Nucleus(RowAgent):
    """One nucleus, from its birth to its division or exit.

    Subclass it and define `step` to give each nucleus behaviour of its own. Each further
    `Column()` of the subclass is a number that daughters inherit and the nuclei table records.
    """

    track_id = Column()
    parent_track_id = Column()
    position = Column()
    """z, y, x in µm."""
    radius = Column()
    """µm."""
    cycle_length = Column()
    """The source frames that this cycle is expected to last."""
    cycle_state = Column()
    """The source frames that it has lasted."""
    video_id = Column()
    rotation = Column()
    """The rotation vector that turns the nucleus's own axes into z, y, x."""
    density = Column()
    """The number of other nuclei within the model's density radius."""

    _TYPES: ClassVar[dict[str, Any]] = {
        "track_id": "int64",
        "parent_track_id": "int64",
        "position": ("float64", 3),
        "radius": "float64",
        "cycle_length": "float64",
        "cycle_state": "float64",
        "video_id": "int32",
        "rotation": ("float64", 3),
        "density": "int32",
        "spin": ("float64", 3),
        "seen": "bool",
        "dividing": "bool",
        "leaving": "bool",
    }

    def __init__(self, model: mesa.Model, columns: Columns, serial: int) -> None:
        super().__init__(model, columns, serial)
        self.unique_id = int(self.track_id)

    @classmethod
    def own_columns(cls) -> list[str]:
        """Return the names of the columns that subclasses have added."""
        columns = (name for name in dir(cls) if isinstance(getattr(cls, name), Column))
        return [name for name in columns if name not in cls._TYPES]

    @classmethod
    def column_types(cls) -> dict[str, Any]:
        """Return the type of each column that holds nuclei of this class."""
        return cls._TYPES | dict.fromkeys(cls.own_columns(), "float64")

    def divide(self) -> None:
        """Divide before the next frame, whatever the division rule says."""
        self._columns["dividing"][self._columns.row(self._serial)] = True

    def remove(self) -> None:
        """Leave the embryo before the next frame."""
        self._columns["leaving"][self._columns.row(self._serial)] = True

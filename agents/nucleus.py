"""The agent of the embryo model."""

from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike

from embryosim.agents.columns import Column, RowAgent
from embryosim.agents.mesa_internals import Model
from embryosim.agents.table import RESERVED

TRAITS: Final[dict[str, Any]] = {
    "track_id": "int64",
    "parent_track_id": "int64",
    "position": ("float64", 3),
    "radius": "float64",
    "cycle_length": "float64",
    "cycle_state": "float64",
    "video_id": "int32",
    "rotation": ("float64", 3),
    "spin": ("float64", 3),
    "seen": "bool",  # whether a frame has recorded it, before which it neither divides nor goes
}
"""The columns that every nucleus is born with."""

NUCLEUS_COLUMNS: Final = TRAITS | {
    "density": "int32",
    "dividing": "bool",
    "counterpart": "int64",  # its row in the control embryo, or -1
}


class Nucleus(RowAgent):
    """One nucleus, from its birth to its division or exit.

    The model makes its own nuclei; call this class to add one. Subclass it and define `step` to
    give each nucleus behaviour of its own, and add a `Column` for each value to inherit and record.

    Parameters
    ----------
    model : EmbryoModel
        The model that the nucleus joins.
    position : array_like, shape (3,)
        z, y, x in µm.
    radius, cycle_length : float, optional
        In µm and in source frames. By default they are drawn like those of any other nucleus.

    Examples
    --------
    >>> from embryosim.agents import Nucleus
    >>> from embryosim.models import EmbryoModel
    >>> model = EmbryoModel(initial_count=10, random_seed=1)
    >>> graft = Nucleus(model, position=(165, 60, 165), radius=8)
    >>> len(model.agents)
    11
    """

    track_id = Column()
    parent_track_id = Column()
    position = Column()
    """z, y, x in µm."""
    radius = Column()
    """µm."""
    cycle_length = Column()
    """The source frames that this cycle is expected to last. Once you set it, it is binding."""
    cycle_state = Column()
    """The source frames that it has lasted."""
    video_id = Column()
    rotation = Column()
    """The rotation vector that turns the nucleus's own axes into z, y, x."""
    density = Column()
    """The number of other nuclei within the model's density radius, in the last frame."""

    def __init__(
        self,
        model: Model,
        position: "ArrayLike | None" = None,
        *,
        radius: float | None = None,
        cycle_length: float | None = None,
    ) -> None:
        if not hasattr(self, "_serial"):  # the model's own nuclei come with a row
            model.admit(self, position)
        super().__init__(model)
        for name, value in {"radius": radius, "cycle_length": cycle_length}.items():
            if value is not None:
                setattr(self, name, value)
        self.unique_id = int(self.track_id)

    @classmethod
    def own_columns(cls) -> dict[str, Any]:
        """Return the default of each column that subclasses have added."""
        members = {name: getattr(cls, name) for name in dir(cls)}
        own = {
            name: member.default
            for name, member in members.items()
            if isinstance(member, Column) and member is not vars(Nucleus).get(name)
        }
        if taken := sorted(own.keys() & {*RESERVED, *NUCLEUS_COLUMNS, "pos"}):
            raise ValueError(
                f"embryosim uses the name `{taken[0]}` itself; "
                f"give the column of {cls.__name__} another, such as `cell_{taken[0]}`"
            )
        return own

    @property
    def pos(self) -> tuple[float, ...]:
        """x, y, z in µm: `position` in the order in which Mesa draws."""
        return tuple(self._columns.read(self._serial, "position")[::-1].tolist())

    @pos.setter
    def pos(self, pos: ArrayLike | None) -> None:
        if pos is not None:  # Mesa sets None on every new agent
            self.position = np.asarray(pos)[::-1]

    def neighbours(self, radius: float | None = None) -> list["Nucleus"]:
        """Return the other nuclei within `radius` µm; by default, the model's density radius."""
        radius = self.model.learned.density_radius if radius is None else radius
        near, _ = self.model.space.get_agents_in_radius(self.pos, radius)
        return [other for other in near if other is not self]

    def divide(self) -> None:
        """Divide before the next frame, whatever the division rule says."""
        self._columns.write(self._serial, "dividing", True)

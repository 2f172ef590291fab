"""The paper's Figure 2: the real embryo's density beside that of simulated ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd
from matplotlib.figure import Figure

from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.sampling import evenly
from embryosim.agents.table import POSITION
from embryosim.models import EmbryoModel, Tracks, density, fidelity, read_tracks
from embryosim.models.settings import EmbryoSettings
from embryosim.renderers.plots.density import plot_density

if TYPE_CHECKING:
    from embryosim.experiments.keywords import StudyKeywords


@dataclass(frozen=True)
class DensityStudy:
    """What `study_density` found."""

    figure: Figure
    """Nuclei coloured by density: a row for each embryo, a column for each frame."""
    maps: Figure
    """The same panels as maps of the nuclei per area."""
    fidelity: pd.DataFrame
    """The figures of `fidelity`, a row for each fraction."""


@takes_settings(EmbryoSettings)
def study_density(
    tracks: str | PathLike[str] | pd.DataFrame | Tracks = "zebrafish",
    *,
    fractions: Sequence[float] = (0.25, 0.5, 0.75),
    frames: Sequence[int] | None = None,
    along: str = "z",
    random_seed: int = 0,
    preset: str | None = None,
    **settings: "Unpack[StudyKeywords]",
) -> DensityStudy:
    """Simulate `tracks` at each fraction, and draw each embryo below the real one.

    Parameters
    ----------
    tracks : str, path, DataFrame or Tracks, default "zebrafish"
        The real tracks, in any format.
    fractions : sequence of float, default (0.25, 0.5, 0.75)
        The numbers of simulated nuclei for each real one. Each takes the place of `fraction`.
    frames : sequence of int, optional
        The frames to draw. By default there are four, from the first to the last.
    along : {"z", "y", "x"}, default "z"
        The axis to look along.
    random_seed : int, default 0
        Decides the lineage of each embryo.
    preset : str, optional
        A preset of `EmbryoModel`, such as "paper".

    Returns
    -------
    DensityStudy
        Its `figure` shows the nuclei coloured by density, its `maps` the nuclei per area, and its
        `fidelity` has a row of figures for each fraction.

    Examples
    --------
    >>> from embryosim.experiments import study_density
    >>> study_density(fractions=[0.2], frames=[10]).fidelity["fraction"].tolist()
    [0.2]
    """
    if not len(fractions):
        raise ValueError("`fractions` is empty")
    tracks, tables, rows = read_tracks(tracks), {}, []
    for fraction in fractions:
        chosen: dict[str, Any] = {**settings, "fraction": fraction}
        model = EmbryoModel(tracks, random_seed=random_seed, preset=preset, **chosen)
        shown = _shown(model, frames)
        tables["Real"] = _real(model, shown)
        model.run_model()
        tables[f"{100 * fraction:.3g}%"] = model.nuclei[model.nuclei["t"].isin(shown)]
        figures = fidelity(
            model.tracks, model.nuclei, fraction=fraction, frame_rate=model.settings.frame_rate
        )
        rows.append({"fraction": fraction, **figures})
    return DensityStudy(*_figures(model, tables, shown, along), pd.DataFrame(rows))


def density_figures(
    model: EmbryoModel, *, frames: Sequence[int] | None = None, along: str = "z"
) -> tuple[Figure, Figure]:
    """Draw the density of one simulated embryo below that of the real one.

    Parameters
    ----------
    model : EmbryoModel
        A model that has run.
    frames : sequence of int, optional
        The frames to draw. By default there are four, from the first to the last.
    along : {"z", "y", "x"}, default "z"
        The axis to look along.

    Returns
    -------
    dots, maps : matplotlib.figure.Figure
        The nuclei coloured by their density, and smooth maps of the nuclei per area.

    Examples
    --------
    >>> from embryosim.experiments import density_figures
    >>> from embryosim.models import EmbryoModel
    >>> model = EmbryoModel(fraction=0.1)
    >>> model.run_model()
    >>> dots, maps = density_figures(model, frames=[10])
    >>> dots.axes[0].get_title()
    't = 10'
    """
    shown, nuclei = _shown(model, frames), model.nuclei
    tables = {"Real": _real(model, shown), "Simulated": nuclei[nuclei["t"].isin(shown)]}
    return _figures(model, tables, shown, along)


def _shown(model: EmbryoModel, frames: Sequence[int] | None) -> list[int]:
    return [model.frames[i] for i in evenly(model.frame_count, 4)] if frames is None else [*frames]


def _real(model: EmbryoModel, frames: list[int]) -> pd.DataFrame:
    clouds = [pd.DataFrame(model.real_positions(t), columns=POSITION).assign(t=t) for t in frames]
    table = pd.concat(clouds, ignore_index=True)
    return table.assign(density=density(table, radius=model.learned.density_radius))


def _figures(
    model: EmbryoModel, tables: Mapping[str, pd.DataFrame], frames: list[int], along: str
) -> tuple[Figure, Figure]:
    smoothing = model.learned.density_radius / 2
    return (
        plot_density(tables, frames=frames, along=along),
        plot_density(tables, frames=frames, along=along, smoothing=smoothing),
    )

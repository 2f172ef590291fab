"""The paper's Figure 2: the real embryo's density beside that of simulated ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from embryosim.agents.support.sampling import evenly
from embryosim.agents.table import POSITION
from embryosim.models import EmbryoModel, Tracks, density, fidelity, read_tracks
from embryosim.renderers.plots.charts import plot_density


@dataclass(frozen=True)
class DensityStudy:
    """What `study_density` found."""

    figure: Figure
    """Nuclei coloured by density: a row for each embryo, a column for each frame."""
    maps: Figure
    """The same panels as maps of the nuclei per area."""
    fidelity: pd.DataFrame
    """The figures of `fidelity`, a row for each fraction."""


def study_density(
    tracks: str | PathLike[str] | pd.DataFrame | Tracks = "zebrafish",
    *,
    fractions: Sequence[float] = (0.25, 0.5, 0.75),
    frames: Sequence[int] | None = None,
    along: str = "z",
    random_seed: int = 0,
    **settings: Any,
) -> DensityStudy:
    """Simulate `tracks` at each fraction, and draw each embryo below the real one.

    `frames` default to four, from the first to the last. `settings` go to `EmbryoModel`.
    """
    if not len(fractions):
        raise ValueError("`fractions` is empty")
    tracks, tables, rows = read_tracks(tracks), {}, []
    for fraction in fractions:
        model = EmbryoModel(tracks, fraction=fraction, random_seed=random_seed, **settings)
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
    """Return the dots and the maps of `study_density` for one model that has run."""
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

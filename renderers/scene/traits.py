"""What a nucleus keeps along its track, and partly hands on to its daughters."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from embryosim.agents.support.kernels import kernel
from embryosim.renderers.randomness import key, keyed_draws
from embryosim.renderers.settings import SpecimenSettings

_DIM = (0.15, 0.4)
"""The brightness of dim nuclei, over that of the others."""


def inherited_traits(
    table: pd.DataFrame, settings: SpecimenSettings, seed: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the number of each row's track, and each track's brightness and `PLAIN_TRAITS`.

    Each trait follows from a standard normal b, such as the brightness exp(spread × b). With the
    correlation c, a child's b is c × its mother's + √(1 − c²) × a draw of its own.
    """
    tracks, ids = pd.factorize(table["track_id"].to_numpy())  # mothers come before their children
    parents = np.zeros(len(ids), np.int64)
    parents[tracks] = table["parent_track_id"]
    mothers = pd.Index(ids).get_indexer(parents)

    def normal(name: str) -> np.ndarray:
        _, draws = keyed_draws(key(seed, name), ids.astype(np.int64))
        _inherit(draws, mothers, settings.brightness_inheritance)
        return draws

    def among(name: str, strengths: tuple[float, float], otherwise: float = 0) -> np.ndarray:
        """Give the fraction of the tracks that the setting `name` states one of the `strengths`."""
        rank, fraction = ndtr(normal(name)), getattr(settings, name)
        chosen = (rank < fraction) | (fraction == 1)
        return np.where(chosen, np.interp(rank, (0, fraction), strengths), otherwise)

    brightness = np.exp(np.float32(settings.brightness_spread) * normal("brightness"))
    traits = {
        "brightness": brightness * among("dim", _DIM, otherwise=1),
        "contrast": np.full(len(ids), settings.texture),
        "speckles": among("speckled", (1, 0.6)),
        "rim": among("rimmed", (1, 0.4)),
        "lobes": among("lobed", (1, 0.5)),
        "elongation": settings.elongation ** (2 * ndtr(normal("elongation"))),
        "loose": among("loose_chromosomes", (1, 1)),
        "variant": keyed_draws(key(seed, "variant"), ids.astype(np.int64))[0],
    }
    return tracks.astype(np.int32), {name: v.astype(np.float32) for name, v in traits.items()}


@kernel
def _inherit(draws: np.ndarray, mothers: np.ndarray, correlation: float) -> None:
    for child in range(len(draws)):
        if mothers[child] >= 0:
            own = np.sqrt(1 - correlation**2) * draws[child]
            draws[child] = correlation * draws[mothers[child]] + own

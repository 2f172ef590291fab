"""Each track's place in its division cycle, which is known only once the track has ended."""

import numpy as np

MARGIN = 0.2  # the part of a cycle, at either end, in which a nucleus may look newborn or mitotic


def finished_cycles(
    frames: np.ndarray,
    born: np.ndarray,
    divides: np.ndarray,
    expected: np.ndarray,
    elapsed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each track's `cycle_length`, and the part of it that passed before its first frame.

    `frames` are those in which it is seen. Where its birth or its division is not seen, the
    `expected` length and the frames `elapsed` at its start are kept as far as they leave it in
    interphase there.
    """
    unseen = 2 - born.astype(int) - divides
    least = np.ceil((frames + 2 * unseen) / (1 - MARGIN * unseen))
    length = np.where(unseen == 0, frames, np.maximum(np.round(expected), least))
    margin = np.ceil(MARGIN * length)
    head = np.clip(np.round(elapsed), margin, length - margin - frames)
    head = np.where(born, 0, np.where(divides, length - frames, head))
    return length.astype(np.int32), head.astype(np.int32)

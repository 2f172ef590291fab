"""Film a twin of a real image: simulated nuclei at the places and in the sizes of the real ones."""

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION, ROTATION, VIDEO_COUNT
from embryosim.experiments.config.settings import Config
from embryosim.renderers.exposure import Rendering
from embryosim.renderers.renderer import Renderer


def film_twin(
    nuclei: pd.DataFrame,
    shape: tuple[int, ...],
    config: Config,
    mirrored: tuple[bool, bool] = (False, False),
) -> Rendering:
    """Return the image and labels of a field of `shape`. Shapes, textures and brightness are drawn.

    `nuclei` have their position in voxels. `mirrored` says if the light runs backwards in z and x.
    """
    size, rng = np.array(config.value("voxel_size")), np.random.default_rng(config.seed)
    flips = np.array([mirrored[0], False, mirrored[1]])
    places = (nuclei[POSITION].to_numpy() - (np.array(shape) - 1) / 2) * size * (1 - 2 * flips)
    radii = nuclei["radius"].where(nuclei["whole"], nuclei["radius"].median()).to_numpy()
    # A field is centred on its nuclei, so a later frame has two far out on either side.
    far = (np.array(shape) * size + 4 * radii.max()) * (np.array(shape) > 1)
    count = len(nuclei) + 2
    table = pd.DataFrame(np.vstack([places, far, -far]), columns=POSITION).assign(
        track_id=np.arange(count) + 1,
        t=np.arange(count) // len(nuclei) > 0,
        parent_track_id=0,
        radius=np.append(radii, [radii.max()] * 2),
        cycle_length=100,
        cycle_state=rng.integers(20, 80, count),
        video_id=rng.integers(VIDEO_COUNT, size=count) + 1,
        **dict(zip(ROTATION, rng.normal(size=(3, count)) * 2, strict=True)),
    )
    renderer = Renderer(table.astype({"t": int}), config.updated(shape=shape), seed=config.seed)
    rendering = renderer.frame(0, 0).render(labels=True)
    return Rendering(*(np.flip(part, tuple(np.flatnonzero(flips))) for part in rendering))

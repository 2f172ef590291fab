"""Calibrate on real images, and write the result."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from embryosim.agents.support.output.fingerprints import fingerprint
from embryosim.agents.support.output.folder import OutputFolder
from embryosim.agents.support.progress import Progress
from embryosim.experiments.calibration.comparing import compare
from embryosim.experiments.calibration.estimation import Estimate
from embryosim.experiments.calibration.fitting import fit_scenes
from embryosim.experiments.calibration.lineage import Coordinates, given_lineage
from embryosim.experiments.calibration.recording import Recording, paired_frames
from embryosim.experiments.calibration.report import facts_of, write_report
from embryosim.experiments.calibration.samples import survey_of
from embryosim.experiments.calibration.trust import Comparison, Trust, measure_trust
from embryosim.experiments.config.files import config_text, read_config, read_toml
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.dataset import CONFIG, REPORT
from embryosim.models import Tracks, read_tracks
from embryosim.models.guidance.reshaping import enlargement
from embryosim.models.guidance.spacing import neighbour_distances
from embryosim.renderers.settings import PLAIN

LIBRARY, APPEARANCE, TRACKS = "library.npz", "appearance.npz", "tracks.parquet"
_STEADY_RADIUS = 1.1
"""The ratio of a video's largest radius to its smallest, up to which one value stands for all."""
_DISTANCE_RANGE = (2.0, 8.0)
"""Of neighbours, in radii."""


@dataclass(frozen=True, eq=False)
class Calibration:
    config: Config
    """As `read_config` reads it from the folder."""
    facts: list[tuple[str, str]]
    """What was found, and what had to be assumed, in a few named lines."""
    comparisons: list[Comparison]
    """A few real frames, each with its twin."""
    trust: Trust | None
    """The figures of a twin on real frames that it did not see. They need three frames of video."""


def calibrate(
    images: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    tracks: str | PathLike[str] | pd.DataFrame | Tracks | None = None,
    coordinates: Coordinates | None = None,
    labels: str | PathLike[str] | None = None,
    voxel_size: Sequence[float] | None = None,
    channel: int | None = None,
    axes: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Calibration:
    """Measure real images, and write the config with which `generate` imitates them.

    A time lapse gives a twin: a new embryo on the real video's grid and clock.

    Parameters
    ----------
    images
        A file or a folder of 2D or 3D images. A frame's number is that in its file's name.
    folder
        Takes `config.toml`, the files that it names, and `report.html`.
    tracks
        The video's tracks, in any format of `read_tracks`. Without them, the nuclei are found and
        linked.
    coordinates
        What tracks that state no unit are in: "image", the default, for µm from the first voxel's
        centre, or "voxels".
    labels
        A file or a folder of label images, which decide the nuclei's outlines.
    voxel_size
        z, y, x or y, x in µm, in place of what the files state.
    channel
        The channel of the nuclei, counted from 0.
    axes
        The files' axes, such as "TYX", in place of what they state.
    overwrite
        Replace an earlier calibration in `folder`. A folder with other data is always refused.
    progress
        Is told the work done and the total.

    Returns
    -------
    Calibration
        With the `config`, the `facts` that were found, `comparisons` of real frames with their
        twins, and the figures of `trust`.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> from embryosim.experiments import calibrate
    >>> y, x = np.indices((96, 96)) % 32 - 16
    >>> labels = (np.hypot(y, x) < 7).astype(np.uint8)
    >>> image = 100 + 3 * np.random.default_rng(0).poisson(5 + 80 * labels)
    >>> _ = tifffile.imwrite("a.tif", image.astype(np.uint16)), tifffile.imwrite("b.tif", labels)
    >>> round(calibrate("a.tif", "calibration", labels="b.tif").config.embryo.radius)
    7
    """
    folder, report = Path(folder), progress or (lambda done, total: None)
    output = OutputFolder(folder, "calibration", overwrite=overwrite, recognise=_earlier_files)
    if output.records and not overwrite:
        raise ValueError(
            f"{folder} holds a calibration: choose another folder, or replace it with --overwrite"
        )
    if coordinates and tracks is None:
        raise ValueError("--coordinates describes the tracks, and no --tracks are given")
    sources = [Path(each) for each in (images, labels, tracks) if isinstance(each, str | PathLike)]
    output.check("", "", inputs=sources)
    options: dict[str, Any] = {"channel": channel, "axes": axes, "voxel_size": voxel_size}
    pairs = paired_frames(Path(images), Path(labels) if labels else None, **options)
    recording = Recording(pairs, tracked=tracks is not None)
    lineage = None if tracks is None else given_lineage(tracks, recording, coordinates)
    start = 5 if lineage is not None or labels else 50
    survey = survey_of(recording, lineage, lambda done: report(round(start * done), 100))
    with threadpool_limits(1, "blas"):  # its threads would fight those of the scenes
        scenes = fit_scenes(survey, lambda done: report(round(start + (75 - start) * done), 100))
        found = Estimate(survey, scenes)
    report(85, 100)
    with output.claimed(), output.staged("", fingerprint(found.traits)) as place:
        settings = _write(place, found)
        with output.scratch() as scratch:
            config = read_config(place / CONFIG)
            comparisons = list(compare(found, config, scratch))
        trust = measure_trust(comparisons)
        facts = facts_of(found, config, trust)
        write_report(place / REPORT, found, settings, facts, comparisons, trust)
    report(100, 100)
    return Calibration(read_config(folder / CONFIG), facts, comparisons, trust)


def _write(place: Path, found: Estimate) -> dict[str, Any]:
    """Write the config and the files that it names; return the settings that were measured."""
    video, frames = found.video, np.arange(len(found.scenes))
    settings: dict[str, Any] = found.settings() | {"library": LIBRARY, "appearance": APPEARANCE}
    appearance = found.appearance(frames, found.survey.recording.shape if video else None)
    appearance.save(place / APPEARANCE)
    found.library.save(place / LIBRARY)
    if video:
        table = found.survey.table
        radii = np.interp(table["t"], appearance.times, found.radii)
        units = {name: f"{name} (µm)" for name in ("z", "y", "x", "radius")}
        table.assign(radius=radii).rename(columns=units).to_parquet(place / TRACKS, index=False)
        distance = _neutral_distance(read_tracks(place / TRACKS))
        settings |= {"tracks": TRACKS, "mode": "simulate", "neighbour_distance": distance}
        if found.radii.max() > _STEADY_RADIUS * found.radii.min():
            del settings["radius"]
    else:
        settings["neighbour_distance"] = round(settings["radius"] * _crowding(found), 4)
    source = {"images": [scene.sample.name for scene in found.scenes], "nuclei": len(found.traits)}
    text = config_text(Config().updated(PLAIN, settings), {"calibration": source})
    (place / CONFIG).write_text(text, encoding="utf-8", errors="replace")
    return settings


def _neutral_distance(tracks: Tracks) -> float | None:
    """Return the `neighbour_distance` that leaves these tracks alone and makes others like them."""
    factor = enlargement(tracks, 1e6)
    return None if factor == 1 else float(f"{1e6 / factor:.4g}")


def _crowding(found: Estimate) -> float:
    """Return the distance from a typical nucleus to its neighbours, in radii."""
    places = [scene.sample.centres * scene.voxel_size for scene in found.scenes]
    distances = np.concatenate(list(map(neighbour_distances, map(np.divide, places, found.radii))))
    return float(np.clip(np.median(distances) if len(distances) else np.inf, *_DISTANCE_RANGE))


def _earlier_files(folder: Path) -> dict[str, list[str]]:
    """Tell a calibration that has no record, as those of version 0.1.0, by its config."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if read_toml(folder / CONFIG)["derived"]["calibration"]:
            return {"": [CONFIG, LIBRARY, REPORT]}
    return {}

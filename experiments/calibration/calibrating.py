"""Calibrate on real images, and write the result."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.output.fingerprints import fingerprint
from embryosim.agents.support.output.folder import OutputFolder
from embryosim.agents.support.progress import Progress
from embryosim.experiments.calibration.estimation import Estimate, estimate
from embryosim.experiments.calibration.report import write_report
from embryosim.experiments.calibration.samples import read_samples
from embryosim.experiments.config.files import config_text, read_config, read_toml
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.dataset import CONFIG, REPORT

LIBRARY = "library.npz"
_FEW_NUCLEI, _FEW_PIXELS = 20, 2.5
_ROUGH_FADING = 0.06
"""The relative error above which more frames are read."""


@dataclass(frozen=True)
class Calibration:
    config: Config
    """As `read_config` reads it from the folder."""
    facts: list[tuple[str, str]]
    """What was found, and what had to be assumed, in a few named lines."""


def calibrate(
    images: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    labels: str | PathLike[str] | None = None,
    voxel_size: Sequence[float] | None = None,
    channel: int | None = None,
    axes: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Calibration:
    """Write the config, the library of nuclei and the report that imitate `images` into `folder`.

    `images` and `labels` are each a file or a folder; without labels, the images are segmented.
    `voxel_size` is z, y, x or y, x in µm, in place of what the files state. A folder with an
    earlier calibration needs `overwrite`; one with other data is always refused.
    """
    folder, progress = Path(folder), progress or (lambda done, total: None)
    output = OutputFolder(folder, "calibration", overwrite=overwrite, recognise=_earlier_files)
    if output.records and not overwrite:
        raise ValueError(
            f"{folder} holds a calibration: choose another folder, or replace it with --overwrite"
        )

    def look(start: int, *, thorough: bool) -> Estimate:
        survey = read_samples(
            Path(images),
            Path(labels) if labels else None,
            voxel_size=voxel_size,
            channel=channel,
            axes=axes,
            thorough=thorough,
            progress=lambda share: progress(start + round(35 * share), 100),
        )
        return estimate(survey)

    found = look(0, thorough=False)
    if found.fading.error > _ROUGH_FADING and found.survey.more:
        found = look(45, thorough=True)
    progress(85, 100)

    facts = _facts(found)
    source = {"images": [each.name for each in found.survey.samples], "nuclei": len(found.nuclei)}
    text = config_text(Config(**found.settings, library=LIBRARY), {"calibration": source})
    with output.claimed(), output.staged("", fingerprint(text)) as place:
        (place / CONFIG).write_text(text, encoding="utf-8", errors="replace")
        found.library.save(place / LIBRARY)
        write_report(place / REPORT, found, read_config(place / CONFIG), facts)
    progress(100, 100)
    return Calibration(read_config(folder / CONFIG), facts)


def _earlier_files(folder: Path) -> dict[str, list[str]]:
    """Tell a calibration that has no record, as those of version 0.1.0, by its config."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if read_toml(folder / CONFIG)["derived"]["calibration"]:
            return {"": [CONFIG, LIBRARY, REPORT]}
    return {}


def _facts(found: Estimate) -> list[tuple[str, str]]:
    s: dict[str, Any] = found.settings
    survey, axes = found.survey, slice(s["flatten"], None)
    source = "segmented" if survey.segmented else "labelled"
    images = f"{len(survey.samples)} image" + "s" * (len(survey.samples) > 1)
    notes = list(survey.notes)
    if len(found.nuclei) < _FEW_NUCLEI:
        notes.append("With so few nuclei, sizes, brightness and fading are rough.")
    if survey.segmented and s["radius"] < _FEW_PIXELS * s["voxel_size"][2]:
        notes.append("Nuclei so few pixels wide come out too large without labels.")
    if any(found.fading.mirrored):
        ends = " and ".join(np.array(["z", "x"])[list(found.fading.mirrored)])
        notes.append(f"These images fade towards low {ends}, and simulated ones the other way.")
    facts = {
        "Sample": f"{images} with {len(found.nuclei):,} {source} nuclei, "
        f"{len(found.library)} of them in the library",
        "Voxel size": " × ".join(f"{size:g}" for size in s["voxel_size"][axes]) + " µm",
        "Nuclei": f"radius {s['radius']:.3g} µm ± {s['radius_spread']:.0%}, "
        f"{s['neighbour_distance']:.3g} µm apart",
        "Brightness": f"{s['photons']:.3g} photons a voxel ± {s['brightness_spread']:.0%}, over "
        f"{s['dark']:.2g} dark and {s['autofluorescence']:.2g} of the tissue's own",
        "Camera": f"{s['detector']}, gain {s['gain']:.3g}, read noise {s['read_noise']:.3g}, "
        f"offset {s['offset']:.4g}, {s['bit_depth']} bits",
        "Blur": _blur_in_words(s),
        "Fading": _fading_in_words(s, found.fading.error),
    }
    return [*facts.items(), *(("Note", note) for note in notes)]


def _blur_in_words(s: dict[str, Any]) -> str:
    if "psf_sigma" in s:
        sizes = s["psf_sigma"][s["flatten"] :]
        blur = "σ = " + " × ".join(f"{size:.2g}" for size in sizes) + " µm"
    else:
        blur = f"that of a widefield objective with an aperture of {s['numerical_aperture']:.2g}"
    if "halo" not in s:
        return blur
    depth = "" if s["flatten"] else f"{s['halo_depth']:.3g} × "
    return f"{blur}, and {s['halo']:.0%} in a halo of {depth}{s['halo_sigma']:.3g} µm"


def _fading_in_words(s: dict[str, Any], error: float) -> str:
    if s["attenuation"] == "none":
        return "none found"
    if s["attenuation"] == "ramp":
        return "a ramp from the first slice to the last"
    stripes = f", with stripes of {s['stripes']:.0%}" if s.get("stripes") else ""
    length = f"{s['attenuation_length']:.3g} µm ± {error:.0%}"
    return f"to 1/e in {length} of tissue, as in a {s['microscope']}{stripes}"

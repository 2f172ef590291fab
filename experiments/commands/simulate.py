"""`embryosim simulate`: the nuclei table alone."""

from pathlib import Path
from typing import Annotated

import typer

from embryosim.experiments.commands import options


def simulate(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help=".parquet, .csv, .geff or TrackMate .xml"
        ),
    ],
    tracks: options.TracksArgument = None,
    config_file: options.ConfigOption = None,
    assignments: options.SetOption = None,
    presets: options.PresetOption = None,
    fraction: options.FractionOption = None,
    seed: options.SeedOption = None,
    frames: options.FramesOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE.")] = False,
) -> None:
    """Simulate an embryo and write its table of nuclei, without rendering it."""
    config = options.build_config(
        config_file,
        presets,
        assignments,
        tracks=tracks,
        fraction=fraction,
        seed=seed,
        frames=frames,
    )
    from embryosim.agents.support.atomic import atomic
    from embryosim.experiments.commands.terminal import console, progress_bar
    from embryosim.experiments.generation import simulation
    from embryosim.models import check_tracks_path, write_tracks

    check_tracks_path(output)
    if output.exists() and not overwrite:
        raise ValueError(f"{output} exists: choose another name, or replace it with --overwrite")
    for source in filter(None, (config.tracks, config.reading.links_file)):
        if Path(source).resolve().is_relative_to(output.resolve()):
            raise ValueError(f"Writing {output} would delete the tracks")
    with progress_bar("Simulating") as progress:
        model = simulation.simulate(config, progress=progress)
    kept, table = config.kept_frames(model.frames), model.nuclei
    table = table[table["t"].between(kept[0], kept[-1])]
    with atomic(output) as staged:
        write_tracks(table, staged)
    for note in model.tracks.notes:
        console.print(f"Note: {note}")
    console.print(f"Wrote {table['track_id'].nunique():,} tracks in {len(kept)} frames to {output}")

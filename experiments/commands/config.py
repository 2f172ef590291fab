"""`embryosim config`: every setting."""

from embryosim.experiments.commands import options


def config(
    config_file: options.ConfigOption = None,
    assignments: options.SetOption = None,
    presets: options.PresetOption = None,
) -> None:
    """Print every setting with its default, unit and meaning, as TOML for --config."""
    from embryosim.experiments.config.files import config_text

    print(config_text(options.build_config(config_file, presets, assignments)), end="")

"""All settings of a run, their presets and their files."""

"""Write settings.md from the settings' own models."""

from pathlib import Path

from embryosim.experiments.config.files import toml_value
from embryosim.experiments.config.settings import Config, sections
from embryosim.segmentation.settings import SegmentationSettings

INTRODUCTION = """\
# Settings

`python docs/make_settings.py` writes this page from the code, and `embryosim config` prints the
same as TOML. A setting is named with its section, or by its last part alone:

```sh
embryosim generate -o out --set camera.gain=4 --set fraction=0.5
embryosim config --preset hard > mine.toml && embryosim generate -o hard --config mine.toml
```

Later ones win: the file, then [presets](imaging.md#presets), then `--set`, then options such as
`--fraction`. `auto` leaves a value to be derived from the tracks. Paths in a file count from that
file's folder. Lengths are in µm and time is in frames.
"""


def table(heading, settings):
    lines = [f"\n## {heading}\n", "| Setting | Default | Meaning |", "| --- | --- | --- |"]
    for name, value in settings.model_dump(mode="json", exclude=set(sections())).items():
        meaning = " ".join(type(settings).model_fields[name].description.split())
        default = "auto" if value is None else f"`{toml_value(value)}`"
        lines.append(f"| `{name}` | {default} | {meaning} |")
    return "\n".join(lines) + "\n"


def page():
    config = Config()
    tables = [table("The run", config)]
    tables += [table(f"`[{name}]`", getattr(config, name)) for name in sections()]
    tables += [table("Segmentation, for `segment` and sweeps", SegmentationSettings())]
    return INTRODUCTION + "".join(tables)


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page(), "utf-8")

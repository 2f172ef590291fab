"""Put the messages of the library and the command line into the words of the page."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from embryosim.experiments.config.settings import SECTIONS

_NAME = re.compile(
    rf"""`(?:--set\ )?(?P<quoted>[^`]+)`
    | (?<![\w./“'-]) (?P<bare> --[a-z][a-z-]+ | (?:{"|".join(SECTIONS)})\.\w+ | [a-z]+(?:_[a-z]+)+ )
    (?![\w/=-] | \.\w)""",
    re.VERBOSE,
)


def in_page_words(text: str, phrases: Mapping[str, str], uploads: Path) -> str:
    """Name settings and options by the `phrases` for their controls, and uploads by their files."""

    def phrase(match: re.Match[str]) -> str:
        name = match["quoted"] or match["bare"]
        key = name.removeprefix("--").replace("-", "_").rpartition(".")[2]
        if key in phrases:
            return phrases[key]
        if name.startswith("--"):
            return f"{name} (on the command line)"
        return f"“{name}”" if match["quoted"] else name

    folder = re.escape(f"{uploads}{os.sep}") + r"[\w+-]+"
    text = re.sub(folder + re.escape(os.sep), "", text)
    return _NAME.sub(phrase, re.sub(folder, "The upload", text))

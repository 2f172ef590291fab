# Written by docs/make_keywords.py from the settings' models. Do not edit.
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

class ReadingKeywords(TypedDict, total=False):
    scale: Sequence[float] | None
    columns: Mapping[str, Any]
    time_step: float | None
    links_file: str | None
    visible_only: bool
    stray_points: Literal["refuse", "drop", "keep"]

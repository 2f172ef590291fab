"""Self-contained HTML pages of tables and pictures. All text is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import numpy as np
from PIL import Image

from embryosim.agents.support.atomic import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Picture(NamedTuple):
    content: "np.ndarray | Figure"
    """A uint8 image, grey or RGB, or a plot."""
    caption: str = ""


@dataclass(frozen=True)
class Section:
    heading: str = ""
    text: str = ""
    header: Sequence[str] = ()
    table: Sequence[Sequence[object]] = ()
    pictures: Sequence[Picture] = ()
    across: int = 1
    """Pictures in a row."""
    items: Sequence[str] = ()
    """A list, which follows the text."""
    folded: bool = False
    """Whether the table stays hidden until it is asked for."""


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.filters["png"] = _png
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    with atomic(path) as staged:
        text = template.render(title=title, sections=sections)
        staged.write_text(text, encoding="utf-8", errors="replace")


def _png(content: "np.ndarray | Figure") -> str:
    buffer = io.BytesIO()
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(buffer, "png", compress_level=3)
    else:
        content.savefig(buffer, format="png", dpi=100)
    return base64.b64encode(buffer.getvalue()).decode()

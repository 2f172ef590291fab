"""Stream the attributes of XML elements into columns."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from xml.parsers import expat

import pandas as pd
import pyarrow as pa

from embryosim.agents.support.guards import MAX_POINTS, check_limit
from embryosim.models.tracks.reading.text_table import open_bytes

Handler = Callable[[str, dict[str, str]], Any]
_BATCH = 2**10


def parser_for(on_element: Handler) -> expat.XMLParserType:
    """Return a parser that refuses a DOCTYPE, and with that every entity."""

    def refuse(*_: object) -> None:
        raise ValueError("XML with a DOCTYPE is not read, as it can define entities")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = on_element
    return parser


def walk(path: Path, on_element: Handler) -> None:
    """Call `on_element` with the tag and attributes of each element, in order."""
    parser = parser_for(on_element)
    with open_bytes(path) as stream:
        try:
            while block := stream.read(2**20):
                parser.Parse(block, False)
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise ValueError(f"the XML is damaged or cut short ({error})") from None


class Collector:
    """Some attributes of many elements, kept as compact columns of text."""

    def __init__(self, element: str, names: Iterable[str]) -> None:
        self.element, self.names = element, list(names)
        self._rows: list[dict[str, str]] = []
        self._batches: list[pa.Table] = []

    def add(self, attributes: dict[str, str]) -> None:
        self._rows.append(attributes)
        if len(self._rows) == _BATCH:
            self._flush()

    def _flush(self) -> None:
        kind = pa.struct([(name, pa.large_string()) for name in self.names])
        self._batches.append(pa.Table.from_struct_array(pa.array(self._rows, kind)))
        self._rows.clear()
        check_limit((len(self._batches) - 1) * _BATCH, MAX_POINTS, f"{self.element}s")

    def table(self) -> pd.DataFrame:
        """Return a row for each element, numbered from 1."""
        self._flush()
        table = pa.concat_tables(self._batches).to_pandas()
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name=f"{self.element} number"))

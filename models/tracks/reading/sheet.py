"""Moved to text_table.py."""

from embryosim.models.tracks.reading.text_table import TextTable

Sheet = TextTable

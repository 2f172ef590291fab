"""Moved to cells.py."""

from embryosim.models.tracks.reading.cells import numbers as numbers

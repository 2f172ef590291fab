"""Segment image files into a folder of results."""

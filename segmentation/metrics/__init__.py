"""Measurements of label images, and their scores against the truth."""

"""Estimate the settings and the nuclei that imitate a real experiment."""

"""Image and dataset formats."""

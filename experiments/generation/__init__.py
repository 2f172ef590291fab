"""From a config to a dataset, on disk or as lazy arrays."""

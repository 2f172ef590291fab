"""HTML pages and figures that describe a dataset."""

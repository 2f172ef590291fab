"""The track type, its file formats and the built-in embryo."""

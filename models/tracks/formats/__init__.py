"""One file for each format of tracks."""

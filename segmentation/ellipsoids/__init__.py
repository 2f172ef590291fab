"""The candidates of the default method: ellipsoids that are fitted to the image."""

"""The one reader of image and label files."""

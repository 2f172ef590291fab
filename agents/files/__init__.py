"""What the readers of tracks and of images share: limits, guards and units."""

"""Score a segmentation or a tracking, and find out where it fails."""

"""What is learned from the real tracks, before and between the steps."""

"""What real images showed, over time and place, for the renderer to show again."""

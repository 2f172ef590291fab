"""Charts of nuclei tables, and labels drawn on their images."""

"""Single-nucleus videos: a library of shapes and textures, played over a cell cycle."""

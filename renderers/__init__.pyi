from .film import Film as Film
from .overlays import outline_overlay as outline_overlay
from .region import Region as Region
from .settings import FilmSettings as FilmSettings
from .videos.library import NucleusLibrary as NucleusLibrary

from .tracks.reading import read_tracks as read_tracks
from .tracks.tracks import Tracks as Tracks

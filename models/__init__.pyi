from .tracks.image_info import ImageInfo as ImageInfo
from .tracks.reading import read_tracks as read_tracks
from .tracks.tracks import Tracks as Tracks
from .tracks.writing import check_tracks_path as check_tracks_path
from .tracks.writing import write_tracks as write_tracks

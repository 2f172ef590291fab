import pytest

from embryosim.models import track_table, zebrafish


@pytest.fixture(scope="session")
def tracks_file(tmp_path_factory):
    """A small embryo of 12 frames, from 40 to 90 nuclei."""
    path = tmp_path_factory.mktemp("tracks") / "small.csv"
    tracks = zebrafish(frames=12, first_count=40, last_count=90, yolk_radius=50)
    track_table(tracks).to_csv(path, index=False)
    return path

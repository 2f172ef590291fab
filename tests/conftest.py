from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The real data and the referees, which a plain clone does not have."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture(scope="session")
def mutate():
    """Damage a file's bytes in one random way."""

    def damage(data, rng):
        start = int(rng.integers(len(data) + 1))
        stop = start + int(rng.integers(1, 30))
        word = rng.choice(["-", "9999999", "e300", "nan", '"', "\n", ",", ";", "<", "0", "."])
        return [
            data[:start],
            data[:start] + data[stop:],
            data[:stop] + data[start:],
            data[:start] + rng.bytes(1) + data[start + 1 :],
            data[:start] + word.encode() + data[start:],
        ][rng.integers(5)]

    return damage

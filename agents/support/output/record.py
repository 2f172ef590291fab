"""What a folder remembers of one result that was written into it."""

import hashlib
import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, field_validator

from embryosim.agents.support.atomic import atomic
from embryosim.agents.support.output.litter import files_in


class Record(BaseModel, frozen=True):
    """It holds no date and no absolute path, so equal runs write equal records."""

    kind: str
    """Such as "dataset" or "sweep"."""
    name: str
    """Tells the results of one kind apart, such as the images of a segmentation."""
    version: str = ""
    """Of the embryosim that wrote it, or empty if that is unknown."""
    fingerprint: str = ""
    """Of its settings and inputs, or empty if it cannot be continued."""
    files: dict[str, int | None]
    """The size in bytes of each file or store, by its path in the folder. None while unfinished."""

    @field_validator("files")
    @classmethod
    def _inside_the_folder(cls, files: dict[str, int | None]) -> dict[str, int | None]:
        for path in map(Path, files):
            if path.anchor or ".." in path.parts or not path.parts:
                raise ValueError(f"{path} is not inside the folder")
        return files

    @property
    def is_finished(self) -> bool:
        return None not in self.files.values()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except ValueError:
            raise ValueError(
                f"The record {path} is damaged: delete it, or choose another folder"
            ) from None

    def path_in(self, records: Path) -> Path:
        key = hashlib.sha256(f"{self.kind}/{self.name}".encode(errors="replace")).hexdigest()
        return records / f"{key[:16]}.json"

    def save(self, records: Path) -> None:
        with atomic(self.path_in(records)) as staged:
            staged.write_text(json.dumps(self.model_dump(), indent=0), encoding="ascii")


def size_of(path: Path) -> int:
    """Return the bytes in a file, or in all files below a folder."""
    return sum(file.stat().st_size for file in files_in(path))

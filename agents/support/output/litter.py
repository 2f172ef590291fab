"""Files that hold nobody's data."""

from pathlib import Path

from embryosim.agents.support.atomic import PARTIAL_FOLDER

_OF_FILE_MANAGERS = {".ds_store", ".directory", "thumbs.db", "desktop.ini", "@eadir", "__macosx"}
_OF_FILE_SYSTEMS = {"lost+found", ".snapshot", ".ipynb_checkpoints"}


def is_litter(path: Path) -> bool:
    """Tell whether a file manager, a file system or an interrupted write left `path` behind."""
    name = path.name.lower()
    if name in _OF_FILE_MANAGERS | _OF_FILE_SYSTEMS or name.startswith(("._", ".nfs")):
        return True
    return name.startswith(".") and name.endswith(PARTIAL_FOLDER)


def files_in(path: Path) -> list[Path]:
    """Return the file `path`, or all files below the folder `path` in order, without litter."""
    if not path.is_dir():
        return [path]
    entries = (entry for entry in sorted(path.iterdir()) if not is_litter(entry))
    return [file for entry in entries if entry.exists() for file in files_in(entry)]

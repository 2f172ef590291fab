"""Keep two processes from writing into one folder."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

_NO_LOCKS = {errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL}


@contextmanager
def locked(folder: Path, file: Path) -> Iterator[None]:
    """Hold the lock `file` of `folder`, or refuse at once if another process has it.

    Where the file system has no locks, a marker file names the process that writes. A marker whose
    process has ended on this machine is taken over.
    """
    marker, advice = file.with_suffix(".marker"), ""
    with ExitStack() as stack:
        try:
            try:
                stack.enter_context(FileLock(file, blocking=False, fallback_to_soft=False))
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                advice = f". If that was on another machine and has ended, delete {marker}"
                stack.enter_context(SoftFileLock(marker, timeout=0.5))
        except Timeout:
            raise ValueError(f"Another process is writing into {folder}{advice}") from None
        yield

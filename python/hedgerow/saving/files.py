"""Writes a file whole or not at all, and leaves it the file that it was."""

import os
import stat
from collections.abc import Iterable
from typing import TypeAlias

Path: TypeAlias = str | os.PathLike[str]


def write_whole(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    try:
        earlier = os.stat(os.fspath(path)) if os.path.exists(path) else None
        if earlier is None or stat.S_ISREG(earlier.st_mode):
            _replace(os.path.realpath(path), parts, earlier)
        else:
            # A pipe or a device holds nothing that could be lost.
            with open(path, "wb") as file:
                file.writelines(parts)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace(target: str, parts: Iterable[bytes | memoryview], earlier: os.stat_result | None) -> None:
    temporary = os.path.join(os.path.dirname(target), f".hedgerow-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            passes_for_it = earlier is None or _take_after(temporary, earlier)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        if passes_for_it:
            os.replace(temporary, target)
        else:
            import shutil

            shutil.copyfile(temporary, target)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)


def _take_after(path: str, earlier: os.stat_result) -> bool:
    """Gives a file the earlier one's permissions and owner. Only root may give a file to someone else."""
    os.chmod(path, earlier.st_mode)
    present = os.stat(path)
    if (present.st_uid, present.st_gid) != (earlier.st_uid, earlier.st_gid):
        try:
            os.chown(path, earlier.st_uid, earlier.st_gid)
        except PermissionError:
            return False
    return True

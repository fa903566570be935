"""Opening and replacing files, with errors that a user can act on."""

import glob
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from fieldguide.base.errors import InputError, suggestion

PathLike: TypeAlias = str | os.PathLike[str]


def existing(path: PathLike) -> Path:
    """The path, if there is something at it."""
    path = Path(path)
    if not os.path.exists(path):
        siblings = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        raise InputError(f"{path}: no such file or folder.{suggestion(path.name, siblings[:10_000])}")
    return path


def stamp(path: PathLike) -> tuple[int, ...] | None:
    """Something that changes whenever the file does, or ``None`` if there is none."""
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def check_writable(path: PathLike) -> None:
    """Refuse an output path before the work that would go to it."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")
    # A rename asks only the folder's permission, and root is never denied, so the file's own mode is looked at.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(f"{path} is read-only. Make it writable, or write to another file.")


@contextmanager
def replacing(path: PathLike, like: PathLike | None = None) -> Iterator[Path]:
    """Yield a scratch path to write. It takes the place of ``path`` in one step, and only on success.

    It gets the owner and group of ``like`` or else of the old file, and no permission that either of them lacks.
    """
    check_writable(path)
    path = Path(path).resolve()  # write through a link, not over it
    # In a private folder, which also catches the temporary files of the library that writes it.
    folder = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    folder.mkdir(0o700)
    try:
        scratch = folder / path.name
        scratch.touch()
        models = [os.stat(other) for other in (like, path) if other and os.path.exists(other)] or [scratch.stat()]
        yield scratch
        with scratch.open("rb+") as written:
            _copy_permissions(models, scratch)
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_permissions(models: list[os.stat_result], path: Path) -> None:
    mode, owner, group = stat.S_IMODE(models[0].st_mode & models[-1].st_mode), models[0].st_uid, models[0].st_gid
    if hasattr(os, "chown"):
        for ids in ((-1, group), (owner, -1)):
            with suppress(OSError):  # only root can give a file away
                os.chown(path, *ids)
        if path.stat().st_gid != group:  # another group gets no more than everyone does
            mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    path.chmod(mode)


@contextmanager
def locked(path: PathLike, wait: bool = True) -> Iterator[None]:
    """Wait for, and hold, the right to update a file. The system lets go of it if the process dies.

    Every writer of a model holds it, so any scratch file that is there was left by one that was killed, and goes.
    """
    from filelock import FileLock, Timeout

    check_writable(path)
    path = Path(path).resolve()
    lock = FileLock(path.with_name(f".{path.name}.lock"), is_singleton=True)  # so that a holder may take it again
    try:
        held = lock.acquire(blocking=wait)
    except Timeout:
        raise InputError(f"{path} is in use by another run. Stop that one, or write to another file.") from None
    with held:
        for scratch in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(OSError):
                scratch.unlink()  # release 0.1.0 left a file, not a folder
        yield

"""Opening and replacing files, with errors that a user can act on."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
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


def check_writable(path: PathLike) -> None:
    """Refuse an output path before the work that would go to it."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write. It takes the place of ``path`` in one step, and only on success."""
    check_writable(path)
    path = Path(path).resolve()  # write through a link, not over it
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        scratch.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, scratch)
        mode = scratch.stat().st_mode
        scratch.chmod(mode | 0o600)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.chmod(mode)  # a writer may have made the file anew
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait for, and hold, the right to update a file. The system lets go of it if the process dies."""
    from filelock import FileLock

    check_writable(path)
    path = Path(path).resolve()
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield

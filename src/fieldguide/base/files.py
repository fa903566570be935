"""Opening and replacing files, with errors that a user can act on."""

import glob
import hashlib
import os
import secrets
import shutil
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from fieldguide.base.errors import InputError, suggestion

PathLike: TypeAlias = str | os.PathLike[str]

IS_WINDOWS = os.name == "nt"
NAME_BYTES = 255
SCRATCH_ENDING = f".{'[0-9a-f]' * 8}.tmp"
# Linux's access control lists: a version, and then a tag, permission bits and a user's or group's id for each entry.
ACL, ACL_VERSION, ACL_ENTRY = "system.posix_acl_access", struct.pack("<I", 2), struct.Struct("<HHI")
OWNER, GROUP, MASK, OTHERS = ((tag, 2**32 - 1) for tag in (0x01, 0x04, 0x10, 0x20))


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
def replacing(path: PathLike, like: PathLike | None = None, overwrite: bool = True) -> Iterator[Path]:
    """Yield a scratch path to write. It takes the place of ``path`` in one step, and only on success.

    It gets the owner and group of ``like`` or else of the old file, and no permission that either of them lacks.
    Without ``overwrite``, a file that is at ``path`` by then stays, and ``FileExistsError`` is raised.
    """
    check_writable(path)
    path = Path(path).resolve()  # write through a link, not over it
    # In a private folder, which also catches the temporary files of the library that writes it.
    folder = path.with_name(f"{_hidden_name(path)}.{secrets.token_hex(4)}.tmp")
    folder.mkdir(0o777 if IS_WINDOWS else 0o700)  # on Windows, the file would take an owner-only ACL away with it
    try:
        scratch = folder / path.name
        scratch.touch()
        models = [_access(other) for other in (like, path) if other and os.path.exists(other)] or [_access(scratch)]
        yield scratch
        with scratch.open("rb+") as written:
            _give_access(scratch, models[0], models[-1])
            os.fsync(written.fileno())
        (_replace if overwrite else _add)(scratch, path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _hidden_name(path: Path) -> str:
    """How the names of a file's lock and scratch folders start. It leaves room for their endings."""
    name = os.fsencode(path.name)
    return f".{path.name if len(name) <= NAME_BYTES - len('..01234567.tmp') else hashlib.sha256(name).hexdigest()}"


def _replace(scratch: Path, path: Path) -> None:
    """Windows refuses while the old file is open, as it is for a moment whenever a server loads it."""
    for _ in range(100 if IS_WINDOWS else 0):
        with suppress(PermissionError):
            return os.replace(scratch, path)
        time.sleep(0.1)
    return os.replace(scratch, path)


def _add(scratch: Path, path: Path) -> None:
    try:
        os.link(scratch, path)  # unlike a rename, it fails if the name is taken
    except OSError:
        if os.path.lexists(path):
            raise FileExistsError(path) from None
        os.rename(scratch, path)  # a memory card's file system has no links


class Access(NamedTuple):
    """Whose a file is, and the permission bits of each entry in its ACL. A plain mode is the shortest ACL."""

    owner: int
    group: int
    bits: dict[tuple[int, int], int]


def _access(path: PathLike) -> Access:
    status = os.stat(path)
    bits = {entry: status.st_mode >> shift & 7 for entry, shift in ((OWNER, 6), (GROUP, 3), (MASK, 3), (OTHERS, 0))}
    with suppress(OSError, AttributeError):  # the file has no ACL, or the system has none
        bits |= {(tag, who): allowed for tag, allowed, who in ACL_ENTRY.iter_unpack(os.getxattr(path, ACL)[4:])}
    return Access(status.st_uid, status.st_gid, bits)


def _give_access(path: Path, access: Access, at_most: Access) -> None:
    bits = {entry: allowed & at_most.bits[entry] for entry, allowed in access.bits.items() if entry in at_most.bits}
    if hasattr(os, "chown"):
        for ids in ((-1, access.group), (access.owner, -1)):
            with suppress(OSError):  # only root can give a file away
                os.chown(path, *ids)
        if path.stat().st_gid != access.group:  # another group gets no more than everyone does
            bits[GROUP] &= bits[OTHERS]
    group_bits = bits[GROUP] & bits[MASK]
    path.chmod(bits[OWNER] << 6 | group_bits << 3 | bits[OTHERS])
    if bits.keys() == {OWNER, GROUP, MASK, OTHERS}:  # setting a plain mode drops an ACL that the folder handed down
        bits = {OWNER: bits[OWNER], GROUP: group_bits, OTHERS: bits[OTHERS]}
    entries = (ACL_ENTRY.pack(tag, allowed, who) for (tag, who), allowed in sorted(bits.items()))
    with suppress(OSError, AttributeError):
        os.setxattr(path, ACL, ACL_VERSION + b"".join(entries))


@contextmanager
def locked(path: PathLike, wait: bool = True) -> Iterator[None]:
    """Wait for, and hold, the right to update a file. The system lets go of it if the process dies.

    Every writer of a model holds it, so any scratch file that is there was left by one that was killed, and goes.
    """
    from filelock import FileLock, Timeout

    check_writable(path)
    path = Path(path).resolve()
    lock = FileLock(path.with_name(f"{_hidden_name(path)}.lock"), is_singleton=True)  # a holder may take it again
    try:
        held = lock.acquire(blocking=wait)
    except Timeout:
        raise InputError(f"{path} is in use by another run. Stop that one, or write to another file.") from None
    with held:
        for scratch in path.parent.glob(glob.escape(_hidden_name(path)) + SCRATCH_ENDING):
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(OSError):
                scratch.unlink()  # release 0.1.0 left a file, not a folder
        yield

"""The private folder in which it is kept. The names of hosts are stored only as hashes."""

import fcntl
import hashlib
import os
from pathlib import Path

from platformdirs import user_cache_path


def path_of(name: str) -> Path:
    return user_cache_path("mannerly") / name


def open_private(path: Path, *, create: bool) -> int:
    """Raises OSError also if it is another user's."""
    if create:
        for folder in (path_of(""), path.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
    flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK | (os.O_CREAT if create else 0)
    descriptor = os.open(path, flags, 0o600)
    if os.fstat(descriptor).st_uid != os.geteuid():
        os.close(descriptor)
        raise PermissionError(path)
    return descriptor


def try_lock(descriptor: int) -> bool:
    """The system takes it from a process that is killed."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)


def hash_of(name: str) -> bytes:
    return hashlib.blake2b(name.encode(errors="replace"), digest_size=16).digest()

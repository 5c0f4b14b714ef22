"""A crawl's folder: who may use it, and what in it is ours."""

import contextlib
import fcntl
import os
import secrets
import time
from pathlib import Path

from crawler.errors import ConfigError
from crawler.outputs.files import PAGES, PAGES_DRAFT, warc_files

DATABASE = "crawl.db"
WORKER_ID = "worker.id"
ANY_TOKEN = "[0-9a-f]" * 12


def new_token() -> str:
    return secrets.token_hex(6)


class Folder:
    """Locked for as long as it is open. The lock ends with the process, however that ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not os.access(path, os.W_OK | os.X_OK):
                raise PermissionError(0, "Permission denied")
            self._lock = os.open(path, os.O_RDONLY)
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise ConfigError(f"out: cannot write to the folder {path}: {cause}") from None
        for _ in range(10):  # `is_in_use` holds the lock for an instant
            if _try_lock(self._lock, fcntl.LOCK_EX):
                return
            time.sleep(0.01)
        self.close()
        raise ConfigError(f"another crawl is running in {path}; wait for it, or set another --out")

    def close(self) -> None:
        os.close(self._lock)

    def has_lines(self) -> bool:
        return (self.path / PAGES).exists() and (self.path / PAGES).stat().st_size > 0

    def lines_look_ours(self) -> bool:
        with contextlib.suppress(OSError), (self.path / PAGES).open("rb") as file:
            start = file.read(10_000)
            return start.startswith(b'{"url":') and b',"fetched_at":' in start
        return False

    def worker_id(self) -> str:
        """What a shared crawl knows this folder by."""
        path = self.path / WORKER_ID
        if not path.exists() or not path.stat().st_size:
            path.write_text(new_token())
        return path.read_text().strip()

    def clear(self, token: str) -> None:
        """Remove what the crawler wrote. The database goes last, for it names the rest."""
        names = PAGES, PAGES_DRAFT, f"{DATABASE}-wal", f"{DATABASE}-shm", DATABASE
        for path in (*warc_files(self.path, token), *(self.path / name for name in names)):
            path.unlink(missing_ok=True)


def is_in_use(path: Path) -> bool:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

"""A crawl's folder: who may use it, and what in it is ours."""

import asyncio
import contextlib
import fcntl
import os
import secrets
from collections.abc import Callable
from pathlib import Path

from crawler.archive.files import ITEMS, ITEMS_DRAFT, PAGES, PAGES_DRAFT, warc_files
from crawler.errors import ConfigError

DATABASE = "crawl.db"
WORKER_ID = "worker.id"
ANY_TOKEN = "[0-9a-f]" * 12


def new_token() -> str:
    return secrets.token_hex(6)


_LOCK_TRIES = 10  # a reader holds the lock for an instant
_LOCK_PAUSE = 0.01
_LEAVING_SECONDS = 30

_open_locks: set[int] = set()
_holders: dict[Path, Callable[[], bool]] = {}  # in this process; says whether it is leaving


def _close_locks_in_child() -> None:
    """A forked child shares its parent's locks, and would hold them after the parent's death."""
    while _open_locks:
        os.close(_open_locks.pop())


os.register_at_fork(after_in_child=_close_locks_in_child)


class Folder:
    """Its lock ends when it is closed, or with the process, however that ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._held_as: Path | None = None
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not os.access(path, os.W_OK | os.X_OK):
                raise PermissionError(0, "Permission denied")
            self._lock = os.open(path, os.O_RDONLY)
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise ConfigError(f"out: cannot write to the folder {path}: {cause}") from None
        _open_locks.add(self._lock)

    async def lock(self, is_leaving: Callable[[], bool]) -> None:
        """Waits for a run of this process that is being stopped, as after a `break`."""
        path, tries = self.path.resolve(), 0
        while not _try_lock(self._lock, fcntl.LOCK_EX):
            tries += 1
            is_worth_waiting = path in _holders and _holders[path]()
            if tries > (_LEAVING_SECONDS / _LOCK_PAUSE if is_worth_waiting else _LOCK_TRIES):
                raise ConfigError(
                    f"another crawl is running in {self.path}; wait for it, or set another --out"
                )
            await asyncio.sleep(_LOCK_PAUSE)
        _holders[path], self._held_as = is_leaving, path

    def close(self) -> None:
        if self._held_as:
            _holders.pop(self._held_as, None)
        if self._lock in _open_locks:
            _open_locks.remove(self._lock)
            fcntl.flock(self._lock, fcntl.LOCK_UN)  # also for a child that is just being forked
            os.close(self._lock)

    def has_lines(self) -> bool:
        return (self.path / PAGES).exists() and (self.path / PAGES).stat().st_size > 0

    def lines_look_ours(self) -> bool:
        with contextlib.suppress(OSError), (self.path / PAGES).open("rb") as file:
            start = file.read(10_000)
            return start.startswith(b'{"url":') and b',"fetched_at":' in start
        return False

    def looks_foreign(self) -> bool:
        """For a folder whose database cannot be read."""
        if self.lines_look_ours():
            return False
        has_database = any(path.stat().st_size for path in self.path.glob(DATABASE))
        return self.has_lines() or (has_database and not warc_files(self.path, ANY_TOKEN))

    def worker_id(self) -> str:
        """What a shared crawl knows this folder by."""
        path = self.path / WORKER_ID
        if not path.exists() or not path.stat().st_size:
            path.write_text(new_token())
        return path.read_text().strip()

    def clear(self, token: str, *, has_items: bool) -> None:
        """Remove what the crawler wrote. The database goes last, for it names the rest."""
        names = [PAGES, PAGES_DRAFT, f"{DATABASE}-wal", f"{DATABASE}-shm", DATABASE]
        if has_items:
            names = [ITEMS, ITEMS_DRAFT, *names]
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

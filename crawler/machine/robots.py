"""Keeps robots.txt for a few minutes, so that one `get` after another need not ask for it."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator

import msgspec

from crawler.machine import folder

_LIFETIME = 300
_LOOK = 0.02


class KeptRobots:
    """One origin's, for one user agent. With no usable folder, it has nothing and keeps nothing."""

    def __init__(self, file: int | None) -> None:
        self._file = file

    def read(self) -> str | None:
        if self._file is not None:
            with contextlib.suppress(OSError, msgspec.DecodeError):  # as when it is still empty
                content = os.pread(self._file, os.fstat(self._file).st_size, 0)
                fetched_at, text = msgspec.json.decode(content, type=tuple[float, str])
                if 0 <= time.time() - fetched_at < _LIFETIME:
                    return text
        return None

    def write(self, text: str) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):
                os.ftruncate(self._file, 0)
                os.pwrite(self._file, msgspec.json.encode([time.time(), text]), 0)
                _remove_old_files()


@contextlib.asynccontextmanager
async def kept_for(origin: str, user_agent: str, patience: float) -> AsyncIterator[KeptRobots]:
    """Of many that need the file at once, one fetches it while the others wait here."""
    file, clock = None, asyncio.get_running_loop().time
    try:
        with contextlib.suppress(OSError, RuntimeError):
            name = folder.hash_of(f"{origin} {user_agent}").hex()
            file = folder.open_private(folder.path_of(f"robots/{name}"), create=True)
            give_up_at = clock() + patience
            while KeptRobots(file).read() is None and not folder.try_lock(file):
                if clock() > give_up_at:
                    break
                await asyncio.sleep(_LOOK)
        yield KeptRobots(file)
    finally:
        if file is not None:
            os.close(file)


def _remove_old_files() -> None:
    for path in folder.path_of("robots").iterdir():
        if abs(time.time() - path.stat().st_mtime) > _LIFETIME:
            path.unlink()

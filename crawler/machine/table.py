"""The file of entries. It has a fixed size, and a new entry takes the place of one that is over."""

import contextlib
import math
import os
import struct
import threading
import time
from collections.abc import Callable, Iterator

from crawler.machine import folder
from crawler.machine.entries import Entry

_RECORD = struct.Struct("<16sdQ?ddddQdd")  # a site's hash, and its Entry
_BUCKETS, _PER_BUCKET = 1024, 8
_BUCKET = _PER_BUCKET * _RECORD.size
_LOCK_TRIES, _LOCK_PAUSE = 200, 0.0005  # it is held for microseconds, unless its holder is stopped

# Where there is no usable file, the crawls of one process still share their pace.
_in_memory: dict[int, bytes] = {}
_memory_lock = threading.Lock()


class Table:
    def __init__(self) -> None:
        self._file: int | None = None
        self._is_unusable = False

    def read(self, site: str) -> Entry:
        """It creates no file and takes no lock."""
        key = folder.hash_of(site)
        return _find(self._read_bucket(self._open(create=False), key), key)[1]

    def change(self, site: str, change: Callable[[Entry], Entry]) -> None:
        key, file = folder.hash_of(site), self._open(create=True)
        with self._locked(file):
            bucket = self._read_bucket(file, key)
            place, old = _find(bucket, key)
            if (new := change(old)) != old:
                changed = bucket[:place] + _RECORD.pack(key, *new) + bucket[place + _RECORD.size :]
                self._write_bucket(file, key, changed)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            os.close(file)

    def _open(self, *, create: bool) -> int | None:
        if self._file is None and not self._is_unusable:
            try:
                self._file = folder.open_private(folder.path_of("pace"), create=create)
            except (OSError, RuntimeError):  # the latter if the user has no home
                self._is_unusable = create
        return None if self._is_unusable else self._file

    @contextlib.contextmanager
    def _locked(self, file: int | None) -> Iterator[None]:
        if file is None:
            with _memory_lock:
                yield
            return
        with contextlib.suppress(OSError):  # a file system with no locks
            for _ in range(_LOCK_TRIES):
                if folder.try_lock(file):
                    break
                time.sleep(_LOCK_PAUSE)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                folder.unlock(file)

    def _read_bucket(self, file: int | None, key: bytes) -> bytes:
        found = _in_memory.get(_offset_of(key), b"")
        if file is not None:
            with contextlib.suppress(OSError):
                found = os.pread(file, _BUCKET, _offset_of(key))
        return found.ljust(_BUCKET, b"\0")

    def _write_bucket(self, file: int | None, key: bytes, bucket: bytes) -> None:
        try:
            if file is not None:
                os.pwrite(file, bucket, _offset_of(key))
                return
        except OSError:  # as on a full disk
            self._is_unusable = True
        _in_memory[_offset_of(key)] = bucket


def _offset_of(key: bytes) -> int:
    return int.from_bytes(key[:4]) % _BUCKETS * _BUCKET


def _find(bucket: bytes, key: bytes) -> tuple[int, Entry]:
    """Its place and entry, or else the place of the one that ends first, and a blank one."""
    places = range(0, _BUCKET, _RECORD.size)
    for place in places:
        if bucket.startswith(key, place):
            entry = _entry_at(bucket, place)
            return place, entry if all(map(math.isfinite, entry)) else Entry()
    return min(places, key=lambda place: _entry_at(bucket, place).ends_at), Entry()


def _entry_at(bucket: bytes, place: int) -> Entry:
    return Entry._make(_RECORD.unpack_from(bucket, place)[1:])

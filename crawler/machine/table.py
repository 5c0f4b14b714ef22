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
        self._is_unusable = self._is_lock_stuck = False

    def read(self, site: str) -> Entry:
        """It creates no file and takes no lock."""
        key, offset = _place_of(site)
        return _entry_in(self._read_bucket(self._open(create=False), offset), key)

    def change(self, site: str, change: Callable[[Entry], Entry]) -> None:
        (key, offset), file = _place_of(site), self._open(create=True)
        with self._locked(file):
            bucket = self._read_bucket(file, offset)
            old = _entry_in(bucket, key)
            if (new := change(old)) != old:
                self._write_bucket(file, offset, _with_entry(bucket, key, new))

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
            self._lock(file)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                folder.unlock(file)

    def _lock(self, file: int) -> None:
        """A holder that is stopped, as by Ctrl-Z, is waited for once, and not for each request."""
        tries_left = 0 if self._is_lock_stuck else _LOCK_TRIES
        while not (is_ours := folder.try_lock(file)) and tries_left:
            tries_left -= 1
            time.sleep(_LOCK_PAUSE)
        self._is_lock_stuck = not is_ours

    def _read_bucket(self, file: int | None, offset: int) -> bytes:
        try:
            if file is not None:
                return os.pread(file, _BUCKET, offset).ljust(_BUCKET, b"\0")
        except OSError:
            self._is_unusable = True
        return _in_memory.get(offset, bytes(_BUCKET))

    def _write_bucket(self, file: int | None, offset: int, bucket: bytes) -> None:
        try:
            if file is not None:
                os.pwrite(file, bucket, offset)
                return
        except OSError:  # as on a full disk
            self._is_unusable = True
        _in_memory[offset] = bucket


def _place_of(site: str) -> tuple[bytes, int]:
    """Its hash, and where its bucket begins."""
    key = folder.hash_of(site)
    return key, int.from_bytes(key[:4]) % _BUCKETS * _BUCKET


def _entry_in(bucket: bytes, key: bytes) -> Entry:
    """A blank one if it has none."""
    place = bucket.find(key)
    entry = _entry_at(bucket, place) if place >= 0 else Entry()
    return entry if all(map(math.isfinite, entry)) else Entry()


def _with_entry(bucket: bytes, key: bytes, entry: Entry) -> bytes:
    """In its own place, or else in that of the one that ends first."""
    place = bucket.find(key)
    if place < 0:
        places = range(0, _BUCKET, _RECORD.size)
        place = min(places, key=lambda each: _entry_at(bucket, each).ends_at)
    return bucket[:place] + _RECORD.pack(key, *entry) + bucket[place + _RECORD.size :]


def _entry_at(bucket: bytes, place: int) -> Entry:
    return Entry._make(_RECORD.unpack_from(bucket, place)[1:])

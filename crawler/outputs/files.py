"""The files that grow during a crawl.

They are appended to before the database commits their new lengths in a Checkpoint, and cut back
to those lengths when the crawl is opened again.
"""

from __future__ import annotations

import contextlib
import os
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path

from msgspec import Struct, field

from crawler.errors import StorageError
from crawler.models import Location
from crawler.outputs import warc

PAGES = "pages.jsonl"
PAGES_DRAFT = ".pages.jsonl.new"
WARC_BYTES = 1_000_000_000


class Checkpoint(Struct):
    lines_length: int = 0
    lines_stale: bool = False  # records were replaced since pages.jsonl was written whole
    warc_lengths: dict[str, int] = field(default_factory=dict)
    undelivered: list[str] = field(default_factory=list)  # the user's loop is not done with these


def warc_files(folder: Path, token: str) -> list[Path]:
    return sorted(folder.glob(f"mannerly-{token}-{'[0-9]' * 5}.warc.gz"))


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "put that right and run the same command"
        raise StorageError(f"cannot write {path}: {error.strerror}; {advice}") from error


def _append(path: Path, offset: int, pieces: list[bytes]) -> int:
    with _writing(path), path.open("r+b" if offset else "wb") as file:
        file.seek(offset)
        return offset + file.write(b"".join(pieces))


class Lines:
    """pages.jsonl"""

    def __init__(self, folder: Path, checkpoint: Checkpoint) -> None:
        self._path, self._checkpoint = folder / PAGES, checkpoint

    def recover(self) -> None:
        checkpoint = self._checkpoint
        if not self._path.exists() or self._path.stat().st_size < checkpoint.lines_length:
            checkpoint.lines_stale = True
        elif not checkpoint.lines_stale and self._path.stat().st_size > checkpoint.lines_length:
            os.truncate(self._path, checkpoint.lines_length)

    def append(self, lines: list[bytes]) -> None:
        if lines:
            data = [line + b"\n" for line in lines]
            self._checkpoint.lines_length = _append(self._path, self._checkpoint.lines_length, data)

    def rewrite(self, lines: Iterable[bytes]) -> None:
        draft = self._path.with_name(PAGES_DRAFT)
        try:
            with _writing(self._path), draft.open("wb") as file:
                file.writelines(line + b"\n" for line in lines)
                length = file.tell()
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)
        self._checkpoint.lines_length, self._checkpoint.lines_stale = length, False


class Archive:
    """The WARC files of one folder. `token` tells them from any other crawl's or worker's."""

    def __init__(self, folder: Path, token: str, checkpoint: Checkpoint) -> None:
        self._folder, self._token, self._lengths = folder, token, checkpoint.warc_lengths
        self._current: str | None = None

    def recover(self) -> dict[str, int]:
        """Returns the files that are shorter than committed, as a power cut may leave them."""
        short = {}
        for path in warc_files(self._folder, self._token):
            committed, size = self._lengths.get(path.name), path.stat().st_size
            if committed is None:
                path.unlink()
            elif size < committed:
                short[path.name] = size
            else:
                if size > committed:
                    os.truncate(path, committed)
                if path.name == max(self._lengths):
                    self._current = path.name
        return short

    def cut(self, name: str, length: int) -> None:
        os.truncate(self._folder / name, length)
        self._lengths[name] = length

    def append(self, replies: list[bytes]) -> list[Location]:
        locations: list[Location] = []
        while len(locations) < len(replies):
            rest = replies[len(locations) :]
            name = self._current
            if name is None or self._lengths[name] + len(rest[0]) > WARC_BYTES:
                name = self._current = f"mannerly-{self._token}-{len(self._lengths):05}.warc.gz"
                first = warc.first_record(name, time.time())
                self._lengths[name] = _append(self._folder / name, 0, [first])
            starts = list(accumulate(map(len, rest), initial=self._lengths[name]))
            fitting = max(1, bisect_right(starts, WARC_BYTES) - 1)
            self._lengths[name] = _append(self._folder / name, starts[0], rest[:fitting])
            locations += [Location(name, start) for start in starts[:fitting]]
        return locations

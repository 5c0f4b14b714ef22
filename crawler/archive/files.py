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

from crawler.archive import damage, warc
from crawler.errors import ConfigError, StorageError
from crawler.models import Location

PAGES = "pages.jsonl"
PAGES_DRAFT = ".pages.jsonl.new"
ITEMS = "items.jsonl"
ITEMS_DRAFT = ".items.jsonl.new"
_LINES_FORMAT = 3
WARC_BYTES = 1_000_000_000
_ALWAYS_CHECKED = 8_000_000  # bytes of archive; reading them delays a start by a tenth of a second


class Checkpoint(Struct):
    lines_length: int = 0
    lines_stale: bool = False  # records were replaced since pages.jsonl was written whole
    lines_format: int = 0  # the lines of earlier formats lack some fields
    items_length: int | None = None  # None while items.jsonl is not ours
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
    """pages.jsonl and, in a crawl with handlers, items.jsonl."""

    def __init__(self, folder: Path, checkpoint: Checkpoint) -> None:
        self._folder, self._checkpoint = folder, checkpoint

    def recover(self) -> None:
        checkpoint = self._checkpoint
        checkpoint.lines_stale |= checkpoint.lines_format < _LINES_FORMAT
        for name, length in ((PAGES, checkpoint.lines_length), (ITEMS, checkpoint.items_length)):
            path = self._folder / name
            if length is None:
                continue
            if not path.exists() or path.stat().st_size < length:
                checkpoint.lines_stale = True
            elif not checkpoint.lines_stale and path.stat().st_size > length:
                os.truncate(path, length)

    def claim_items(self) -> None:
        path = self._folder / ITEMS
        if self._checkpoint.items_length is None:
            if path.exists() and path.stat().st_size:
                raise ConfigError(f"{path} is not this crawl's; move it away, or set another out")
            self._checkpoint.items_length, self._checkpoint.lines_stale = 0, True

    def append(self, lines: list[bytes], items: list[bytes]) -> None:
        checkpoint, folder = self._checkpoint, self._folder
        if lines:
            data = [line + b"\n" for line in lines]
            checkpoint.lines_length = _append(folder / PAGES, checkpoint.lines_length, data)
        if items and checkpoint.items_length is not None:
            checkpoint.items_length = _append(folder / ITEMS, checkpoint.items_length, items)

    def rewrite(self, lines: Iterable[bytes], items: Iterable[bytes]) -> None:
        checkpoint = self._checkpoint
        checkpoint.lines_length = self._replace(
            PAGES, PAGES_DRAFT, (each + b"\n" for each in lines)
        )
        if checkpoint.items_length is not None:
            checkpoint.items_length = self._replace(ITEMS, ITEMS_DRAFT, items)
        checkpoint.lines_stale, checkpoint.lines_format = False, _LINES_FORMAT

    def _replace(self, name: str, draft_name: str, pieces: Iterable[bytes]) -> int:
        path, draft = self._folder / name, self._folder / draft_name
        try:
            with _writing(path), draft.open("wb") as file:
                file.writelines(pieces)
                length = file.tell()
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return length


class Archive:
    """The WARC files of one folder. `token` tells them from any other crawl's or worker's."""

    def __init__(self, folder: Path, token: str, checkpoint: Checkpoint) -> None:
        self._folder, self._token, self._lengths = folder, token, checkpoint.warc_lengths

    def recover(self) -> None:
        """Remove what was written and never committed."""
        for path in warc_files(self._folder, self._token):
            committed = self._lengths.get(path.name)
            if committed is None:
                path.unlink()
            elif path.stat().st_size > committed:
                os.truncate(path, committed)

    def find_damage(self) -> dict[str, list[range]]:
        """The stretches of each file that are damaged or gone.

        Reading a large archive takes long, so a file is read only if there is a reason to.
        """
        check_all = sum(self._lengths.values()) <= _ALWAYS_CHECKED
        found = {}
        for name, committed in self._lengths.items():
            path = self._folder / name
            size = path.stat().st_size if path.exists() else 0
            ranges = []
            if size and (check_all or size < committed or damage.marker_of(path).exists()):
                ranges = damage.damaged_ranges(path)
            if size < committed:
                start = ranges.pop().start if ranges and ranges[-1].stop == size else size
                ranges.append(range(start, committed))
            if ranges:
                found[name] = ranges
        return found

    def repair(self, found: dict[str, list[range]]) -> None:
        """Once the pages that were in those stretches have been queued again."""
        for name, ranges in found.items():
            path = self._folder / name
            for damaged in ranges:
                if damaged.stop < self._lengths[name]:
                    damage.blank_out(path, damaged)
                    continue
                self._lengths[name] = damaged.start
                if damaged.start:
                    os.truncate(path, damaged.start)
                else:
                    path.unlink(missing_ok=True)
        for name in self._lengths:
            damage.marker_of(self._folder / name).unlink(missing_ok=True)

    def append(self, replies: list[bytes]) -> list[Location]:
        locations: list[Location] = []
        while len(locations) < len(replies):
            rest = replies[len(locations) :]
            name = max(self._lengths, default="")
            if not self._lengths.get(name) or self._lengths[name] + len(rest[0]) > WARC_BYTES:
                name = f"mannerly-{self._token}-{len(self._lengths):05}.warc.gz"
                first = warc.first_record(name, time.time())
                self._lengths[name] = _append(self._folder / name, 0, [first])
            starts = list(accumulate(map(len, rest), initial=self._lengths[name]))
            fitting = max(1, bisect_right(starts, WARC_BYTES) - 1)
            self._lengths[name] = _append(self._folder / name, starts[0], rest[:fitting])
            locations += [Location(name, start) for start in starts[:fitting]]
        return locations

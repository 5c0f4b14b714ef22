"""A crawl's files as one, kept in step with the database by a checkpoint that commits with it."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from crawler import limits
from crawler.archive import damage, warc
from crawler.archive.files import Archive, Checkpoint, Lines
from crawler.archive.folder import Folder
from crawler.models import Location, Result, StoredPage
from crawler.policy import revisit

_MANY_LINES = 100 * limits.MIB


class CrawlFiles:
    """With no folder, or before `open`, it writes nothing."""

    def __init__(self, folder: Folder | None, *, tracks_delivery: bool = False) -> None:
        self.folder, self._tracks_delivery = folder, tracks_delivery
        self.checkpoint = Checkpoint()
        self.archive: Archive | None = None
        self.token, self._committed = "", b""
        self._lines: Lines | None = None

    def open(
        self, token: str, committed: Checkpoint, *, has_lines: bool, has_items: bool = False
    ) -> None:
        """Cut the files back to what was committed."""
        assert self.folder
        self.token, self.checkpoint = token, committed
        self.archive = Archive(self.folder.path, token, committed)
        self.archive.recover()
        if has_lines:
            self._lines = Lines(self.folder.path, committed)
            self._lines.recover()
            if has_items:
                self._lines.claim_items()

    def roll_back(self, committed: Checkpoint) -> None:
        self.open(self.token, committed, has_lines=self._lines is not None)

    def changed_checkpoint(self) -> msgspec.Raw | None:
        encoded = msgspec.json.encode(self.checkpoint)
        if not self.archive or encoded == self._committed:
            return None
        return msgspec.Raw(encoded)

    def mark_committed(self, checkpoint: msgspec.Raw | None) -> None:
        if checkpoint:
            self._committed = bytes(checkpoint)

    def add_lines(self, lines: list[bytes], items: list[bytes], *, others_replaced: bool) -> None:
        if self._lines:
            self._lines.append(lines, items)
            self.checkpoint.lines_stale |= others_replaced

    @property
    def has_stale_lines(self) -> bool:
        return self._lines is not None and self.checkpoint.lines_stale

    @property
    def has_many_lines(self) -> bool:
        """Too many to write anew while the user waits for Ctrl-C. The next run does it."""
        return self.checkpoint.lines_length + (self.checkpoint.items_length or 0) > _MANY_LINES

    def rewrite_lines(self, lines: Iterable[bytes], items: Iterable[bytes]) -> None:
        assert self._lines
        self._lines.rewrite(lines, items)

    def archive_all(self, replies: list[bytes]) -> list[Location | None]:
        """An empty one has no location."""
        if not self.archive:
            return [None for _ in replies]
        locations = iter(self.archive.append([records for records in replies if records]))
        return [next(locations) if records else None for records in replies]

    def archive_once(self, records: bytes, earlier: Location | None) -> Location | None:
        """A body that is stored at `earlier` is not stored again. Returns where it is."""
        if earlier and self.folder:
            reference = warc.without_repeated_body(records, self.folder.path, earlier)
            if reference is not None:
                self.archive_all([reference])
                return earlier
        return self.archive_all([records])[0]

    def archive_results(
        self, results: list[Result], earlier_pages: list[StoredPage | None]
    ) -> list[Location | None]:
        """`earlier_pages` has a page that each of their URLs has had."""
        pairs = list(zip(results, earlier_pages, strict=True))
        locations = self.archive_all([self._records_of(*pair) for pair in pairs])
        for result, earlier in pairs:
            if result.html_warc:
                assert result.rendering
                copy = earlier.rendering.location if earlier and earlier.rendering else None
                result.rendering.location = self.archive_once(result.html_warc, copy)
        return [result.location or at for result, at in zip(results, locations, strict=True)]

    def body_of(self, page: StoredPage) -> tuple[str | None, bytes] | None:
        """With its Content-Type header."""
        if self.folder and page.location:
            return warc.read(self.folder.path, page.location, page.record.url)
        return None

    def rendered_of(self, page: StoredPage) -> tuple[str, bytes] | None:
        if self.folder and page.rendering and page.rendering.location:
            return warc.read_rendered(self.folder.path, page.rendering.location, page.record.url)
        return None

    def document_of(self, page: StoredPage) -> tuple[str | None, bytes] | None:
        """What the page's line was made from."""
        return self.rendered_of(page) if page.has_rendered_copy else self.body_of(page)

    def note_deliveries(self, saved: Iterable[str], delivered: list[str]) -> None:
        if self._tracks_delivery:
            done = set(delivered)
            left = [url for url in self.checkpoint.undelivered if url not in done]
            self.checkpoint.undelivered = list(dict.fromkeys([*left, *saved]))

    def _records_of(self, result: Result, old: StoredPage | None) -> bytes:
        """Where the archive has its body already, the result is given that location."""
        if not (old and result.capture and self.folder):
            return result.warc
        folder, record = self.folder.path, result.record
        if record.status == 304 and old.location:
            if original := warc.read_fields(folder, old.location):
                return warc.revisit_records(result.capture, original)
            if old.location.file in self.checkpoint.warc_lengths:  # or else another worker has it
                damage.note_damage(folder / old.location.file)
                result.has_lost_body = True
            return b""
        if revisit.would_hide_capture(record, has_failed=result.has_failed):
            return b""
        if old.location and result.warc and record.digest == old.record.digest:
            records = warc.without_repeated_body(result.warc, folder, old.location)
            if records is not None:
                result.location = old.location
                return records
        return result.warc

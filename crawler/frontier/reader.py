"""Reads a crawl's tables, for a run and for the commands that read a stored crawl."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec

from crawler.frontier.database import CHUNK, Database, chunks
from crawler.frontier.schema import IS_OK, QUEUED
from crawler.models import (
    Kind,
    LinkInfo,
    Location,
    Payload,
    Record,
    Rendering,
    Request,
    RobotsFile,
    State,
    StoredPage,
    request_key,
)
from crawler.policy.pace import STORED, Pace
from crawler.policy.transitions import Row

T = TypeVar("T")

ROW_COLUMNS = Row.__struct_fields__

_ROW = ", ".join(ROW_COLUMNS)
_PAGES_AT_ONCE = 50
_decode_record = msgspec.json.Decoder(Record).decode
_decode_payload = msgspec.json.Decoder(Payload).decode
_decode_rendering = msgspec.json.Decoder(Rendering).decode
_decode_link_info = msgspec.json.Decoder(LinkInfo).decode


class StoredHost(NamedTuple):
    name: str
    queued: int
    pages: int
    pace: Pace


class Reader:
    def __init__(self, db: Database) -> None:
        self.db = db

    def note(self, name: str, kind: type[T]) -> T | None:
        found = self.db.rows("SELECT value FROM notes WHERE name = ?", name)
        return msgspec.json.decode(found[0][0], type=kind) if found else None

    def counts(self) -> dict[str, int]:
        """The largest first."""
        sql = "SELECT name, sum(value) AS total FROM counts GROUP BY name ORDER BY total DESC, name"
        return {name: int(total) for name, total in self.db.rows(sql) if total}

    def row(self, url: str) -> Row | None:
        key = request_key(url)
        return self.rows_by_key([key]).get(key)

    def rows_by_key(self, keys: Iterable[str]) -> dict[str, Row]:
        return {row.key: row for some in chunks(keys) for row in self.select("key IN (?*)", some)}

    def rows_by_id(self, ids: Iterable[int]) -> dict[int, Row]:
        return {row.id: row for some in chunks(ids) for row in self.select("id IN (?*)", some)}

    def all_rows(self) -> Iterator[Row]:
        for rows in self.scan("id > 0"):
            yield from rows

    def referrer_of(self, row: Row) -> Row | None:
        return self.rows_by_id([row.referrer]).get(row.referrer) if row.referrer else None

    def redirect_of(self, url: str) -> str | None:
        row = self.row(url)
        return row.redirect if row else None

    def rows_not_fetched(self, causes: Iterable[str]) -> Iterator[Row]:
        """Those with one of these causes, and the assets and outside links that still wait."""
        waiting = f"state = {State.WAITING:d} AND kind > {Kind.PAGE:d}"
        for rows in self.scan(f"cause IN (?*) OR ({waiting})", list(causes)):
            yield from rows

    def queue_of(self, host: str, held: list[int], count: int) -> list[Request]:
        """The next requests of a host, beyond those that are `held` already."""
        rows = self.select(
            f"host = ? AND {QUEUED} AND NOT id IN (?*)"
            " ORDER BY state, goes_last, depth, id LIMIT ?",
            *(host, held, count),
        )
        referrers = list({row.referrer for row in rows if row.referrer})
        urls = dict(self.db.rows("SELECT id, url FROM requests WHERE id IN (?*)", referrers))
        requests = {
            row.id: Request(
                row.url, host, row.kind, row.read, row.id, row.state, row.depth,
                urls.get(row.referrer), goes_last=row.goes_last > 0 and not row.has_line,
                is_replay=bool(row.is_replay), key=row.key, is_asset=row.has_role(Kind.ASSET),
            )
            for row in rows
        }  # fmt: skip
        for row in rows:
            if payload := row.payload:
                request = requests[row.id]
                request.method, request.body = payload.method, payload.body
                request.headers, request.meta = payload.headers, payload.meta
        if with_line := {row.id: row for row in rows if row.has_line}:
            sql = "SELECT request, etag, modified, record FROM pages WHERE request IN (?*)"
            for row_id, etag, modified, line in self.db.rows(sql, list(with_line)):
                request, record = requests[row_id], _decode_record(line)
                request.digest = record.digest if record.has_body else None
                # A 304 would leave it without its body.
                needs_body = with_line[row_id].unread is not None or request.is_replay
                if request.method == "GET" and not needs_body:
                    request.etag, request.modified = etag, modified
        return list(requests.values())

    def good_urls(self, host: str, origin: str) -> list[str]:
        """A few pages from all over those that an origin has served. The first comes last."""
        good = f"host = ? AND {IS_OK} AND kind <= {Kind.PAGE:d} AND substr(url, 1, ?) = ?"
        values = host, len(origin) + 1, f"{origin}/"
        first = self.select(f"{good} ORDER BY id LIMIT 1", *values)
        if not first:
            return []
        span = self.select(f"{good} ORDER BY id DESC LIMIT 1", *values)[0].id - first[0].id
        rows = []
        for share in (0.5, 0.1, 0.9, 0.3, 0.7):
            after = first[0].id + int(share * span)
            rows += self.select(f"{good} AND id > ? ORDER BY id LIMIT 1", *values, after)
        plain = (row for row in rows + first if row.method == "GET" and not row.headers)
        return list(dict.fromkeys(row.url for row in plain))

    def any_good_url(self) -> str | None:
        rows = self.select(f"{IS_OK} LIMIT 1")
        return rows[0].url if rows else None

    def page(self, row: Row) -> StoredPage | None:
        return self.page_of(row.id)

    def page_of(self, row_id: int) -> StoredPage | None:
        found = self._pages("request = ?", row_id)
        return found[0][1] if found else None

    def page_at(self, url: str) -> StoredPage | None:
        row = self.row(url)
        return self.page(row) if row else None

    def all_pages(self) -> Iterator[StoredPage]:
        """In crawl order, a few at a time."""
        return self._scan_pages("id > ?")

    def pages_with_rendering(self) -> Iterator[StoredPage]:
        """Those that were rendered, or need to be."""
        return self._scan_pages("rendering IS NOT NULL AND id > ?")

    def pages_not_ok(self) -> Iterator[StoredPage]:
        return self._scan_pages(
            "EXISTS (SELECT 1 FROM requests WHERE requests.id = request AND is_ok = 0) AND id > ?"
        )

    def all_lines(self) -> Iterator[bytes]:
        last = 0
        sql = f"SELECT id, record FROM pages WHERE id > ? ORDER BY id LIMIT {_PAGES_AT_ONCE}"
        while chunk := self.db.rows(sql, last):
            last = chunk[-1][0]
            for _, line in chunk:
                is_old = b'"rendered":' not in line
                yield msgspec.json.encode(_decode_record(line)) if is_old else line

    def all_items(self) -> Iterator[bytes]:
        """Each page's, as JSON Lines."""
        return (page.items or b"" for page in self._scan_pages("items IS NOT NULL AND id > ?"))

    def warc_files(self) -> list[str]:
        sql = "SELECT DISTINCT warc FROM pages WHERE warc IS NOT NULL"
        return [file for (file,) in self.db.rows(sql)]

    def robots_file(self, origin: str) -> RobotsFile | None:
        found = self.db.rows("SELECT origin, text, fetched_at FROM robots WHERE origin = ?", origin)
        return RobotsFile(*found[0]) if found else None

    def host(self, name: str) -> StoredHost:
        found = self.hosts("name = ?", name)
        return found[0] if found else StoredHost(name, 0, 0, Pace())

    def has_live_workers(self) -> bool:
        return bool(self.db.rows("SELECT 1 FROM workers WHERE expires > ?", self.db.now()))

    # The rest takes SQL, and is for this package alone.

    def select(self, condition: str, *values: Any) -> list[Row]:
        found = self.db.rows(f"SELECT {_ROW} FROM requests WHERE {condition}", *values)
        decoded = [(*row[:-1], _decode_payload(row[-1])) if row[-1] else row for row in found]
        return msgspec.convert(decoded, list[Row])

    def scan(self, condition: str, *values: Any) -> Iterator[list[Row]]:
        last = 0
        sql = f"({condition}) AND id > ? ORDER BY id LIMIT {CHUNK}"
        while rows := self.select(sql, *values, last):
            last = rows[-1].id
            yield rows

    def hosts(self, condition: str, *values: Any) -> list[StoredHost]:
        sql = f"SELECT name, queued, pages, {', '.join(STORED)} FROM hosts WHERE {condition}"
        return [
            StoredHost(name, queued, pages, Pace(**dict(zip(STORED, pace, strict=True))))
            for name, queued, pages, *pace in self.db.rows(sql, *values)
        ]

    def _scan_pages(self, condition: str) -> Iterator[StoredPage]:
        last = 0
        while chunk := self._pages(f"{condition} ORDER BY id LIMIT {_PAGES_AT_ONCE}", last):
            last = chunk[-1][0]
            yield from (page for _, page in chunk)

    def _pages(self, condition: str, *values: Any) -> list[tuple[int, StoredPage]]:
        columns = "id, request, record, link_info, warc, warc_offset, anchors, etag, modified"
        columns += ", items, rendering"
        found = self.db.rows(f"SELECT {columns} FROM pages WHERE {condition}", *values)
        pages = []
        for number, row_id, record, link_info, warc, offset, *rest, items, rendering in found:
            location = Location(warc, offset) if warc else None
            page = StoredPage(
                row_id, _decode_record(record), _decode_link_info(link_info), location, *rest
            )
            page.items = items
            page.rendering = _decode_rendering(rendering) if rendering else None
            pages.append((number, page))
        return pages

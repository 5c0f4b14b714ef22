"""Reads a crawl's tables, for a run and for the commands that read a stored crawl."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from crawler.frontier import notes
from crawler.frontier.database import CHUNK, Database, Query, chunks
from crawler.frontier.history.signals import SignalHistory
from crawler.frontier.rerun import migrate
from crawler.frontier.schema import IS_OK, QUEUED
from crawler.models import (
    Kind,
    LinkInfo,
    Location,
    Payload,
    Record,
    Rendering,
    RobotsFile,
    State,
    StoredPage,
    request_key,
)
from crawler.policy.pace import STORED, Pace
from crawler.policy.transitions import Row

ROW_COLUMNS = Row.__struct_fields__

HOST_COLUMNS = f"name, queued, pages, {', '.join(STORED)}"
COUNTS = "SELECT name, sum(value) AS total FROM counts GROUP BY name ORDER BY total DESC, name"

_SMALL_FILE = 10_000
_ROW = ", ".join(ROW_COLUMNS)
_PAGES_AT_ONCE = 50
_PAGE_OF_ORIGIN = f"host = ? AND kind IN ({Kind.SEED:d}, {Kind.PAGE:d}) AND substr(url, 1, ?) = ?"
decode_record = msgspec.json.Decoder(Record).decode
_decode_payload = msgspec.json.Decoder(Payload).decode
_decode_rendering = msgspec.json.Decoder(Rendering).decode
decode_link_info = msgspec.json.Decoder(LinkInfo).decode


class StoredHost(NamedTuple):
    name: str
    queued: int
    pages: int
    pace: Pace


class Reader:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._not_due_before = 0

    def read_notes(self) -> None:
        """Before any page is read, and again once a refresh has started."""
        self._not_due_before = notes.NOT_DUE_BEFORE.read(self.db)

    def counts(self) -> dict[str, int]:
        """The largest first."""
        return as_counts(self.db.rows(COUNTS))

    def row(self, url: str) -> Row | None:
        key = request_key(url)
        return self.rows_by_key([key]).get(key)

    def rows_by_key(self, keys: Iterable[str]) -> dict[str, Row]:
        return {row.key: row for row in self._rows_among("key", keys)}

    def rows_by_id(self, ids: Iterable[int]) -> dict[int, Row]:
        return {row.id: row for row in self._rows_among("id", ids)}

    def rows_of(self, row_ids: list[int]) -> list[Row]:
        rows = self.rows_by_id(row_ids)
        return [rows[row_id] for row_id in row_ids]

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

    def good_urls(self, host: str, origin: str) -> list[str]:
        """The first page that an origin has served, and then some from all over the rest."""
        good = f"{_PAGE_OF_ORIGIN} AND {IS_OK}"
        values = host, len(origin) + 1, f"{origin}/"
        rows = self.select(f"{good} ORDER BY id LIMIT 1", *values)
        if not rows:
            return []
        span = self.select(f"{good} ORDER BY id DESC LIMIT 1", *values)[0].id - rows[0].id
        for sixteenths in (9, 1, 15, 5, 11, 3, 13, 7):
            after = rows[0].id + span * sixteenths // 16
            rows += self.select(f"{good} AND id > ? ORDER BY id LIMIT 1", *values, after)
        return _plain_urls(rows)

    def new_urls(self, host: str, origin: str) -> list[str]:
        """A few of an origin's queued pages that have never been fetched, the farthest first."""
        new = f"{_PAGE_OF_ORIGIN} AND {QUEUED} AND state = {State.WAITING:d} AND goes_last = 0"
        values = host, len(origin) + 1, f"{origin}/"
        return _plain_urls(self.select(f"{new} ORDER BY depth DESC, id DESC LIMIT 2", *values))

    def any_good_url(self) -> str | None:
        rows = self.select(f"{IS_OK} LIMIT 1")
        return rows[0].url if rows else None

    def page(self, row: Row) -> StoredPage | None:
        return self.page_of(row.id)

    def page_of(self, row_id: int) -> StoredPage | None:
        found = self._pages("request = ?", row_id)
        return found[0][1] if found else None

    def pages_of(self, row_ids: list[int]) -> list[StoredPage | None]:
        found = {
            page.row_id: page
            for some in chunks(row_ids)
            for _, page in self._pages("request IN (?*)", some)
        }
        return [found.get(row_id) for row_id in row_ids]

    def page_at(self, url: str) -> StoredPage | None:
        row = self.row(url)
        return self.page(row) if row else None

    def all_pages(self) -> Iterator[StoredPage]:
        """In crawl order, a few at a time."""
        return self._scan_pages("id > ?")

    def pages_since(self, run: int) -> Iterator[StoredPage]:
        """Those whose present version was stored after that run."""
        return self._scan_pages(f"run > {run:d} AND id > ?")

    def pages_with_rendering(self) -> Iterator[StoredPage]:
        """Those that were rendered, or need to be."""
        return self._scan_pages("rendering IS NOT NULL AND id > ?")

    def pages_not_ok(self) -> Iterator[StoredPage]:
        return self._scan_pages(
            "EXISTS (SELECT 1 FROM requests WHERE requests.id = request AND is_ok = 0) AND id > ?"
        )

    def all_lines(self) -> Iterator[bytes]:
        last, signals = 0, SignalHistory(self.db)
        sql = "SELECT id, record, noted_in FROM pages WHERE id > ? ORDER BY id LIMIT ?"
        while chunk := self.db.rows(sql, last, _PAGES_AT_ONCE):
            last = chunk[-1][0]
            for _, line, noted_in in chunk:
                is_not_due = noted_in < self._not_due_before
                if is_not_due or signals.last_run is not None or b'"refuses":' not in line:
                    record = migrate.complete_line(decode_record(line))
                    record.change = None if is_not_due else record.change
                    record.refuses = signals.refuses(record.url)
                    line = msgspec.json.encode(record)
                yield line

    def all_items(self) -> Iterator[bytes]:
        """Each page's, as JSON Lines."""
        return (page.items or b"" for page in self._scan_pages("items IS NOT NULL AND id > ?"))

    def warc_files(self) -> list[str]:
        sql = "SELECT DISTINCT warc FROM pages WHERE warc IS NOT NULL"
        return [file for (file,) in self.db.rows(sql)]

    def robots_file(self, origin: str) -> RobotsFile | None:
        found = self.db.rows("SELECT origin, text, fetched_at FROM robots WHERE origin = ?", origin)
        return RobotsFile(*found[0]) if found else None

    def small_robots_files(self, origins: list[str]) -> list[RobotsFile | bool]:
        """In place of a large file stands True, and in place of none, False."""
        sql = f"""SELECT origin, CASE WHEN length(text) < {_SMALL_FILE} THEN text END, fetched_at
            FROM robots WHERE origin IN (?*)"""
        rows = self.db.rows(sql, origins)
        found = {row[0]: row[1] is None or RobotsFile(*row) for row in rows}
        return [found.get(origin, False) for origin in origins]

    def host(self, name: str) -> StoredHost:
        found = self.hosts("name = ?", name)
        return found[0] if found else StoredHost(name, 0, 0, Pace())

    def has_live_workers(self) -> bool:
        return bool(self.db.rows("SELECT 1 FROM workers WHERE expires > ?", self.db.now()))

    # The rest takes SQL, and is for this package alone.

    def select(self, condition: str, *values: Any) -> list[Row]:
        sql, _ = row_query(condition)
        return as_rows(self.db.rows(sql, *values))

    def scan(self, condition: str, *values: Any) -> Iterator[list[Row]]:
        last = 0
        sql = f"({condition}) AND id > ? ORDER BY id LIMIT {CHUNK}"
        while rows := self.select(sql, *values, last):
            last = rows[-1].id
            yield rows

    def hosts(self, condition: str, *values: Any) -> list[StoredHost]:
        return as_hosts(
            self.db.rows(f"SELECT {HOST_COLUMNS} FROM hosts WHERE {condition}", *values)
        )

    def _rows_among(self, column: str, values: Iterable[object]) -> list[Row]:
        queries = [row_query(f"{column} IN (?*)", some) for some in chunks(values)]
        return (
            [row for found in self.db.together(queries) for row in as_rows(found)]
            if queries
            else []
        )

    def _scan_pages(self, condition: str) -> Iterator[StoredPage]:
        last = 0
        while chunk := self._pages(f"{condition} ORDER BY id LIMIT {_PAGES_AT_ONCE}", last):
            last = chunk[-1][0]
            yield from (page for _, page in chunk)

    def _pages(self, condition: str, *values: Any) -> list[tuple[int, StoredPage]]:
        columns = "id, request, record, link_info, warc, warc_offset, anchors, etag, modified"
        columns += ", items, rendering, run, noted_in"
        found = self.db.rows(f"SELECT {columns} FROM pages WHERE {condition}", *values)
        pages = []
        for number, row_id, record, link_info, warc, offset, *rest in found:
            *rest, items, rendering, run, noted_in = rest
            location = Location(warc, offset) if warc else None
            page = StoredPage(
                row_id, decode_record(record), decode_link_info(link_info), location, *rest
            )
            page.items, page.run = items, run
            page.rendering = _decode_rendering(rendering) if rendering else None
            if noted_in < self._not_due_before:
                page.is_not_due, page.record.change = True, None
            migrate.complete(page)
            pages.append((number, page))
        return pages


def _plain_urls(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(row.url for row in rows if row.is_plain))


def row_query(condition: str, *values: Any) -> Query:
    return f"SELECT {_ROW} FROM requests WHERE {condition}", values


def as_rows(found: list[Any]) -> list[Row]:
    decoded = [(*row[:-1], _decode_payload(row[-1])) if row[-1] else row for row in found]
    return msgspec.convert(decoded, list[Row])


def as_hosts(found: Iterable[Any]) -> list[StoredHost]:
    return [
        StoredHost(name, queued, pages, Pace(**dict(zip(STORED, pace, strict=True))))
        for name, queued, pages, *pace in found
    ]


def as_counts(found: list[Any]) -> dict[str, int]:
    return {name: int(total) for name, total in found if total}

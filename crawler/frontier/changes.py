"""The changes of one transaction to rows and pages, and the counts that follow from them.

All of them are written here, so the counts are always true and are never counted anew.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import astuple

from crawler.frontier import inbox, notes
from crawler.frontier.database import Database
from crawler.frontier.history import versions
from crawler.frontier.reader import ROW_COLUMNS, Reader
from crawler.models import Kind, State, StoredPage
from crawler.policy import due, transitions
from crawler.policy.outcome import NOT_DUE, tallies
from crawler.policy.revisit import Update
from crawler.policy.transitions import Link, Row

_QUEUE_COUNTS = {
    State.REVISIT: "revisit",
    State.RETRY: "retry",
    State.WAITING: "waiting",
    State.PENDING: "revisit",  # so that a worker takes its host, and judges it
}
_PAGE_COLUMNS = (
    "record",
    "link_info",
    "warc",
    "warc_offset",
    "anchors",
    "etag",
    "modified",
    "rendering",
    "items",
    "run",
    "noted_in",
)
_encode = msgspec.json.Encoder().encode


def _update(table: str, columns: tuple[str, ...], key: str) -> str:
    return f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in columns)} WHERE {key} = ?"


# If another worker has updated the row, its version becomes null, which fails the transaction.
_NEXT_VERSION = "version = CASE WHEN version = ? THEN version + 1 END"
_UPDATE_PAGE = _update("pages", _PAGE_COLUMNS, "request")


class Changes:
    """Set a row to what a function of `transitions` makes of it: `changes[key] = ...`."""

    def __init__(self, reader: Reader, may_write: Callable[[str], bool], run: int) -> None:
        self._reader, self._db = reader, reader.db
        self._may_write, self._run = may_write, run
        self._for_inbox: dict[str, list[Link]] = {}  # by host
        self._stored: dict[str, Row] = {}
        self._rows: dict[str, Row] = {}
        self._new_pages: list[tuple[Any, ...]] = []
        self._counts: dict[str, int] = defaultdict(int)
        self._queued: dict[str, int] = defaultdict(int)  # these two by host
        self._pages: dict[str, int] = defaultdict(int)
        self.has_replaced_lines = False
        self.new_items: list[bytes] = []

    def __getitem__(self, key: str) -> Row:
        return self._rows[key]

    def __setitem__(self, key: str, row: Row) -> None:
        self._rows[key] = row

    def load(self, keys: Iterable[str]) -> None:
        found = self._reader.rows_by_key({key for key in keys if key not in self._rows})
        self._stored.update(found)
        self._rows.update(found)

    def add_links(self, links: list[Link], from_inbox: Sequence[Link] = ()) -> None:
        """A link that would change a row of another worker's host goes to the inbox."""
        self.load([link.key for link in chain(links, from_inbox)])
        for number, link in enumerate(chain(links, from_inbox)):
            row = self._rows.get(link.key)
            new = transitions.linked_again(row, link) if row else transitions.discovered(link)
            if number >= len(links) or self._may_write(new.host):
                self._rows[link.key] = new
            elif new != row:
                self._for_inbox.setdefault(new.host, []).append(link)

    def count(self, name: str, step: int) -> None:
        self._counts[name] += step

    def apply(self, update: Update) -> None:
        """Save a URL's line. Its links, as judged by `update.row`, go into this transaction too."""
        key, page = update.row.key, update.page
        if key not in self._rows:  # as it was read a moment ago
            self._stored[key] = self._rows[key] = update.row
        row = transitions.fetched(
            self._rows[key],
            page.record.redirect,
            update.unread,
            has_failed=update.has_failed,
            is_ok=page.record.ok,
        )
        if page.record.error == "handler":
            row = transitions.handler_failed(row)
        if page.record.digest and (page.record.meta or {}, page.link_info.to) != row.for_handler:
            row = transitions.meta_changed(row)
        if update.was_asked:
            now = self._db.now()
            has_changed = update.is_checked and update.is_new_version
            news_at = due.news_at(page, row.news_at, now, has_changed=has_changed)
            row = transitions.checked(row, now, news_at, self._run if update.is_checked else 0)
            if row.kind is Kind.SITEMAP and not (page.record.ok and page.is_feed):
                row = transitions.undated(row)
        self._rows[key] = transitions.followed(row, update.row)
        if update.old:
            self.replace_page(update.old, page, is_new_version=update.is_new_version)
        else:
            page.run = self._run
            self._new_pages.append(_page_values(page, self._run))
            self._pages[row.host] += 1
            self._count_page(page, 1)
            if page.items:
                self.new_items.append(page.items)

    def take_back(self, keys: list[str]) -> None:
        """Remove these URLs' lines, and queue them again."""
        self.load(keys)
        for key in keys:
            row = self._rows[key]
            if page := self._reader.page(row):
                self._db.rows("DELETE FROM pages WHERE request = ?", row.id)
                versions.add(self._db, page, self._run)
                self.has_replaced_lines = True
                self._pages[row.host] -= 1
                self._count_page(page, -1)
                self._rows[key] = transitions.taken_back(row)

    def hint(self, keys: list[str], transition: Callable[[Row], Row]) -> None:
        """For `max_age`. It is not worth passing on to another worker."""
        self.load(keys)
        for key in keys:
            if key in self._rows and self._may_write(self._rows[key].host):
                self._rows[key] = transition(self._rows[key])

    def replace_page(self, old: StoredPage, new: StoredPage, *, is_new_version: bool) -> None:
        new.run = self._run if is_new_version else old.run
        if is_new_version:
            versions.add(self._db, old, self._run)
        self._db.rows(_UPDATE_PAGE, *_page_values(new, self._run))
        self.has_replaced_lines = True
        self._count_page(old, -1)
        self._count_page(new, 1)

    def call_all_not_due(self) -> None:
        """Without touching their lines, of which there may be millions."""
        notes.NOT_DUE_BEFORE.write(self._db, self._run)
        counts = self._reader.counts()
        for name, count in counts.items():
            if name.startswith("change:"):
                self._counts[name] -= count
        self._counts[f"change:{NOT_DUE}"] += counts.get("pages", 0)
        self.has_replaced_lines = True

    @property
    def new_lines(self) -> list[bytes]:
        return [line for line, *_ in self._new_pages]

    @property
    def hosts(self) -> set[str]:
        """Once it is written: those whose queues were touched."""
        return self._queued.keys() | self._pages.keys()

    @property
    def hosts_with_due_links(self) -> set[str]:
        return {row.host for row in self._rows.values() if row.links_due}

    def write(self, worker: int) -> None:
        inserted, updated = [], []
        for key, row in self._rows.items():
            stored = self._stored.get(key)
            if stored is None:
                inserted.append(_row_values(row)[1:])
                self._count_row(row, 1)
            elif stored != row:
                updated.append((stored, row))
                self._count_row(stored, -1)
                self._count_row(row, 1)
        db, hosts = self._db, {**self._queued, **self._pages}  # in the order of their URLs
        _insert(db, "requests", ROW_COLUMNS[1:], inserted)
        _update_rows(db, updated)
        _insert(db, "pages", (*_PAGE_COLUMNS, "request"), self._new_pages)
        inbox.add(db, self._for_inbox)
        db.many(
            "INSERT INTO hosts (name, queued, pages) VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE"
            " SET queued = hosts.queued + excluded.queued, pages = hosts.pages + excluded.pages",
            [(host, self._queued[host], self._pages[host]) for host in hosts],
        )
        db.many(
            "INSERT INTO counts VALUES (?, ?, ?)"
            " ON CONFLICT (name, worker) DO UPDATE SET value = counts.value + excluded.value",
            [(name, worker, value) for name, value in self._counts.items() if value],
        )

    def _count_page(self, page: StoredPage, step: int) -> None:
        for name in tallies(page):
            self._counts[name] += step
        if page.items:
            self._counts["items"] += step * page.item_count

    def _count_row(self, row: Row, step: int) -> None:
        if row.payload:
            self._counts["ignored meta"] += step * len(row.payload.ignored)
        if row.state is State.HELD:
            self._counts["held"] += step
        elif row.cause:
            self._counts[f"skipped:{row.cause}"] += step
        elif name := _QUEUE_COUNTS.get(row.state):
            self._counts[name] += step
            self._queued[row.host] += step


def _insert(db: Database, table: str, names: Sequence[str], rows: list[tuple[Any, ...]]) -> None:
    """Columns that no row uses are left out, since sqlite3 is slow to bind None."""
    if rows:
        columns = zip(names, zip(*rows, strict=True), strict=True)
        used = {name: values for name, values in columns if values.count(None) < len(rows)}
        sql = f"INSERT INTO {table} ({', '.join(used)}) VALUES ({', '.join('?' * len(used))})"
        db.many(sql, zip(*used.values(), strict=True))


def _update_rows(db: Database, pairs: list[tuple[Row, Row]]) -> None:
    """Each as stored, and as it is now. Columns that change in no row are left out."""
    if pairs:
        before = zip(*(_row_values(stored) for stored, _ in pairs), strict=True)
        after = zip(*(_row_values(row) for _, row in pairs), strict=True)
        columns = zip(ROW_COLUMNS, before, after, strict=True)
        changed = {name: new for name, old, new in columns if new != old or name == "version"}
        sql = _update("requests", tuple(changed), "id").replace("version = ?", _NEXT_VERSION)
        db.many(sql, zip(*changed.values(), (row.id for _, row in pairs), strict=True))


def _row_values(row: Row) -> tuple[Any, ...]:
    values: tuple[Any, ...] = msgspec.to_builtins(row)  # the drivers are slow with enums
    return (*values[:-1], _encode(row.payload)) if row.payload else values


def _page_values(page: StoredPage, run: int) -> tuple[Any, ...]:
    file, offset = astuple(page.location) if page.location else (None, None)
    return (
        _encode(page.record), _encode(page.link_info), file, offset, page.anchors, page.etag,
        page.modified, _encode(page.rendering) if page.rendering else None, page.items,
        page.run, 0 if page.is_not_due else run, page.row_id,
    )  # fmt: skip

"""Changes to URLs, and the counts that follow from them, gathered for one transaction.

Every change of state goes through `move`, so the counts are always true and are never recounted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from crawler.frontier.database import Database
from crawler.models import Kind, State

T = TypeVar("T")

CHUNK = 2000
_COLUMNS = "id, url, host, state, kind, depth, hops, referrer, reason, detail, redirect"


class Row(Struct, array_like=True, gc=False):
    id: int  # 0 until it is inserted
    url: str
    host: str
    state: State
    kind: Kind
    depth: int
    hops: int  # redirects and sitemap indexes since the last link
    referrer: int | None
    reason: str | None = None
    detail: str | None = None
    redirect: str | None = None

    @property
    def has_line(self) -> bool:
        return self.state in (State.REVISIT, State.RETRY, State.FAILED, State.DONE)


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def select_rows(db: Database, condition: str, *values: Any) -> list[Row]:
    return msgspec.convert(
        db.rows(f"SELECT {_COLUMNS} FROM urls WHERE {condition}", *values), list[Row]
    )


def scan_rows(db: Database, condition: str) -> Iterator[list[Row]]:
    last = 0
    while rows := select_rows(db, f"{condition} AND id > ? ORDER BY id LIMIT {CHUNK}", last):
        last = rows[-1].id
        yield rows


def read_note(db: Database, name: str, kind: type[T]) -> T | None:
    found = db.rows("SELECT value FROM notes WHERE name = ?", name)
    return msgspec.json.decode(found[0][0], type=kind) if found else None


def write_note(db: Database, name: str, value: object) -> None:
    db.rows(
        "INSERT INTO notes VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        name,
        msgspec.json.encode(value),
    )


class Ledger:
    def __init__(self, db: Database, host_key: Callable[[str], str]) -> None:
        self.db, self._host_key = db, host_key
        self.counts: Counter[str] = Counter()
        self.pages: Counter[str] = Counter()  # by host
        self._queued: Counter[str] = Counter()
        self._rows: dict[str, Row | None] = {}
        self._new: list[Row] = []
        self._changed: dict[int, Row] = {}

    def fetch(self, urls: Iterable[str]) -> None:
        """Look up many at once, for `get`."""
        unknown = [url for url in urls if url not in self._rows]
        if unknown:
            self._rows.update(dict.fromkeys(unknown))
            self._rows.update(
                (row.url, row) for row in select_rows(self.db, "url IN (?*)", unknown)
            )

    def get(self, url: str) -> Row | None:
        if url not in self._rows:
            self.fetch([url])
        return self._rows[url]

    def scan(self, condition: str) -> Iterator[list[Row]]:
        """In chunks. Flush after each."""
        for rows in scan_rows(self.db, condition):
            self._rows.update((row.url, row) for row in rows)
            yield rows

    def add(self, row: Row) -> None:
        self._rows[row.url] = row
        self._new.append(row)
        self._count(row, 1)

    def move(
        self, row: Row, state: State, reason: str | None = None, detail: str | None = None
    ) -> None:
        host = self._host_key(row.url) if state.is_queued else row.host  # group_by may have changed
        if (state, reason, detail, host) != (row.state, row.reason, row.detail, row.host):
            self._count(row, -1)
            row.state, row.reason, row.detail, row.host = state, reason, detail, host
            self._count(row, 1)
            self.touch(row)

    def touch(self, row: Row) -> None:
        if row.id:
            self._changed[row.id] = row

    def flush(self) -> set[str]:
        """Write it all, and return the hosts whose queues were touched."""
        db, hosts = self.db, {**self._queued, **self.pages}
        db.many(
            f"INSERT INTO urls ({_COLUMNS[4:]}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [_values(row) for row in self._new],
        )
        db.many(
            "UPDATE urls SET host = ?, state = ?, kind = ?, depth = ?, hops = ?, referrer = ?,"
            " reason = ?, detail = ?, redirect = ? WHERE id = ?",
            [(*_values(row)[1:], row.id) for row in self._changed.values()],
        )
        db.many(
            "INSERT INTO hosts (name, queued, pages) VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE"
            " SET queued = hosts.queued + excluded.queued, pages = hosts.pages + excluded.pages",
            [(host, self._queued[host], self.pages[host]) for host in hosts],
        )
        db.many(
            "INSERT INTO counts VALUES (?, ?)"
            " ON CONFLICT (name) DO UPDATE SET value = counts.value + excluded.value",
            [count for count in self.counts.items() if count[1]],
        )
        for gathered in (
            self.counts,
            self.pages,
            self._queued,
            self._rows,
            self._new,
            self._changed,
        ):
            gathered.clear()
        return set(hosts)

    def _count(self, row: Row, step: int) -> None:
        if row.reason:
            self.counts[f"skipped:{row.reason}"] += step
        elif row.state <= State.WAITING:
            self.counts[_QUEUE_COUNTS[row.state]] += step
            self._queued[row.host] += step


_QUEUE_COUNTS = ("revisit", "retry", "waiting")


def _values(row: Row) -> tuple[Any, ...]:
    return (
        row.url, row.host, int(row.state), int(row.kind), row.depth, row.hops, row.referrer,
        row.reason, row.detail, row.redirect,
    )  # fmt: skip

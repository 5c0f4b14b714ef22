"""Each origin's Content-Signal over time. An origin that has never refused anything has no row.

A line's `refuses` is worked out from these rows when it is saved or read. So a robots.txt that
changes costs one row, and makes no version of any page.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from crawler import urls
from crawler.frontier.database import Database, Query, chunks
from crawler.models import Record, StoredPage
from crawler.policy import signals
from crawler.policy.signals import USES, Signal, Signals

_NONE = b"[]"
_ORIGINS_AT_HAND = 1000


class _Period(NamedTuple):
    run: int  # in which it began
    last_page: int  # the greatest id in `pages` by then
    signals: bytes  # as JSON


class SignalHistory:
    """For a reader. It keeps what it has read, and so may miss what a run stores meanwhile."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.last_run: int | None = db.rows("SELECT max(run) FROM signals")[0][0]
        self._periods_of = functools.lru_cache(_ORIGINS_AT_HAND)(self._read)

    def refuses(self, url: str, run: int | None = None) -> list[str]:
        """Now, or when that run ended."""
        if self.last_run is None:
            return []
        periods = self._periods_of(urls.origin_of(url))
        begun = [period for period in periods if run is None or period.run <= run]
        return _refuses(begun[-1].signals, url) if begun else []

    def earlier(self, page: StoredPage, run: int) -> list[list[str]]:
        """What its line has refused before, when that run ended or at any later moment."""
        url = page.record.url
        periods = self._periods_of(urls.origin_of(url))
        if not periods or periods[-1].run <= run:
            return []
        found = self._db.rows("SELECT id FROM pages WHERE request = ?", page.row_id)
        page_id = found[0][0] if found else 0
        before = [_NONE, *(period.signals for period in periods)]
        return [
            _refuses(ended, url)
            for ended, following in zip(before, periods, strict=False)
            if following.run > run and following.last_page >= page_id
        ]

    def _read(self, origin: str) -> list[_Period]:
        sql = "SELECT run, last_page, signals FROM signals WHERE origin = ? ORDER BY id"
        return [_Period(*row) for row in self._db.rows(sql, origin)]


def queries_for(origins: Iterable[str]) -> list[Query]:
    """Their rows, put into a dict, are the present signals by origin."""
    sql = "SELECT origin, signals FROM signals WHERE origin IN (?*) ORDER BY id"
    return [(sql, (some,)) for some in chunks(set(origins))]


def present_of(db: Database, origins: Iterable[str]) -> dict[str, bytes]:
    return dict(row for sql, values in queries_for(origins) for row in db.rows(sql, *values))


def fill_in(records: Iterable[Record], present: dict[str, bytes]) -> None:
    for record in records:
        encoded = present.get(urls.origin_of(record.url))
        record.refuses = _refuses(encoded, record.url) if encoded else []


def changed_by(db: Database, texts: dict[str, str], user_agent: str) -> dict[str, bytes]:
    """`texts` has a robots.txt for each origin. Returns the signals that are to be added."""
    present = present_of(db, texts)
    read = {each: msgspec.json.encode(signals.read(texts[each], user_agent)) for each in texts}
    return {origin: new for origin, new in read.items() if new != present.get(origin, _NONE)}


def changed_by_stored_files(db: Database, user_agent: str) -> dict[str, bytes]:
    changed: dict[str, bytes] = {}
    sql = """SELECT origin, text FROM robots WHERE origin > ?
        AND lower(text) LIKE ? ORDER BY origin LIMIT 100"""
    last = ""
    while files := db.rows(sql, last, "%content-signal%"):
        changed |= changed_by(db, dict(files), user_agent)
        last = files[-1][0]
    return changed


def add(db: Database, by_origin: dict[str, bytes], run: int) -> None:
    """Inside a transaction."""
    sql = """INSERT INTO signals (origin, run, last_page, signals)
        VALUES (?, ?, (SELECT coalesce(max(id), 0) FROM pages), ?)"""
    for origin, encoded in by_origin.items():
        db.rows(sql, origin, run, encoded)


def refusing_origins(db: Database, most: int) -> dict[str, list[str]]:
    """The first of them, each with the uses that it refuses for some or all of its pages."""
    found = db.rows(
        f"""SELECT origin, signals FROM signals AS own WHERE signals <> ?
        AND id = (SELECT max(id) FROM signals AS later WHERE later.origin = own.origin)
        ORDER BY id LIMIT {most}""",
        _NONE,
    )
    refusing = {}
    for origin, encoded in found:
        refused = {signal.use for signal in _decoded(encoded) if not signal.allows}
        refusing[origin] = [use for use in USES if use in refused]
    return refusing


def _refuses(encoded: bytes, url: str) -> list[str]:
    return _parsed(encoded).refuses(urls.target_of(url))


@functools.lru_cache(16)  # most sites have the same few lines
def _parsed(encoded: bytes) -> Signals:
    return Signals(_decoded(encoded))


def _decoded(encoded: bytes) -> list[Signal]:
    return msgspec.json.decode(encoded, type=list[Signal])

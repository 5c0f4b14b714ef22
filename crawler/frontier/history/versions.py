"""The versions that pages have had before their present one. Their bodies are in the archive.

A version stands from the end of the run that stored it until the run that replaced it. One that a
single run has stored and replaced is kept too, since a reader may have exported it meanwhile.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from crawler.frontier.database import Database
from crawler.frontier.rerun import migrate
from crawler.models import StoredPage


def add(db: Database, old: StoredPage, replaced_in: int) -> None:
    page = msgspec.json.encode(replace(old, anchors=None))
    sql = "INSERT INTO versions (request, run, replaced_in, digest, page) VALUES (?, ?, ?, ?, ?)"
    db.rows(sql, old.row_id, old.run, replaced_in, old.record.digest, page)


def as_of(db: Database, page: StoredPage, run: int) -> StoredPage | None:
    """What a page was when that run ended. None if its URL had no line."""
    if page.run <= run:
        return page
    found = _select(db, "request = ? AND replaced_in > ? AND run <= ?", page.row_id, run, run)
    return next(found, None)


def since(db: Database, row_id: int, run: int) -> Iterator[StoredPage]:
    """Those that a URL had when that run ended, or at any later moment."""
    return _select(db, "request = ? AND replaced_in > ?", row_id, run)


def with_digest(db: Database, row_id: int, digest: str) -> StoredPage | None:
    return next(_select(db, "request = ? AND digest = ? LIMIT 1", row_id, digest), None)


def of_removed_lines(db: Database, run: int) -> Iterator[StoredPage]:
    """The versions, since that run, of the URLs that have no line now. The oldest first."""
    has_line = "EXISTS (SELECT 1 FROM pages WHERE pages.request = versions.request)"
    return _select(db, f"replaced_in > ? AND NOT {has_line} ORDER BY request, run", run)


def _select(db: Database, condition: str, *values: Any) -> Iterator[StoredPage]:
    for run, encoded in db.rows(f"SELECT run, page FROM versions WHERE {condition}", *values):
        page = msgspec.json.decode(encoded, type=StoredPage)
        page.run = run
        migrate.complete(page)
        yield page

"""Looks for damage in a crawl's database, by reading every value as the type that it must have.

SQLite has no checksums, so a flipped byte shows only as some error where its value is used. A bug
gives the same errors, and this tells the two apart.
"""

import re
from contextlib import closing
from pathlib import Path

import msgspec
from isal import isal_zlib

from crawler.frontier import notes, schema, timings
from crawler.frontier.history import versions
from crawler.frontier.reader import Reader
from crawler.frontier.sqlite import Sqlite
from crawler.parse.parsed import unpack_anchors
from crawler.policy.admission import CAUSES

_UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, isal_zlib.error)
_COLUMN_TYPES = {"INTEGER": "integer", "BIGINT": "integer", "FLOAT": "real"}
_URL = re.compile(r"https?://[^/]+/")
_BAD_STATUS = re.compile(r"status:(?!\d+$)")


def find_damage(path: Path) -> str | None:
    """What is wrong with it. This reads the whole file, so it is for after an error."""
    try:
        with closing(Sqlite(path)) as db:
            return _broken_structure(db) or _wrong_type(db) or _wrong_value(Reader(db))
    except _UNDECODABLE as error:  # type: ignore[misc]
        return str(error)[:100]


def _broken_structure(db: Sqlite) -> str | None:
    verdict: str = db.rows("PRAGMA integrity_check(1)")[0][0]
    return None if verdict == "ok" else verdict.splitlines()[-1]


def _wrong_type(db: Sqlite) -> str | None:
    for table in schema.TABLES:
        columns = db.rows("SELECT name, type FROM pragma_table_info(?) WHERE type <> ''", table)
        for column, declared in columns:
            sql = f'SELECT 1 FROM {table} WHERE typeof("{column}") NOT IN (?*) LIMIT 1'
            if db.rows(sql, [_COLUMN_TYPES.get(declared, declared.lower()), "null"]):
                return f"{table}.{column} has a value of the wrong type"
    return None


def _wrong_value(reader: Reader) -> str | None:
    """Raises where a value cannot be decoded."""
    db = reader.db
    for note in vars(notes).values():
        if isinstance(note, notes.Note):
            note.read(db)
    for _ in timings.read(db):
        pass
    if any(map(_BAD_STATUS.match, reader.counts())):
        return "a count has no valid status"
    for row in reader.all_rows():
        if row.cause and row.cause not in CAUSES:
            return f"request {row.id} has an unknown cause"
        if not _URL.match(row.url):
            return f"request {row.id} has no valid URL"
    for page in reader.all_pages():
        if not _URL.match(page.record.url):
            return f"the page of request {page.row_id} has no valid URL"
        if page.anchors:
            unpack_anchors(page.anchors)
        for item in (page.items or b"").splitlines():
            msgspec.json.decode(item)
        list(versions.since(db, page.row_id, 0))
    return None

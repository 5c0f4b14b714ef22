"""Turns the tables of format 1 into today's. Its pages have no earlier versions."""

from crawler.frontier import notes, schema
from crawler.frontier.database import Database

_OLD_TABLES = ("urls", "hosts", "roots", "counts", "notes")
_NEW_TABLES = (
    "requests",
    "versions",
    "pending",
    "signals",
    "timings",
    "inbox",
    "forwarded",
    "subrequests",
    "hosts",
    "scope_seeds",
    "counts",
    "notes",
    "content",
    "patterns",
)

# Kind 4, an outside link, had the role of a page. A line's JSON tells whether its body was read.
_COPY_REQUESTS = """
INSERT INTO requests (id, key, url, host, state, kind, roles, depth, hops, referrer, veto, cause,
    detail, redirect, unread, links_due, is_ok, goes_last, is_replay, version)
SELECT id, {key}, url, host, state, kind, 1 << CASE kind WHEN 4 THEN 2 ELSE kind END, depth, hops,
    referrer, CASE WHEN reason IN ('nofollow', 'trap') THEN reason END, reason, detail, redirect,
    (SELECT CASE WHEN {link_info} LIKE ? THEN 0 ELSE 1 END FROM pages
        WHERE request = old.id AND {record} LIKE ?),
    0, (SELECT count(*) FROM pages WHERE request = old.id AND {record} LIKE ?), 0, 0, 0
FROM {old}urls old"""
_ONLY_TESTED = '%"only_tested":true%'
_OK = '%,"status":2__,"error":null,%'
_UNREAD = '%,"status":2__,"error":null,%,"digest":null,"links":%'

_COPY_HOSTS = """
INSERT INTO hosts
SELECT id, name, queued, pages, delay, per_host, crawl_delay, slowdown, last_start, paused_until,
    answered, failed_urls,
    CASE WHEN parked = 'max_pages is reached' THEN 'max_pages'
        WHEN parked = 'max_pages_per_host is reached' THEN 'max_pages_per_host'
        WHEN substr(parked, 1, 8) = 'it asked' THEN 'retry-after'
        WHEN substr(parked, 1, 10) = 'its robots' THEN 'crawl-delay'
        WHEN parked IS NOT NULL THEN 'failing' END,
    parked, owner, wanted_by, 0
FROM {old}hosts"""

_COPY_NOTES = """
INSERT INTO notes
SELECT CASE name WHEN 'shape' THEN 'extract options' WHEN 'roots judged' THEN 'scope judged'
    ELSE name END, value
FROM {old}notes WHERE name NOT IN ('judged', 'seeds')"""

PAGE_COLUMNS = """id, url AS request, warc, warc_offset, etag, modified, leads AS link_info, record,
    anchors, NULL AS items, NULL AS rendering"""


def in_place(db: Database) -> None:
    db.rows("ALTER TABLE pages RENAME COLUMN url TO request")
    db.rows("ALTER TABLE pages RENAME COLUMN leads TO link_info")
    for column in ("items", "rendering"):
        db.rows(f"ALTER TABLE pages ADD COLUMN {column} {db.dialect.bytes}")
    for table in _OLD_TABLES:
        db.rows(f"ALTER TABLE {table} RENAME TO old_{table}")
    copy(db, "old_", temporary=False)
    for table in _OLD_TABLES:
        db.rows(f"DROP TABLE old_{table}")
    if db.shared:
        for table in ("requests", "hosts", "scope_seeds"):
            db.rows(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")


def copy(db: Database, old: str, *, temporary: bool) -> None:
    for table in _NEW_TABLES:
        schema.create_table(db, table, temporary=temporary)
    text_of = db.dialect.text_of.format
    copy_requests = _COPY_REQUESTS.format(
        old=old, key=db.dialect.key_of_url, link_info=text_of("link_info"), record=text_of("record")
    )
    db.rows(copy_requests, _ONLY_TESTED, _UNREAD, _OK)
    db.rows(_COPY_HOSTS.format(old=old))
    db.rows(_COPY_NOTES.format(old=old))
    notes.SETTINGS_CHANGED.write(db, {"seeds"})  # so the next run judges every row again
    db.rows(f"INSERT INTO scope_seeds SELECT id, source, url, moved_from FROM {old}roots")
    db.rows(f"INSERT INTO counts SELECT name, 0, value FROM {old}counts")

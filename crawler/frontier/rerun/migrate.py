"""Brings what earlier releases stored up to date, inside a transaction.

A run migrates the crawl itself. A reader migrates into temporary tables and views, which hide the
stored ones from its connection alone, so it changes nothing.

Those releases did not note which run stored a version. What their last refresh found is put down
to their last run, and each page's earlier versions to runs 1, 2 and so on.
"""

from crawler.frontier import notes, schema
from crawler.frontier.database import Database
from crawler.frontier.history import signals
from crawler.frontier.rerun import format_1
from crawler.models import NEWS, Record, StoredPage

# Those of `requests` that format 2 lacks, each with its type and its value.
_NEW_COLUMNS = [
    ("checked_in", "BIGINT", "0"), ("awaits_link", "INTEGER", "0"), ("due", "INTEGER", "NULL"),
    ("turn_at", "FLOAT", "NULL"), ("dated", "FLOAT", "NULL"), ("news_at", "FLOAT", "NULL"),
]  # fmt: skip

_COPY_VERSIONS = """
INSERT INTO versions (request, run, replaced_in, page)
SELECT numbered.request, place, CASE WHEN place = total THEN pages.run ELSE place + 1 END, page
FROM (SELECT request, page, count(*) OVER (PARTITION BY request) AS total,
        row_number() OVER (PARTITION BY request ORDER BY replaced_at) AS place
    FROM {old}versions) AS numbered
JOIN pages ON pages.request = numbered.request"""

# As earlier releases stored them, however they are worded today.
_KEPT = "not checked again: "
_TURNED_OFF = 'render is "never"; pass --render auto'


def complete(page: StoredPage) -> None:
    """With what earlier releases stored only as sentences, or not at all. Call it on each page."""
    complete_line(page.record)
    if page.record.detail and page.record.detail.startswith(_KEPT):
        page.link_info.is_kept = True
        page.link_info.is_refused |= "it is refused now" in page.record.detail
    if page.rendering and page.rendering.problem == _TURNED_OFF:
        page.rendering.is_turned_off = True


def complete_line(record: Record) -> Record:
    if not record.checked_at:
        record.checked_at = record.changed_at = record.fetched_at
    return record


def in_place(db: Database, version: int) -> None:
    last = _last_run(db)
    if version == 1:
        format_1.in_place(db)
    else:
        for name, kind, value in _NEW_COLUMNS:
            db.rows(f"ALTER TABLE requests ADD COLUMN {name} {kind} DEFAULT {value}")
        for index in ("requests_pending", "requests_due"):
            schema.create_index(db, index)
        db.rows("ALTER TABLE versions RENAME TO old_versions")
        for table in ("versions", "pending", "signals"):
            schema.create_table(db, table)
    run_of_page = _run_of_page(db, last, "old_" if version > 1 else None)
    db.rows("ALTER TABLE pages ADD COLUMN run BIGINT NOT NULL DEFAULT 1")
    db.rows("ALTER TABLE pages ADD COLUMN noted_in BIGINT NOT NULL DEFAULT 0")
    db.rows(f"UPDATE pages SET run = {run_of_page} WHERE {run_of_page} > 1")
    if version > 1:
        db.rows(_COPY_VERSIONS.format(old="old_"))
        db.rows("DROP TABLE old_versions")
    _note_runs(db, last)
    _note_signals(db)


def into_temporary_tables(db: Database, version: int, stored_in: str) -> None:
    old, last = f"{stored_in}.", _last_run(db)
    run_of_page = _run_of_page(db, last, old if version > 1 else None)
    columns = format_1.PAGE_COLUMNS if version == 1 else "*"
    columns += f", {run_of_page} AS run, 0 AS noted_in"
    db.rows(f"CREATE TEMPORARY VIEW pages AS SELECT {columns} FROM {old}pages")
    if version == 1:
        format_1.copy(db, old, temporary=True)
    else:
        new = ", ".join(f"CAST({value} AS {kind}) AS {name}" for name, kind, value in _NEW_COLUMNS)
        db.rows(f"CREATE TEMPORARY VIEW requests AS SELECT *, {new} FROM {old}requests")
        for table in ("versions", "pending", "signals", "notes"):
            schema.create_table(db, table, temporary=True)
        db.rows(f"INSERT INTO notes SELECT name, value FROM {old}notes")
        db.rows(_COPY_VERSIONS.format(old=old))
    _note_runs(db, last)
    _note_signals(db)


def _last_run(db: Database) -> int:
    """Format 1 did not count them."""
    return max(notes.RUN.read(db), 2 if notes.REFRESH.read(db) else 1)


def _note_runs(db: Database, last: int) -> None:
    for note in (notes.RUN, notes.ENDED_RUN, notes.MIGRATED_RUN):
        note.write(db, last)
    if notes.REFRESH.read(db):
        notes.REFRESH_RUN.write(db, last)
        notes.NEWS_RUN.write(db, last)


def _note_signals(db: Database) -> None:
    """Those of the stored robots.txt files, as if they had always held."""
    user_agent = notes.SETTINGS.read(db).get("user_agent", "")
    signals.add(db, signals.changed_by_stored_files(db, user_agent), run=0)


def _run_of_page(db: Database, last: int, old: str | None) -> str:
    """As SQL. `old` goes before the name of the table of versions, if there is one."""
    find, line = db.dialect.position, db.dialect.text_of.format("record")
    is_news = " OR ".join(f"""{find}({line}, '"change":"{change}"') > 0""" for change in NEWS)
    after_versions = "1"
    if old:
        after_versions = f"""(SELECT CASE WHEN count(*) < {last} THEN count(*) + 1 ELSE {last} END
            FROM {old}versions AS earlier WHERE earlier.request = pages.request)"""
    return f"CASE WHEN {is_news} THEN {last} ELSE {after_versions} END"

"""Marks the rows that are due when a refresh with `max_age` starts.

It is all done in SQL, on the small rows of `requests`, so that a million pages take seconds.
"""

from collections.abc import Callable
from datetime import datetime

from crawler.frontier import notes
from crawler.frontier.database import Database, chunks
from crawler.frontier.frontier import Frontier
from crawler.frontier.schema import DUE, HAS_LINE, REQUESTED
from crawler.models import BY_SITEMAP, Due, Kind, State
from crawler.policy import due

_ROWS_AT_ONCE = 200
_DONE = f"state = {State.DONE:d}"
_BY_SITEMAP = f"due IN ({', '.join(f'{reason:d}' for reason in BY_SITEMAP)})"
IS_SURE = f"(NOT {_BY_SITEMAP} OR kind = {Kind.SITEMAP:d})"
ALWAYS = f"""CASE kind WHEN {Kind.SEED:d} THEN true WHEN {Kind.SITEMAP:d} THEN dated IS NULL
    ELSE news_at > 1e99 END"""


def mark_due(db: Database, max_age: float, now: float, last_began: float, run: int) -> None:
    """Inside a transaction. A row keeps the first reason that it is given."""
    if not last_began:
        last_began = db.rows("SELECT min(turn_at) FROM requests")[0][0] or now
    if not notes.LAST_OF_FIRST_CRAWL.read(db):
        last = db.rows(f"SELECT max(id) FROM requests WHERE {HAS_LINE}")[0][0]
        notes.LAST_OF_FIRST_CRAWL.write(db, last or 0)
    share = max(0.0, now - last_began) / due.age_limit(max_age)
    _mark(db, Due.ALWAYS, f"({HAS_LINE} AND ({ALWAYS} OR NOT {_DONE})) OR cause = 'robots'")
    _mark(db, Due.LISTING, f"id IN ({listings(db)})")
    _mark(db, Due.CHANGED, f"id IN ({lately_changed(max_age, now)})")
    _mark(db, Due.AGE, f"id IN ({_oldest(share, run)})")
    mark_overdue(db, max_age, now)
    db.rows(f"UPDATE requests SET due = {Due.BACKLOG:d} WHERE {DUE} AND due = {Due.DOUBTED:d}")
    notes.DOUBTED_HOSTS.remove(db)


def mark_overdue(db: Database, max_age: float, now: float) -> None:
    """Whatever else is known of them. A time far ahead was stored by a clock that was wrong."""
    limit = due.age_limit(max_age)
    is_overdue = f"turn_at NOT BETWEEN {now - limit!r} AND {now + max_age - limit!r}"
    _mark(db, Due.AGE, f"{_DONE} AND {is_overdue}")


def listings(db: Database) -> str:
    """The pages that have led to new pages: in a refresh, or else to the most of them.

    What a sitemap lists has that as its referrer, so a site with a good sitemap has hardly any.
    """
    last = notes.LAST_OF_FIRST_CRAWL.read(db) or "id"
    return f"""SELECT id FROM (
        SELECT page.id, requested, hosts.pages, row_number() OVER (
            PARTITION BY page.host ORDER BY latest DESC, found DESC, page.id) AS place
        FROM (SELECT referrer, count(*) AS found, count(CASE WHEN {REQUESTED} THEN 1 END)
                AS requested, max(CASE WHEN id > {last} THEN id ELSE 0 END) AS latest
            FROM requests WHERE kind = {Kind.PAGE:d} AND hops = 0 AND {HAS_LINE}
            GROUP BY referrer) AS led
        JOIN requests AS page ON page.id = led.referrer JOIN hosts ON hosts.name = page.host
        WHERE page.kind = {Kind.PAGE:d} AND page.is_ok = 1) AS ranked
    WHERE {_is_within_allowance()} OR (requested >= {due.LEAST_REQUESTS}
        AND EXISTS (SELECT 1 FROM pages WHERE request = ranked.id AND items IS NULL))"""


def lately_changed(max_age: float, now: float) -> str:
    return f"""SELECT id FROM (
        SELECT requests.id, hosts.pages, row_number() OVER (
            PARTITION BY host ORDER BY news_at DESC, requests.id) AS place
        FROM requests JOIN hosts ON hosts.name = host
        WHERE dated IS NULL AND news_at BETWEEN {due.changed_since(now, max_age)!r} AND 1e99
    ) AS ranked WHERE {_is_within_allowance()}"""


def date_old_rows(frontier: Frontier, check_stop: Callable[[], None]) -> None:
    """Earlier releases stored the time of a fetch only in its line."""
    for rows in frontier.reader.scan(f"{HAS_LINE} AND turn_at IS NULL"):
        for some in chunks(rows, _ROWS_AT_ONCE):
            check_stop()
            values = []
            for page in filter(None, frontier.reader.pages_of([row.id for row in some])):
                time = datetime.fromisoformat(page.record.checked_at).timestamp()
                values.append((time, due.news_at(page, None, time, has_changed=False), page.row_id))
            with frontier.transaction():
                frontier.db.many(
                    "UPDATE requests SET turn_at = ?, news_at = ? WHERE id = ?", values
                )


def _oldest(share: float, run: int) -> str:
    """That share of each host. It is rounded by chance, so that small hosts get their due too."""
    lot = f"(hosts.id * 7919 + {run} * 6181)"
    return f"""SELECT id FROM (
        SELECT requests.id, hosts.pages, {lot} - {lot} / 10000 * 10000 AS lot, row_number() OVER (
            PARTITION BY host ORDER BY turn_at, requests.id) AS place
        FROM requests JOIN hosts ON hosts.name = host WHERE {HAS_LINE}) AS ranked
    WHERE place <= pages * {share:.12f} + lot / 10000.0"""


def _is_within_allowance() -> str:
    return f"(place <= {due.FEW} OR place <= pages / {due.PART})"


def _mark(db: Database, reason: Due, condition: str) -> None:
    """A mere date may yet be doubted, so any other reason takes its place."""
    is_free = f"(due IS NULL OR {_BY_SITEMAP})"
    db.rows(f"UPDATE requests SET due = {reason:d} WHERE {is_free} AND ({condition})")

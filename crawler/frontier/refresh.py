"""Starts a refresh: every page goes back into its queue.

The note "refresh" is `starting`, `running`, `unfinished` or `ended`. One that is running was
interrupted, and simply goes on. After one that could not finish, the hosts with pages left go on
too. The others are asked again, so that a dead host blocks none, but what they showed is kept for
a while, so that running the command until it succeeds loses no change.
"""

from collections.abc import Callable

from msgspec.structs import replace

from crawler.frontier.database import chunks, write_note
from crawler.frontier.frontier import Frontier
from crawler.frontier.subrequests import FRESH_SINCE
from crawler.models import State
from crawler.policy import transitions
from crawler.policy.revisit import NEWS
from crawler.policy.transitions import Row

_NEWS_LIFETIME = 12 * 3600
_SETTLED = f"state IN ({State.FAILED:d}, {State.DONE:d}) OR cause = 'robots'"


def start_if_due(frontier: Frontier, check_stop: Callable[[], None], *, is_asked_for: bool) -> None:
    reader = frontier.reader
    stage = reader.note("refresh", str)
    if is_asked_for and stage not in ("starting", "running"):
        _plan(frontier, is_sequel=stage == "unfinished")
    elif stage != "starting":
        return
    behind, keeps_news = reader.note("refresh plan", tuple[set[str], bool]) or (set(), False)
    host_key = frontier.admission.settings.host_key
    for pages in chunks(reader.all_pages(), 200):
        check_stop()
        with frontier.transaction() as changes:
            for page in pages:
                is_kept = keeps_news and page.record.change in NEWS
                if not is_kept and host_key(page.record.url) not in behind:
                    unchecked = replace(page, record=replace(page.record, change=None))
                    changes.replace_page(page, unchecked)
    for rows in reader.scan(_SETTLED):
        check_stop()
        due = [
            row for row in rows if row.host not in behind and not _is_withdrawn_post(frontier, row)
        ]
        frontier.judge_again(due, transitions.refreshed)
    with frontier.transaction():
        write_note(frontier.db, "refresh", "running")


def _is_withdrawn_post(frontier: Frontier, row: Row) -> bool:
    page = frontier.reader.page(row) if row.method != "GET" else None
    return page is not None and page.link_info.is_withdrawn


def _plan(frontier: Frontier, *, is_sequel: bool) -> None:
    db, now = frontier.db, frontier.db.now()
    behind, keeps_news = [], False
    if is_sequel:
        sql = f"SELECT DISTINCT host FROM requests WHERE state = {State.REVISIT:d}"
        behind = [host for (host,) in db.rows(sql)]
        keeps_news = now < (frontier.reader.note("refresh began", float) or 0) + _NEWS_LIFETIME
    with frontier.transaction():
        if not keeps_news:
            write_note(db, "refresh began", now)
        write_note(db, "refresh plan", (behind, keeps_news))
        write_note(db, "refresh", "starting")
        write_note(db, FRESH_SINCE, now)
        db.rows("UPDATE robots SET fetched_at = 0")

"""Starts a refresh: every page goes back into its queue.

One that is still `running` was interrupted, and simply goes on. After one that is `unfinished`,
the hosts with pages left go on too. The others are asked again, so that a dead host blocks none,
but what they showed is kept for a while, so that running the command until it succeeds loses no
change.
"""

from collections.abc import Callable

from msgspec.structs import replace

from crawler.frontier import notes
from crawler.frontier.database import chunks
from crawler.frontier.frontier import Frontier
from crawler.models import State
from crawler.policy import transitions
from crawler.policy.revisit import NEWS
from crawler.policy.transitions import Row

_NEWS_LIFETIME = 12 * 3600
_SETTLED = f"state IN ({State.FAILED:d}, {State.DONE:d}) OR cause = 'robots'"


def start_if_due(frontier: Frontier, check_stop: Callable[[], None], *, is_asked_for: bool) -> None:
    reader = frontier.reader
    stage = notes.REFRESH.read(frontier.db)
    if is_asked_for and stage not in ("starting", "running"):
        _plan(frontier, is_sequel=stage == "unfinished")
    elif stage != "starting":
        return
    behind, keeps_news = notes.REFRESH_PLAN.read(frontier.db)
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
        notes.REFRESH.write(frontier.db, "running")


def _is_withdrawn_post(frontier: Frontier, row: Row) -> bool:
    page = frontier.reader.page(row) if row.method != "GET" else None
    return page is not None and page.link_info.is_withdrawn


def _plan(frontier: Frontier, *, is_sequel: bool) -> None:
    db, now = frontier.db, frontier.db.now()
    plan = notes.RefreshPlan()
    if is_sequel:
        sql = f"SELECT DISTINCT host FROM requests WHERE state = {State.REVISIT:d}"
        behind = frozenset(host for (host,) in db.rows(sql))
        keeps_news = now < notes.REFRESH_BEGAN.read(db) + _NEWS_LIFETIME
        plan = notes.RefreshPlan(behind, keeps_news)
    with frontier.transaction():
        if not plan.keeps_news:
            notes.REFRESH_BEGAN.write(db, now)
        notes.REFRESH_PLAN.write(db, plan)
        notes.REFRESH.write(db, "starting")
        notes.SUBREQUESTS_SINCE.write(db, now)
        db.rows("UPDATE robots SET fetched_at = 0")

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
from crawler.frontier.schema import SET_ASIDE
from crawler.models import NEWS, State, StoredPage
from crawler.policy import transitions
from crawler.policy.transitions import Row

_NEWS_LIFETIME = 12 * 3600
_SETTLED = f"state IN ({State.FAILED:d}, {State.DONE:d}) OR {SET_ASIDE} OR cause = 'robots'"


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
                    record = replace(page.record, change="same" if _is_deleted(page) else None)
                    changes.replace_page(page, replace(page, record=record), is_new_version=False)
    for rows in reader.scan(_SETTLED):
        check_stop()
        _queue(frontier, [row for row in rows if row.host not in behind])
    with frontier.transaction():
        notes.REFRESH.write(frontier.db, "running")


def take_part(frontier: Frontier) -> None:
    """For each worker, once the run is set up."""
    db = frontier.db
    stage = notes.REFRESH.read(db)
    frontier.notes_changes, frontier.refresh_run = stage is not None, notes.REFRESH_RUN.read(db)
    is_users_doing = frontier.accepts_losses or notes.HAS_NEW_HANDLERS.read(db)
    frontier.holds_losses = stage is not None and not is_users_doing


def _queue(frontier: Frontier, rows: list[Row]) -> None:
    """A page that is gone waits for a link to it. A POST that no handler asks for is not sent."""
    doubtful = [row.id for row in rows if not row.is_ok or row.method != "GET"]
    pages = dict(zip(doubtful, frontier.reader.pages_of(doubtful), strict=True))
    due, gone = [], []
    for row in rows:
        page = pages.get(row.id)
        if page and _is_deleted(page):
            gone.append(row)
        elif not (page and page.link_info.is_withdrawn and row.method != "GET"):
            due.append(row)
    frontier.judge_again(due, transitions.refreshed)
    frontier.judge_again(gone, transitions.left_alone)


def _is_deleted(page: StoredPage) -> bool:
    """And it is no seed, which is always asked for."""
    return page.record.status in (404, 410) and page.record.depth > 0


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
            notes.NEWS_RUN.write(db, frontier.run)
        notes.REFRESH_RUN.write(db, frontier.run)
        notes.REFRESH_PLAN.write(db, plan)
        notes.REFRESH.write(db, "starting")
        notes.SUBREQUESTS_SINCE.write(db, now)
        db.rows("UPDATE robots SET fetched_at = 0")

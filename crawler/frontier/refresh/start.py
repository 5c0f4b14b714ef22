"""Starts a refresh.

One that is still `running` was interrupted, and simply goes on. After one that is `unfinished`,
the hosts with pages left go on too. The others are asked again, so that a dead host blocks none,
but what they showed is kept for a while, so that running the command until it succeeds loses no
change. With `max_age`, what is due is worked out anew in either case, unless it was just now.
"""

from collections.abc import Callable

from crawler.frontier import notes
from crawler.frontier.frontier import Frontier
from crawler.frontier.history import pending
from crawler.frontier.refresh import choosing, queueing
from crawler.frontier.schema import DUE, PENDING_OR_HELD, QUEUED, REQUESTED
from crawler.models import State

_NEWS_LIFETIME = 12 * 3600
_INTERRUPTED = "starting", "running"
_SETTLED = f"state IN ({State.FAILED:d}, {State.DONE:d}) OR {PENDING_OR_HELD} OR cause = 'robots'"


def start_if_due(frontier: Frontier, check_stop: Callable[[], None], *, is_asked_for: bool) -> None:
    db = frontier.db
    stage, plan = notes.REFRESH.read(db), notes.REFRESH_PLAN.read(db)
    max_age = frontier.admission.settings.max_age
    is_out_of_date = plan.max_age != max_age or (max_age and db.now() > plan.began + _NEWS_LIFETIME)
    if is_asked_for and (stage not in _INTERRUPTED or is_out_of_date):
        plan = _plan(frontier, stage, plan, check_stop)
    elif stage != "starting":
        return
    frontier.refresh.plan = plan
    if plan.max_age:
        due = f"{DUE} AND {choosing.IS_SURE}"  # the others wait until the sitemaps are read
    else:
        due = f"{_SETTLED} OR state <= {State.RETRY:d}"
    for rows in frontier.reader.scan(due):
        check_stop()
        queueing.queue(frontier, [row for row in rows if row.host not in plan.behind])
    if notes.SETTINGS.read(db).get("handlers"):
        for rows in frontier.reader.scan(f"{QUEUED} AND state = {State.WAITING:d} AND {REQUESTED}"):
            check_stop()
            queueing.queue(frontier, [r for r in rows if r.is_only_requested and r.method != "GET"])
    with frontier.transaction():
        notes.REFRESH.write(db, "running")


def take_part(frontier: Frontier) -> None:
    """For each worker, once the run is set up."""
    db, refresh = frontier.db, frontier.refresh
    stage = notes.REFRESH.read(db)
    refresh.has_begun, refresh.first_run = stage is not None, notes.REFRESH_RUN.read(db)
    refresh.plan = notes.RefreshPlan() if stage == "ended" else notes.REFRESH_PLAN.read(db)
    if stage and not refresh.accepts_losses:
        refresh.losses = pending.Losses(has_new_handlers=notes.HAS_NEW_HANDLERS.read(db))


def _plan(
    frontier: Frontier,
    stage: notes.RefreshStage | None,
    earlier: notes.RefreshPlan,
    check_stop: Callable[[], None],
) -> notes.RefreshPlan:
    db, max_age = frontier.db, frontier.admission.settings.max_age
    if max_age:
        choosing.date_old_rows(frontier, check_stop)
    now, behind = db.now(), frozenset[str]()
    if stage == "unfinished" and not (max_age or earlier.max_age):
        sql = f"SELECT DISTINCT host FROM requests WHERE state = {State.REVISIT:d}"
        behind = frozenset(host for (host,) in db.rows(sql))
    is_recent = now < notes.REFRESH_BEGAN.read(db) + _NEWS_LIFETIME
    keeps_news = stage in _INTERRUPTED or (stage == "unfinished" and is_recent)
    plan = notes.RefreshPlan(behind, keeps_news, max_age, now)
    with frontier.transaction() as changes:
        if not keeps_news:
            notes.REFRESH_BEGAN.write(db, now)
            notes.NEWS_RUN.write(db, frontier.run)
        if max_age and not keeps_news:
            changes.call_all_not_due()
        if max_age:
            choosing.mark_due(db, max_age, now, earlier.began, frontier.run)
        notes.REFRESH_RUN.write(db, frontier.run)
        notes.REFRESH_PLAN.write(db, plan)
        notes.REFRESH.write(db, "starting")
        notes.SUBREQUESTS_SINCE.write(db, now)
        db.rows("UPDATE robots SET fetched_at = 0")
    frontier.reader.read_notes()
    return plan

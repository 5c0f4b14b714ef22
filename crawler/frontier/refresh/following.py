"""Queues what turns out to be due while a refresh with `max_age` runs."""

from msgspec.structs import replace

from crawler.frontier.frontier import Frontier
from crawler.frontier.refresh import choosing, queueing
from crawler.frontier.schema import DUE, IS_OK, PENDING_OR_HELD, REVISITS
from crawler.models import Due, Kind, State
from crawler.policy import due
from crawler.policy.transitions import Row

_MOST_AT_ONCE = 2000
_IS_SURE = f"(due NOT IN ({Due.DATE:d}, {Due.HINT:d}) OR kind = {Kind.SITEMAP:d})"


def top_up(frontier: Frontier, host: str) -> bool:
    """Once the host has no page left to revisit. False if there is nothing more to do."""
    if frontier.reader.select(f"host = ? AND {REVISITS} LIMIT 1", host):
        return False
    has_new_losses = _mark_near_losses(frontier, host)
    rows = (
        _oldest(frontier, host, _IS_SURE, _MOST_AT_ONCE)
        or _doubtful(frontier, host, Due.DATE)
        or _doubtful(frontier, host, Due.HINT)
    )
    queueing.queue(frontier, rows)
    return has_new_losses or bool(rows)


def catch_up(frontier: Frontier) -> bool:
    """Once all queues are empty, since pages grow old meanwhile and other hosts give dates."""
    db, max_age = frontier.db, frontier.refresh.plan.max_age
    if not max_age:
        return False
    choosing.mark_overdue(db, max_age, db.now())
    hosts = db.rows(f"SELECT DISTINCT host FROM requests WHERE {_waiting(frontier)}")
    return sum(top_up(frontier, host) for (host,) in hosts) > 0


def _waiting(frontier: Frontier) -> str:
    """A page has one turn in a refresh, unless that goes on for so long that it grows old again."""
    is_old_again = f"due = {Due.AGE:d} AND turn_at < {frontier.refresh.joined_at!r}"
    has_had_no_turn = f"turn_at < {frontier.refresh.plan.began!r}"
    return f"{DUE} AND state = {State.DONE:d} AND ({has_had_no_turn} OR {is_old_again})"


def _oldest(frontier: Frontier, host: str, condition: str, count: int) -> list[Row]:
    order = f"ORDER BY turn_at, id LIMIT {min(count, _MOST_AT_ONCE)}"
    return frontier.reader.select(
        f"{_waiting(frontier)} AND host = ? AND {condition} {order}", host
    )


def _doubtful(frontier: Frontier, host: str, reason: Due) -> list[Row]:
    """The next of those that are due for this reason. If it is not believed, none is due."""
    db, condition = frontier.db, f"due = {reason:d}"
    where = f"WHERE {_waiting(frontier)} AND host = ? AND {condition}"
    count = db.rows(f"SELECT count(*) FROM requests {where}", host)[0][0]
    if not count:
        return []
    sql = "SELECT pages, dates_right, dates_wrong FROM hosts WHERE name = ?"
    pages, right, wrong = db.rows(sql, host)[0]
    if count > due.allowance(pages):
        count = due.dates_to_try(right, wrong) if reason is Due.DATE else 0
    if not count:
        with frontier.transaction():
            db.rows(f"UPDATE requests SET due = NULL {where}", host)
    return _oldest(frontier, host, condition, count)


def _mark_near_losses(frontier: Frontier, host: str) -> bool:
    """A night's share is too small to tell how much is lost, or whether it has only expired."""
    reader, near = frontier.reader, set[int]()
    is_new_loss = f"{PENDING_OR_HELD} AND host = ? AND due = {Due.LOSS:d} LIMIT {_MOST_AT_ONCE}"
    losses = reader.select(is_new_loss, host)
    neighbours = f"SELECT id FROM requests WHERE host = ? AND {IS_OK} AND kind <= {Kind.PAGE:d}"
    for row in losses:
        for side in ("id < ? ORDER BY id DESC", "id > ? ORDER BY id"):
            sql = f"{neighbours} AND {side} LIMIT {due.NEIGHBOURS}"
            near.update(row_id for (row_id,) in frontier.db.rows(sql, host, row.id))
        referrer = reader.referrer_of(row)
        while referrer and referrer.id not in near:
            near.add(referrer.id)
            referrer = reader.referrer_of(referrer) if referrer.redirect else None
    began = frontier.refresh.plan.began
    rows = [row for row in reader.rows_by_id(near).values() if (row.turn_at or 0) < began]
    frontier.judge_again([*rows, *losses], lambda row, _: replace(row, due=Due.NEAR_LOSS))
    return bool(losses)

"""Queues what turns out to be due while a refresh with `max_age` runs."""

from msgspec.structs import replace

from crawler.frontier.frontier import Frontier
from crawler.frontier.refresh import choosing, dates, queueing
from crawler.frontier.schema import IS_OK, PENDING_OR_HELD, REVISITS
from crawler.models import Due, Kind, State
from crawler.policy import due

_MOST_AT_ONCE = 2000


def top_up(frontier: Frontier, host: str) -> bool:
    """Once the host has no page left to revisit. False if there is nothing more to do."""
    if frontier.reader.select(f"host = ? AND {REVISITS} LIMIT 1", host):
        return False
    has_new_losses = _mark_near_losses(frontier, host)
    sure = f"{frontier.refresh.waiting} AND host = ? AND {choosing.IS_SURE} LIMIT {_MOST_AT_ONCE}"
    rows = (
        frontier.reader.select(sure, host)
        or dates.next_to_try(frontier, host, Due.DATE)
        or dates.next_to_try(frontier, host, Due.SAME_DAY)
        or dates.next_of_backlog(frontier, host)
    )
    queueing.queue(frontier, rows)
    return has_new_losses or bool(rows)


def catch_up(frontier: Frontier) -> bool:
    """Once all queues are empty, since pages grow old meanwhile and other hosts give dates."""
    db, max_age = frontier.db, frontier.refresh.plan.max_age
    if not max_age:
        return False
    choosing.mark_overdue(db, max_age, db.now())
    hosts = db.rows(f"SELECT DISTINCT host FROM requests WHERE {frontier.refresh.waiting}")
    return sum(top_up(frontier, host) for (host,) in hosts) > 0


def check_more(frontier: Frontier, host: str, count: int) -> bool:
    """Pages from all over a host, to see how large a loss is. False if all have been checked."""
    if not count:
        return False
    is_unchecked = f"{IS_OK} AND state = {State.DONE:d} AND kind = {Kind.PAGE:d} AND turn_at < ?"
    sql = f"host = ? AND {is_unchecked} ORDER BY key LIMIT {min(count, _MOST_AT_ONCE)}"
    rows = frontier.reader.select(sql, host, frontier.refresh.began)
    queueing.queue(frontier, rows)
    return bool(rows)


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
    began = frontier.refresh.began
    rows = [row for row in reader.rows_by_id(near).values() if (row.turn_at or 0) < began]
    frontier.judge_again([*rows, *losses], lambda row, _: replace(row, due=Due.NEAR_LOSS))
    return bool(losses)

"""What may still add URLs once all queues are empty. One worker at a time does it."""

from __future__ import annotations

from crawler.frontier import lost_secrets, notes, withdrawals
from crawler.frontier.frontier import Frontier
from crawler.frontier.history import holding
from crawler.frontier.refresh import following
from crawler.frontier.schema import TRAPPED
from crawler.frontier.seeding import Seeding
from crawler.models import Kind
from crawler.policy import transitions
from crawler.traps import novelty


def catch_up(frontier: Frontier, seeding: Seeding | None = None) -> bool:
    """Do some of it. False if none is left, and no worker has work."""
    with frontier.leases.catching_up() as is_our_turn:
        if not is_our_turn:
            return True
        if seeding and seeding.take_over():
            return True
        return bool(
            frontier.empty_inbox()
            or frontier.follow_due_links(None)
            or _reopen_patterns(frontier)
            or following.catch_up(frontier)
            or holding.judge_again(frontier)
            or lost_secrets.renew(frontier)
            or withdrawals.settle(frontier)
            or _apply_wider_scope(frontier)
            or frontier.leases.has_work()
        )


def _reopen_patterns(frontier: Frontier) -> bool:
    """Queue the URLs of patterns that were taken for traps, and have led to content since."""
    fruitful = novelty.fruitful_pages(frontier.db)
    if fruitful == notes.TRAPS_JUDGED.read(frontier.db):
        return False
    for rows in frontier.reader.scan(f"{TRAPPED} AND detail IS NOT NULL"):
        still_trapped = novelty.trapped(frontier.db, {row.url: row.host for row in rows})
        freed = [row for row in rows if row.url not in still_trapped]
        frontier.judge_again(freed, transitions.judged_again)
    with frontier.transaction():
        notes.TRAPS_JUDGED.write(frontier.db, fruitful)
    return True


def _apply_wider_scope(frontier: Frontier) -> bool:
    """Links may have been turned away before a seed moved to their site, or was added."""
    frontier.scope_seeds.update(frontier.reader.counts())
    version = frontier.scope_seeds.version
    if version == notes.SCOPE_JUDGED.read(frontier.db):
        return False
    for rows in frontier.reader.scan(f"cause = 'scope' OR kind = {Kind.OUTSIDE:d}"):
        inside = [row for row in rows if frontier.admission.scope.covers(row.url)]
        frontier.judge_again(inside, transitions.judged_again)
    with frontier.transaction():
        notes.SCOPE_JUDGED.write(frontier.db, version)
    return True

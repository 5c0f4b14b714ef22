"""Picks among the pages that only a date makes due, since a sitemap may call everything new."""

from crawler.frontier import notes
from crawler.frontier.frontier import Frontier
from crawler.models import Due
from crawler.policy import due
from crawler.policy.transitions import Row

_MOST_AT_ONCE = 2000


def next_to_try(frontier: Frontier, host: str, reason: Due) -> list[Row]:
    """A few are all tried. Of many, each sitemap's are tried for as long as they prove right."""
    db, refresh = frontier.db, frontier.refresh
    waiting = f"{refresh.waiting} AND host = ? AND due = {reason:d}"
    source = "coalesce(referrer, 0)"
    sql = f"SELECT {source}, count(*) FROM requests WHERE {waiting} GROUP BY 1 ORDER BY 2, 1"
    groups, pages = db.rows(sql, host), frontier.reader.host(host).pages
    if sum(count for _, count in groups) <= due.allowance(pages):
        return frontier.reader.select(f"{waiting} LIMIT {_MOST_AT_ONCE}", host) if groups else []
    trials = refresh.trials[host, reason]
    for referrer, _ in groups:
        if count := min(trials.next_batch(referrer, pages), _MOST_AT_ONCE):
            of_group = f"{waiting} AND {source} = {referrer}"
            return frontier.reader.select(f"{of_group} ORDER BY key LIMIT {count}", host)
    with frontier.transaction():
        new_reason = f"{Due.DOUBTED:d}" if reason is Due.DATE else "NULL"
        db.rows(f"UPDATE requests SET due = {new_reason} WHERE {waiting}", host)
        if reason is Due.DATE:
            notes.DOUBTED_HOSTS.write(db, sorted({*notes.DOUBTED_HOSTS.read(db), host})[:100])
    return []


def next_of_backlog(frontier: Frontier, host: str) -> list[Row]:
    """A part of it, once in a run."""
    refresh = frontier.refresh
    if host in refresh.hosts_past_backlog:
        return []
    count = min(due.backlog_at_once(frontier.reader.host(host).pages), _MOST_AT_ONCE)
    waiting = f"{refresh.waiting} AND host = ? AND due = {Due.BACKLOG:d}"
    rows = frontier.reader.select(f"{waiting} ORDER BY turn_at, id LIMIT {count}", host)
    if rows:
        refresh.hosts_past_backlog.add(host)
    return rows

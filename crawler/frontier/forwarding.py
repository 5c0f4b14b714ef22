"""Requests that one worker makes for another, because it holds their host.

Pages on many hosts need the same CDN. Its holder fetches for them all, under its one set of limits.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from crawler.frontier.database import Query

if TYPE_CHECKING:
    from crawler.frontier.leases import Usage

CLEAN_UP: Query = "DELETE FROM forwarded WHERE asker NOT IN (SELECT id FROM workers)", ()


def reports(worker: int, usage: Usage) -> list[Query]:
    queries: list[Query] = []
    for key, (host, request) in usage.forwarded.items():
        sql = "INSERT INTO forwarded (key, asker, host, request) VALUES (?, ?, ?, ?)"
        queries.append((sql, (key, worker, host, request)))
    for key, reply in usage.replies.items():
        queries.append(("UPDATE forwarded SET reply = ? WHERE key = ?", (reply, key)))
    if usage.taken_back:
        queries.append(("DELETE FROM forwarded WHERE key IN (?*)", (usage.taken_back,)))
    return queries


def questions(worker: int) -> list[Query]:
    """What this worker is to fetch, and what has come of its own. A host may have been let go."""
    joined = "FROM forwarded JOIN hosts ON name = host"
    return [
        (f"SELECT key, request {joined} WHERE owner = ? AND reply IS NULL", (worker,)),
        (
            f"SELECT key, reply {joined} WHERE asker = ? AND (reply IS NOT NULL OR owner IS NULL)",
            (worker,),
        ),
    ]

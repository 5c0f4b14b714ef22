"""Requests that one worker makes for another, because it holds their host.

Pages on many hosts need the same CDN. Its holder fetches for them all, under its one set of limits.
"""

import msgspec

from crawler.cluster.rounds import Report
from crawler.frontier.database import Query
from crawler.models import CrawlRequest, Fetched, Postponed, Refusal, Reply

CLEAN_UP: Query = "DELETE FROM forwarded WHERE asker NOT IN (SELECT id FROM workers)", ()


def may_be_forwarded(request: CrawlRequest) -> bool:
    """Through the database, which must see no body and no header that a script has set."""
    own = {
        name: value for name, value in request.headers.items() if name not in ("origin", "referer")
    }
    return request.method == "GET" and own in ({}, {"accept": "*/*"})


def pack(fetched: Fetched) -> bytes:
    fields = msgspec.structs.asdict(fetched)
    fields.pop("request", None)
    return msgspec.msgpack.encode(fields)


def unpack(packed: bytes, request: CrawlRequest) -> Fetched:
    fields = msgspec.msgpack.decode(packed)
    if "cause" in fields:
        return Refusal(request, **fields)
    return Reply(**fields) if "url" in fields else Postponed(**fields)


def reports(worker: int, report: Report) -> list[Query]:
    queries: list[Query] = []
    for key, (host, request) in report.forwarded.items():
        sql = "INSERT INTO forwarded (key, asker, host, request) VALUES (?, ?, ?, ?)"
        queries.append((sql, (key, worker, host, request)))
    for key, reply in report.replies.items():
        queries.append(("UPDATE forwarded SET reply = ? WHERE key = ?", (reply, key)))
    if report.taken_back:
        queries.append(("DELETE FROM forwarded WHERE key IN (?*)", (report.taken_back,)))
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

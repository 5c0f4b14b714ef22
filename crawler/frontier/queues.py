"""Loads the heads of many hosts' queues at once, since each query is a round trip."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from crawler import urls
from crawler.frontier.reader import Reader, as_rows, decode_link_info, decode_record, row_query
from crawler.frontier.schema import QUEUED
from crawler.models import Kind, Payload, Purpose, QueuedRequest
from crawler.policy.transitions import Row

_HEAD = f"host = ? AND {QUEUED} AND NOT id IN (?*) ORDER BY state, goes_last, depth, id LIMIT ?"
_STORED = "SELECT request, etag, modified, record, link_info FROM pages WHERE request IN (?*)"
_PLAIN = Payload()


class Refill(NamedTuple):
    host: str
    held: list[int]  # the rows that it has already
    size: int


def load(reader: Reader, refills: list[Refill]) -> list[list[QueuedRequest]]:
    heads = list(map(as_rows, reader.db.together([row_query(_HEAD, *each) for each in refills])))
    rows = {row.id: row for head in heads for row in head}
    if not rows:
        return [[] for _ in refills]
    referrers = list({row.referrer for row in rows.values() if row.referrer})
    with_line = [row.id for row in rows.values() if row.has_line]
    named, pages = reader.db.together([
        ("SELECT id, url FROM requests WHERE id IN (?*)", (referrers,)),
        (_STORED, (with_line,)),
    ])  # fmt: skip
    names = dict(named)
    requests = {row.id: _request_of(row, names.get(row.referrer)) for row in rows.values()}
    for row_id, etag, modified, line, link_info in pages:
        request, record, info = requests[row_id], decode_record(line), decode_link_info(link_info)
        if record.has_body:
            request = replace(request, digest=record.digest, sign=info.sign)
        needs_body = rows[row_id].unread is not None or request.is_replay  # which a 304 lacks
        has_tokens = info.has_waited or any(r.payload and r.payload.body for r in info.requests)
        if request.method == "GET" and not (needs_body or has_tokens):
            request = replace(request, etag=etag, modified=modified)
        requests[row_id] = request
    return [[requests[row.id] for row in head] for head in heads]


def _request_of(row: Row, referrer: str | None) -> QueuedRequest:
    payload = row.payload or _PLAIN
    return QueuedRequest(
        row.url, urls.origin_of(row.url), row.host, Purpose.QUEUED, row.kind, row.read,
        payload.method, payload.headers, payload.body, bool(row.is_replay), secret=payload.secret,
        id=row.id, state=row.state, depth=row.depth, referrer=referrer, meta=payload.meta,
        to=payload.to, is_asset=row.has_role(Kind.ASSET),
        goes_last=row.goes_last > 0 and not row.has_line,
    )  # fmt: skip

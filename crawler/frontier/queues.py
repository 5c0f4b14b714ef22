"""Loads the heads of many hosts' queues at once, since each query is a round trip."""

from __future__ import annotations

from typing import NamedTuple

from crawler.frontier.reader import Reader, as_rows, decode_record, row_query
from crawler.frontier.schema import QUEUED
from crawler.models import Kind, Request
from crawler.policy.transitions import Row

_HEAD = f"host = ? AND {QUEUED} AND NOT id IN (?*) ORDER BY state, goes_last, depth, id LIMIT ?"


class Refill(NamedTuple):
    host: str
    held: list[int]  # the rows that it has already
    size: int


def load(reader: Reader, refills: list[Refill]) -> list[list[Request]]:
    heads = list(map(as_rows, reader.db.together([row_query(_HEAD, *each) for each in refills])))
    rows = {row.id: row for head in heads for row in head}
    if not rows:
        return [[] for _ in refills]
    referrers = list({row.referrer for row in rows.values() if row.referrer})
    with_line = [row.id for row in rows.values() if row.has_line]
    named, pages = reader.db.together([
        ("SELECT id, url FROM requests WHERE id IN (?*)", (referrers,)),
        ("SELECT request, etag, modified, record FROM pages WHERE request IN (?*)", (with_line,)),
    ])  # fmt: skip
    urls = dict(named)
    requests = {row.id: _request_of(row, urls.get(row.referrer)) for row in rows.values()}
    for row_id, etag, modified, line in pages:
        request, record = requests[row_id], decode_record(line)
        request.digest = record.digest if record.has_body else None
        needs_body = rows[row_id].unread is not None or request.is_replay  # which a 304 lacks
        if request.method == "GET" and not needs_body:
            request.etag, request.modified = etag, modified
    return [[requests[row.id] for row in head] for head in heads]


def _request_of(row: Row, referrer: str | None) -> Request:
    request = Request(
        row.url, row.host, row.kind, row.read, row.id, row.state, row.depth, referrer,
        goes_last=row.goes_last > 0 and not row.has_line, is_replay=bool(row.is_replay),
        key=row.key, is_asset=row.has_role(Kind.ASSET),
    )  # fmt: skip
    if payload := row.payload:
        request.method, request.body = payload.method, payload.body
        request.headers, request.meta = payload.headers, payload.meta
    return request

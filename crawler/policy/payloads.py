"""What becomes of a request's method, body, headers and meta."""

import msgspec
from msgspec.structs import replace

from crawler import urls
from crawler.models import CrawlRequest, Payload, Reply, digest_of

_MOST_IGNORED = 1000  # that are told apart, for one request


def merged(old: Payload | None, new: Payload | None, *, is_shortest_path: bool) -> Payload | None:
    """When a request is asked for again. The first meta wins, until a refresh or a replay."""
    if old is None or new is None:
        return old or new
    if new.generation < old.generation:
        return old
    # Its page may be handled again, as its own meta changes. Only shortest paths have no cycles.
    is_from_same_page = new.source == old.source != ""
    has_own = new.for_handler or ((new.headers or new.secret) and not old.for_handler)
    if new.generation > old.generation and (has_own or is_from_same_page):
        return new
    if is_from_same_page and is_shortest_path:
        return replace(new, ignored=old.ignored)
    if new.for_handler in (None, old.for_handler):
        return old
    if not old.for_handler:
        return replace(new, headers=new.headers or old.headers, secret=new.secret or old.secret)
    given = [new.meta, new.to] if new.to else new.meta
    mark = digest_of(msgspec.json.encode(given, order="sorted"))[-12:]
    if mark in old.ignored or len(old.ignored) == _MOST_IGNORED:
        return old
    return replace(old, ignored=(*old.ignored, mark))


def after_redirect(payload: Payload, status: int | None, url: str, target: str) -> Payload:
    """The method changes as in a browser. Headers stay with their origin."""
    method = method_after(payload.method, status)
    if not urls.is_same_origin(url, target):
        headers, secret = {}, ""
    else:
        headers, secret = dict(payload.headers), payload.secret
    headers.pop("content-type", None)
    body = payload.body if method == payload.method else b""
    if body and "content-type" in payload.headers:
        headers["content-type"] = payload.headers["content-type"]
    return replace(payload, method=method, body=body, headers=headers, secret=secret, ignored=())


def next_hop(request: CrawlRequest, reply: Reply, plain: CrawlRequest) -> CrawlRequest:
    """For a redirect that is followed at once. `plain` is a GET for its target."""
    sent = Payload(request.method, request.body, request.headers, secret=request.secret)
    kept = after_redirect(sent, reply.status, request.url, plain.url)
    headers = plain.headers | kept.headers
    return replace(plain, method=kept.method, body=kept.body, headers=headers, secret=kept.secret)


def method_after(method: str, status: int | None) -> str:
    if status in (307, 308) or method == "HEAD" or (status in (301, 302) and method != "POST"):
        return method
    return "GET"

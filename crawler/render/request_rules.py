"""Which of a page's requests are sent, with which headers, and which replies other pages reuse."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from crawler import urls
from crawler.models import CrawlRequest, Purpose, Reply, request_key

BY_SCRIPT = ("XHR", "Fetch")  # the browser's names for kinds of request
NEEDED = (*BY_SCRIPT, "Script", "Preflight")  # without one of these, content may be missing

_ASSETS = ("Image", "Font", "Media", "TextTrack")
_SENT = (*NEEDED, "Stylesheet", "Document", "Other")  # the last is also a worker's script
_OUR_OWN_HEADERS = re.compile(
    r"user-agent|cookie|host|connection|accept-encoding|content-length|transfer-encoding|te|upgrade"
    r"|expect|if-none-match|if-modified-since|upgrade-insecure-requests|sec-.*|proxy-.*"
)
_DIFFERS_EACH_TIME = re.compile(r"referer|baggage|.*(trace|csrf|xsrf|request-?id|correlation).*")
_RANDOM = re.compile(rb"WebKitFormBoundary\w+|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_MILLISECONDS = re.compile(r"(?<=[=?])\d{13}(?!\d)", re.ASCII)
_LONGEST_VISIT = 3600  # seconds, by the page's clock
_HAS_LIFETIME = re.compile(r"max-age=0*[1-9]")
_VARIES_BY_PAGE = re.compile(r"\*|referer|cookie", re.IGNORECASE)


def is_wanted(kind: str, url: str, headers: Mapping[str, str], page: str, *, assets: bool) -> bool:
    """Not beacons, prefetches, endless streams, or other sites' frames."""
    accept = headers.get("accept", "")
    if _is_prefetch(headers) or accept == "text/event-stream":
        return False
    if kind in _ASSETS or (kind == "Other" and accept.startswith("image/")):
        return assets
    if kind == "Document":
        return urls.is_same_domain(url, page)
    return kind in _SENT


def _is_prefetch(headers: Mapping[str, str]) -> bool:
    """Browsers say so in `Sec-Purpose`, and routers in a header like it or in one of their own."""
    return any(
        "prefetch" in name or (name.endswith("purpose") and "prefetch" in value)
        for name, value in headers.items()
    )


def method_meant(method: str, headers: Mapping[str, str]) -> str:
    """A preflight is judged as the request that it asks about."""
    return headers.get("access-control-request-method", method) if method == "OPTIONS" else method


def headers_to_send(kind: str, headers: Mapping[str, str]) -> dict[str, str]:
    sent = {name: value for name, value in headers.items() if not _OUR_OWN_HEADERS.fullmatch(name)}
    if kind not in (*BY_SCRIPT, "Document"):
        sent.pop("accept", None)  # the reply also serves as an asset, in a mirror for any browser
        sent.pop("range", None)
    return sent


def key_of(request: CrawlRequest, kind: str, page: str) -> str:
    """The same for requests that would get the same reply."""
    facts = {"origin": request.headers.get("origin", "")}
    if kind in (*BY_SCRIPT, "Preflight"):
        facts = {k: v for k, v in request.headers.items() if not _DIFFERS_EACH_TIME.fullmatch(k)}
    if facts.get("origin") in ("", urls.origin_of(page)) and urls.is_same_origin(request.url, page):
        facts.pop("origin", None)
    lines = [f"{name}: {value}" for name, value in sorted(facts.items()) if value]
    if request.purpose is Purpose.THIRD_PARTY:
        lines.append("third party")  # so it never reads what was fetched with credentials
    sent = "\n".join(lines).encode() + request.body
    if request.method == "POST":  # only a replay of its own page looks it up
        sent = _RANDOM.sub(b"", sent)
    return request_key(request.url, request.method, sent)


def key_within(page: str, key: str, number: int) -> str:
    """For a reply that is one page's alone. `number` counts that page's requests with the key."""
    return request_key(page, f"{key} {number}")


def without_present_time(request: CrawlRequest, began: float) -> CrawlRequest:
    """Scripts add the time to defeat caches, and in a replay that may be off by a millisecond."""

    def blank(number: re.Match[str]) -> str:
        return "" if abs(int(number[0]) / 1000 - began) < _LONGEST_VISIT else number[0]

    url = _MILLISECONDS.sub(blank, request.url)
    return request if url == request.url else replace(request, url=url)


def is_no_store(reply: Reply) -> bool:
    return "no-store" in reply.headers.get("cache-control", "").lower()


def may_change(kind: str, reply: Reply) -> bool:
    """A browser would not give a script the same reply twice."""
    rules = reply.headers.get("cache-control", "").lower()
    return kind in BY_SCRIPT and ("no-cache" in rules or not _HAS_LIFETIME.search(rules))


def is_shared(request: CrawlRequest, kind: str, reply: Reply) -> bool:
    """A call that sets a cookie must be made again, since cookies are not stored."""
    if request.method == "POST" or is_no_store(reply):
        return False
    if kind in BY_SCRIPT and (
        reply.sets_cookies or _VARIES_BY_PAGE.search(reply.headers.get("vary", ""))
    ):
        return False
    return reply.status not in (202, 401, 403)

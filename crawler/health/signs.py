"""What a reply says, in a form that tells whether others say the same.

An ordinary page pays only for its title. Its text is read if it is short, or if another page with
that title and size has just come. Signs are stored with their pages, so after a change to a hash,
each page counts as changed once.
"""

import re
from collections.abc import Iterable
from zlib import crc32

from msgspec.structs import replace

from crawler import urls
from crawler.models import (
    HTML_TYPES,
    CrawlRequest,
    QueuedRequest,
    Reply,
    ReplyKind,
    Sign,
    digest_of,
)
from crawler.policy import refusals, retry

_SHORT = 4096  # bytes
_MOST_READ = 256 * 1024
_SAME_SIZE = 256  # bytes by which ids and tokens may make two notices differ

ANY_TEXT = -1
_OTHER = Sign(ReplyKind.OTHER)
_TITLE = re.compile(rb"<title[^<>]*>([^<]*)", re.IGNORECASE)
_UNSEEN = re.compile(
    rb"<(script|noscript|style|title)\b.*?(?:</\1|\Z)|<!--.*?(?:--|\Z)", re.I | re.S
)
_TAG = re.compile(rb"<[^>]*>?")
_LINK = re.compile(rb"<a\b.*?(?:</a|\Z)", re.I | re.S)
_TARGET = re.compile(rb"""<(?:a|img)\s[^<>]*?(?:href|src)=["']?([^"'\s<>]*)""", re.IGNORECASE)
_MOUNT_NODE = re.compile(rb"<div id=[^<>]*></div>")
_WAY_BACK = re.compile(rb"=(/|%2f|https?[:%])", re.IGNORECASE)
# Short numbers are no tokens, or numbered pages would be alike.
_TOKEN = re.compile(rb"(?<![\w.:+=-])(?=[a-zA-Z_.:+=-]*\d)[\w.:+=-]{8,}")


def sign_for(request: CrawlRequest, reply: Reply, earlier: Iterable[Sign] | None) -> Sign:
    """Without `earlier` signs to compare it with, only a failure counts.

    A POST is a suspect only if it was turned away.
    """
    if reply.error in retry.TRANSIENT_ERRORS:
        return sign_of(reply, ()) if retry.may_repeat(request.method, reply) else _OTHER
    if earlier is None or (request.method != "GET" and reply.status not in (401, 403)):
        return _OTHER
    if reply.status == 304 and isinstance(request, QueuedRequest):
        return request.sign or Sign(ReplyKind.PAGE)
    return sign_of(reply, earlier)


def sign_of(reply: Reply, earlier: Iterable[Sign] | None) -> Sign:
    """`earlier` are those that it will be compared with. None has its text read in any case."""
    status, body = reply.status or 0, reply.body or b""
    if reply.error in retry.TRANSIENT_ERRORS:
        says_when = "retry-after" in reply.headers
        return Sign(ReplyKind.THROTTLED if status == 429 and not says_when else ReplyKind.FAILURE)
    if reply.redirect:
        address, _, query = refusals.target_of(reply.url, reply.redirect).encode().partition(b"?")
        query = b"&".join(_TOKEN.sub(b"", each) for each in re.split(b"[&=]", query))
        return Sign(ReplyKind.REDIRECT, crc32(address + query))
    if reply.error == "blocked" or (status >= 400 and status not in (404, 410)):
        return Sign(ReplyKind.REFUSAL, status, 0, _hash_of_text(body, reply.url))
    if not 200 <= status < 300:
        return _OTHER
    is_html = reply.media_type in HTML_TYPES
    title = _TITLE.search(body) if is_html else None
    sign = Sign(ReplyKind.PAGE, crc32(_TOKEN.sub(b"", title[1])) if title else 0, len(body))
    if not is_html:  # where ids are the data
        return replace(sign, text=crc32(body), is_blank=status == 200 and not body)
    if earlier is None or len(body) <= _SHORT or any(are_alike(sign, other) for other in earlier):
        is_blank = status == 200 and _is_blank(body)
        return replace(sign, text=_hash_of_text(body, reply.url), is_blank=is_blank)
    return sign


def are_alike(one: Sign, other: Sign) -> bool:
    if one.kind is not other.kind or one.kind is ReplyKind.OTHER:
        return False
    if one.kind not in (ReplyKind.PAGE, ReplyKind.REDIRECT):
        return True
    if one.title != other.title:
        return False
    if ANY_TEXT in (one.text, other.text):
        return True
    if one.text is None or other.text is None:
        return abs(one.size - other.size) <= _SAME_SIZE
    return one.text == other.text


def has_changed(request: QueuedRequest, reply: Reply, sign: Sign) -> bool:
    """Since it was stored, by more than its ids and tokens."""
    if reply.status == 304 or (request.sign and are_alike(sign, request.sign)):
        return False
    return digest_of(reply.body or b"") != request.digest


def is_retitled(sign: Sign, before: Sign | None) -> bool:
    """Stored pages that all get one new title are alike, whatever else they say."""
    return before is not None and sign.kind is before.kind and sign.title != before.title


def in_words(reply: Reply, sign: Sign) -> str:
    if reply.redirect:
        return f"a redirect to {re.split('[?;]', reply.redirect)[0][:200]}"
    if reply.error or reply.status != 200:
        return reply.detail or f"HTTP {reply.status}"
    return "a login form" if sign.kind is ReplyKind.NO_SESSION else "one and the same page"


def words_of(body: bytes) -> list[bytes]:
    return _TAG.sub(b" ", _seen(body)).split()


def _is_blank(body: bytes) -> bool:
    """It has no words but its links', and is no script that stands alone, as an app's is not."""
    if _TAG.sub(b"", _LINK.sub(b"<", _seen(body))).strip():
        return False
    return b"<script" not in body or _MOUNT_NODE.search(body) is not None


def _seen(body: bytes) -> bytes:
    return _UNSEEN.sub(b"<", body[:_MOST_READ])


def _hash_of_text(body: bytes, url: str) -> int:
    """Of its words, links and images. Of its own address, only a short number counts."""
    target = urls.target_of(url)
    own = (url if target == "/" else target).encode()
    words = [re.sub(rb"\D", b"", word) if own in word else word for word in words_of(body)]
    targets = [each for each in _TARGET.findall(_seen(body)) if not _WAY_BACK.search(each)]
    return crc32(_TOKEN.sub(b"", b" ".join(words + targets)))

"""What the engine asks of the fetcher. Importing this does not load aiohttp."""

import re
from dataclasses import dataclass, field
from typing import Self

from crawler import limits
from crawler.models import CrawlRequest, Kind, Purpose, QueuedRequest, Read
from crawler.policy import media
from crawler.settings.config import Settings


@dataclass(slots=True)
class HttpRequest:
    url: str
    timeout: float
    max_size: int
    types: re.Pattern[str] | None  # of the bodies to read; None for no body at all
    cut: bool = False  # take the start of a body that is too large
    etag: str | None = None
    modified: str | None = None
    accept: str = "*/*"
    method: str = "GET"
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    is_third_party: bool = False
    archives_body: bool = False  # not a login's or a script's, which may hold secrets

    @classmethod
    def of(cls, request: CrawlRequest, settings: Settings, listed_types: re.Pattern[str]) -> Self:
        url, kind = request.url, request.kind
        if request.purpose is Purpose.ROBOTS:
            return cls(url, settings.timeout, limits.ROBOTS_BYTES, media.ANY_TYPE, cut=True)
        queued = request if isinstance(request, QueuedRequest) else None
        types = None
        if request.read is Read.LISTED_TYPES:
            types = listed_types
        elif request.read is Read.ANY_TYPE:
            types = media.ANY_TYPE
            if kind is Kind.PAGE and queued and queued.is_asset:
                kind = Kind.ASSET  # it is both
        return cls(
            url,
            settings.timeout,
            media.size_limit(settings.max_size, url, kind),
            types,
            etag=queued.etag if queued else None,
            modified=queued.modified if queued else None,
            accept=media.accept_header(url, kind),
            method=request.method,
            headers=request.headers,
            body=request.body,
            is_third_party=request.purpose is Purpose.THIRD_PARTY,
            archives_body=queued is not None,
        )


class NotYet(Exception):
    """Nothing was sent, since `may_send` said no."""

"""What a model may ask for. Its URLs are not trusted, and it can change no setting."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from crawler import one_page, urls
from crawler.crawl import Crawler
from crawler.errors import ConfigError, CrawlError
from crawler.models import Summary
from crawler.page import Page
from crawler.request import Request
from crawler.settings import profiles
from crawler.settings.config import HOST_SECRETS, Settings, port_of
from crawler.settings.secret_headers import is_secret

PART = 20_000  # characters
DEFAULTS: dict[str, Any] = {"max_pages": 50, "max_time": 50.0}  # clients often wait for a minute
NOT_FOR_SERVER = ("seeds", "out", "name", "database", "max_age", "fields")

_HOW_TO_ALLOW = ". Only the user can, by starting this server with --private-hosts all."
_CALLS_AT_ONCE = 4
_KEPT_SECONDS = 300
_KEPT_CHARACTERS = 20_000_000
_LONGEST_TITLE = 200


class Text(NamedTuple):
    head: str
    body: str
    read_at: float


class Web:
    def __init__(self, config: Path | None, profile: str | None, own: Mapping[str, Any]) -> None:
        values = profiles.layered(config, profile, own)
        self._values = DEFAULTS | {
            name: value
            for name, value in values.items()
            if name not in NOT_FOR_SERVER and value is not None
        }
        self._settings = Crawler([], **self._values).settings  # which checks them
        _check_credentials(self._settings)
        # So that the parts of a text are of one version, and cost one request.
        self._texts: OrderedDict[str, Text] = OrderedDict()
        self._hosts: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._calls = asyncio.Semaphore(min(_CALLS_AT_ONCE, self._settings.concurrency))

    @property
    def max_pages(self) -> int:
        return int(self._values["max_pages"])

    async def get(self, url: str, part: int) -> str:
        url = _checked(url)
        text = self._kept(url, part)
        if text is None:
            async with self._turn_for(url):
                text = self._kept(url, part) or await self._read(url)
        parts = _parts_of(text.body)
        if not 1 <= part <= len(parts):
            raise CrawlError(f"there is no such part; the last is {len(parts)}")
        more = f"; get part={part + 1} for the next" if part < len(parts) else ""
        place = f"Part: {part} of {len(parts)}{more}\n" if len(parts) > 1 else ""
        return f"{text.head}{place}\n{parts[part - 1]}"

    async def crawl(self, url: str, max_pages: int | None) -> str:
        url = _checked(url)
        most = min(max(max_pages or self.max_pages, 1), self.max_pages)
        values: dict[str, Any] = {"scope": "path"} | self._values_for(url) | {"max_pages": most}
        lines, has_read = [], False
        async with self._turn_for(url), Crawler(Request(url), **values) as crawler:
            async for page in crawler:
                if page.redirect and not page.error:
                    continue
                if problem := one_page.why_unusable(page):
                    lines.append(f"- {page.url} failed: {problem}")
                    continue
                self._keep(page)
                title, has_read = (page.title or "")[:_LONGEST_TITLE], True
                lines.append(f"- {page.url} {title} ({len(page.markdown):,} characters)")
        assert crawler.summary
        if not has_read:
            raise CrawlError("\n".join([_ending(crawler.summary), *lines]))
        listed = _parts_of("\n".join(lines))
        rest = "\nThe list is cut; crawl a narrower path." if len(listed) > 1 else ""
        return f"{_ending(crawler.summary)} Read a page with get.\n\n{listed[0]}{rest}"

    def _kept(self, url: str, part: int) -> Text | None:
        text = self._texts.get(url)
        is_old = text and part == 1 and time.monotonic() > text.read_at + _KEPT_SECONDS
        return None if is_old else text

    async def _read(self, url: str) -> Text:
        values = one_page.settings_for_get(self._values_for(url))
        page, _ = await one_page.fetch_one(url, None, values)
        if problem := one_page.why_unusable(page):
            hint = _HOW_TO_ALLOW if page.error == "private" else ""
            raise CrawlError(f"{page.url}: {problem}{hint}")
        text = self._texts[url] = self._keep(page)
        return text

    @contextlib.asynccontextmanager
    async def _turn_for(self, url: str) -> AsyncIterator[None]:
        """Each call is a crawl of its own, so calls at once would multiply the limits."""
        host = self._settings.host_key(url)
        async with self._hosts.setdefault(host, asyncio.Lock()), self._calls:
            yield

    def _values_for(self, url: str) -> dict[str, Any]:
        """A seed may be private by default, since a person has typed it. Here none has."""
        private_hosts = self._settings.private_hosts
        if private_hosts == "seeds" and not _is_listed(urls.origin_of(url), self._settings):
            private_hosts = "none"
        hosts = {
            name: entry if _may_get_secrets(name, url) else _without_secrets(entry)
            for name, entry in self._values["hosts"].items()
        }
        own = {"private_hosts": private_hosts, "hosts": hosts, "fields": ["markdown"]}
        return self._values | own

    def _keep(self, page: Page) -> Text:
        facts = {
            "URL": page.url,
            "Title": page.title and page.title[:_LONGEST_TITLE],
            "Its site refuses these uses": ", ".join(page.refuses),
            "Note": _note_on(page),
        }
        head = "".join(f"{name}: {value}\n" for name, value in facts.items() if value)
        self._texts.pop(page.url, None)
        text = self._texts[page.url] = Text(head, page.markdown, time.monotonic())
        while sum(len(each.body) + PART for each in self._texts.values()) > _KEPT_CHARACTERS:
            self._texts.popitem(last=False)
        return text


def _checked(url: str) -> str:
    address = (
        urls.resolve_page(url) if url.strip().lower().startswith(("http://", "https://")) else None
    )
    if address is None:
        raise CrawlError("only a URL that begins with http:// or https:// is taken")
    if urls.credentials_of(url):
        raise CrawlError("a URL may not hold a user name or a password")
    return address


def _check_credentials(settings: Settings) -> None:
    secret = "cookies" if settings.cookies else next(filter(is_secret, settings.headers), None)
    if secret:
        raise ConfigError(
            f"{secret} would go to any site that the model names; give credentials as headers or"
            ' a login under [hosts."example.org"] in a config file'
        )


def _is_listed(origin: str, settings: Settings) -> bool:
    name = urls.address_of(origin)[0]
    return name in settings.hosts or name + port_of(origin) in settings.hosts


def _may_get_secrets(entry_name: str, url: str) -> bool:
    """Only for a call to that very host, and not on another port or over plain http."""
    origin = urls.origin_of(url)
    name, port = urls.address_of(origin)
    names = name, urls.host_of(origin), f"www.{name}"
    if entry_name in (each + port_of(origin) for each in names):
        return True
    is_local = not urls.has_public_suffix(name)  # and so may well have no https
    return entry_name in names and not port and (origin.startswith("https:") or is_local)


def _without_secrets(entry: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in entry.items() if name not in HOST_SECRETS}


def _note_on(page: Page) -> str | None:
    if page.rendered is False:
        return "its scripts were not run, and they may add to it"
    return one_page.why_partial(page) or (None if page.markdown.strip() else "it has no text")


def _parts_of(text: str) -> list[str]:
    """Cut at the end of a paragraph or a line, where there is one in a part's second half."""
    parts, start = [], 0
    while len(text) - start > PART:
        ends = (text.rfind(mark, start + PART // 2, start + PART) for mark in ("\n\n", "\n"))
        end = next((end + 1 for end in ends if end >= 0), start + PART)
        parts.append(text[start:end])
        start = end
    return [*parts, text[start:]]


def _ending(summary: Summary) -> str:
    left = f", and {summary.waiting:,} more were found" if summary.waiting else ""
    reasons = [host.reason for host in summary.hosts_left] + summary.causes[:3]
    if summary.outcome == "limit":
        reasons = reasons[:1] or ["Its pages or its time are used up"]
    elif summary.advice:
        reasons.append("No link led further within that path")
    why = "".join(f" {reason.rstrip('.')}." for reason in reasons)
    return (
        f"The crawl's outcome is {summary.outcome}: {summary.pages:,} URLs were tried{left}.{why}"
    )

"""`get`: one page at once. It is a crawl of one seed that keeps nothing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crawler.blocking import run_blocking
from crawler.crawl import Crawler
from crawler.errors import ConfigError
from crawler.models import PARTIAL, Summary
from crawler.page import Page
from crawler.policy.admission import CAUSES
from crawler.request import Request
from crawler.settings.crawl_input import CrawlInput
from crawler.settings.seeds import seed_of

# Whatever a config file or a profile says.
FIXED: dict[str, Any] = {
    "out": None, "name": "get", "database": None, "max_depth": 0, "max_pages": None,
    "max_pages_per_host": 100, "max_age": None, "sitemaps": False, "assets": False,
    "check_external": False, "patience": 0,
}  # fmt: skip
_NOT_FOR_GET = {*FIXED, "seeds"}


def get(url: str | Request, *, profile: str | None = None, **settings: Any) -> Page:
    """The page where a URL's redirects end, rendered if it needs that. Other keywords are settings.

    It may have any status, or an `error` and none, so look at its `ok`.
    """
    return run_blocking(aget(url, profile=profile, **settings))


async def aget(url: str | Request, *, profile: str | None = None, **settings: Any) -> Page:
    """`get`, for a program that has an event loop."""
    return (await fetch_one(url, profile, settings))[0]


def settings_for_get(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that a config file or a profile has for whole crawls."""
    return {name: value for name, value in values.items() if name not in _NOT_FOR_GET}


async def fetch_one(
    url: str | Request, profile: str | None, settings: Mapping[str, Any]
) -> tuple[Page, Summary]:
    for name in settings.keys() & _NOT_FOR_GET:
        raise ConfigError(f"{name} does not apply to get, which keeps one page in memory")
    seed = seed_of(url)
    request = url if isinstance(url, Request) else Request(url)  # which is never taken for a file
    given = CrawlInput.load(None, profile, {**settings, **FIXED, "seeds": [request]})
    async with Crawler(replace(given, is_get=True)) as crawler:
        pages = [page async for page in crawler]
    assert crawler.summary
    # Each page came from the one before, by a redirect or a refresh. A loop is named by its error.
    last = next((page for page in pages if page.error), pages[-1] if pages else None)
    if last and (last.error or not last.redirect):
        return last, crawler.summary
    target = last.redirect if last and last.redirect else seed.url
    if last and any(page.url == target for page in pages):
        last.error, last.detail = "redirect-loop", "its redirects and refreshes lead back"
        return last, crawler.summary
    return _missing(target, crawler.summary), crawler.summary


def _missing(url: str, summary: Summary) -> Page:
    reasons = [host.reason for host in summary.hosts_left]
    reasons += (CAUSES[cause] for cause in summary.skipped if cause != "depth")
    return Page(url, error="postponed", detail=reasons[0] if reasons else "max_time is up")


def why_unusable(page: Page) -> str | None:
    """For those who want its content."""
    if page.error:
        return f"{page.error}: {page.detail}"
    if not page.ok:
        return f"HTTP {page.status}"
    if page.rendered is False and page.detail:  # it is an empty shell
        return page.detail
    if page.digest is None:
        return f"its type, {page.content_type}, is not read; see types"
    return None


def why_partial(page: Page) -> str | None:
    return page.detail if (page.detail or "").startswith(PARTIAL) else None

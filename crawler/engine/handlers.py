"""Runs the user's parsers. One that raises costs its page, and the run raises that at its end."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping

from crawler import urls
from crawler.config import Settings
from crawler.errors import CrawlError
from crawler.models import Reply, Result
from crawler.page import Page
from crawler.policy import media

Parser = Callable[[Page], Iterable[str] | Awaitable[Iterable[str] | None] | None]

log = logging.getLogger(__name__)

_FAILURES_IN_A_ROW = 10  # then the fault is not the page's


class Handlers:
    def __init__(self, settings: Settings, parsers: Mapping[str, Parser]) -> None:
        self.types = list(parsers)
        self.first_error: Exception | None = None
        self._parsers = [(media.type_matcher([name]), parser) for name, parser in parsers.items()]
        self._drop_params = settings.dropped_params
        self._failures = 0

    async def run(self, result: Result, reply: Reply) -> None:
        record = result.record
        if reply.body is None or not record.ok:
            return
        fitting = [each for types, each in self._parsers if types.match(record.content_type or "")]
        try:
            for parser in fitting:
                await self._add_links(parser, result, reply)
        except asyncio.CancelledError as cancellation:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise  # it is the crawl that is being cancelled
            error = CrawlError("a parser raised CancelledError")
            error.__cause__ = cancellation
            self._fail(result, error)
        except Exception as error:
            self._fail(result, error)
        else:
            if fitting:
                self._failures = 0

    async def _add_links(self, parser: Parser, result: Result, reply: Reply) -> None:
        record = result.record
        found = parser(Page.of(record, reply.headers, reply.body, result.html))
        if inspect.isawaitable(found):
            found = await found
        links = [found] if isinstance(found, str) else found or ()
        resolved = filter(None, map(urls.resolver(record.url), map(str, links)))
        tidied = [urls.drop_params(url, self._drop_params) for url in resolved]
        result.link_info.given += tidied
        record.links = list(dict.fromkeys([*record.links, *tidied]))

    def _fail(self, result: Result, error: Exception) -> None:
        record, name = result.record, type(error).__name__
        error.add_note(f"raised by a parser, on {record.url}")
        log.warning("a parser raised %s on %s", name, record.url)
        record.error, record.detail = "handler", f"a parser raised {name}"
        result.has_failed, result.etag, result.modified = True, None, None
        self.first_error = self.first_error or error
        self._failures += 1
        if self._failures >= _FAILURES_IN_A_ROW:
            error.add_note(f"the crawl stops here, since {self._failures} pages in a row failed")
            raise error

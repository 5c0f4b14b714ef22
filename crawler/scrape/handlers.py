"""Runs the user's parsers and handlers. An exception costs its page, and is raised at the end."""

import asyncio
import inspect
import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from crawler import urls
from crawler.errors import CrawlError
from crawler.models import Kind, QueuedRequest, Read, Reply, Result
from crawler.page import MissingMetaError, Page
from crawler.policy import media
from crawler.scrape.output import Handler, HandlerOutput
from crawler.settings.config import Settings
from scheduler import Scheduler

Parser = Callable[[Page], Iterable[str] | Awaitable[Iterable[str] | None] | None]

log = logging.getLogger(__name__)

_FAILURES_IN_A_ROW = 10  # then the fault is not the page's
_MOST_ERRORS_KEPT = 20  # each holds its page in memory


class Rule(NamedTuple):
    pattern: re.Pattern[str]
    handler: Handler
    follow: bool  # the page's own links too


class Handlers:
    def __init__(self, settings: Settings, parsers: Mapping[str, Parser]) -> None:
        self.types = list(parsers)
        self.rules: list[Rule] = []
        self._parsers = [(media.type_matcher([name]), parser) for name, parser in parsers.items()]
        self._options = settings.extract_options
        self._thread = Scheduler(1)  # so that plain handlers need no locks
        self._errors: dict[str, Exception | None] = {}  # by request, until it is handled well
        self._failures = 0

    @property
    def first_error(self) -> Exception | None:
        if not self._errors:
            return None
        fallback = CrawlError(f"handlers failed on {len(self._errors):,} pages; see the log")
        return next(filter(None, self._errors.values()), fallback)

    def described(self) -> list[list[str | bool]]:
        return [[rule.pattern.pattern, rule.follow] for rule in self.rules]

    def prepare(self, request: QueuedRequest) -> QueuedRequest:
        """A seed that has a handler is read whatever its type."""
        if request.kind is Kind.SEED and any(r.pattern.search(request.url) for r in self.rules):
            return replace(request, read=Read.ANY_TYPE)
        return request

    async def run(self, result: Result, reply: Reply, generation: int) -> None:
        record = result.record
        if reply.body is None or not record.ok:
            return
        fitting = [each for types, each in self._parsers if types.match(record.content_type or "")]
        rule = self._rule_for(result)
        if not (fitting or rule):
            return
        culprit = "parser"
        try:
            for parser in fitting:
                await self._add_links(parser, result, reply)
            if rule:
                culprit = "handler"
                await self._handle(rule, result, reply, generation)
        except asyncio.CancelledError as cancellation:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise  # it is the crawl that is being cancelled
            error = CrawlError(f"a {culprit} raised CancelledError")
            error.__cause__ = cancellation
            self._fail(result, error, culprit)
        except Exception as error:
            self._fail(result, error, culprit)
        else:
            self._failures = 0
            self._errors.pop(record.key, None)

    def _page(self, result: Result, reply: Reply) -> Page:
        page = Page.of(result.record, reply.headers, reply.body, result.html)
        page.use_selectors_of(self._options)
        return page

    def _rule_for(self, result: Result) -> Rule | None:
        if result.request.kind not in (Kind.SEED, Kind.PAGE):
            return None
        if result.record.redirect and not result.has_left_content:
            return None
        return next((rule for rule in self.rules if rule.pattern.search(result.record.url)), None)

    async def _handle(self, rule: Rule, result: Result, reply: Reply, generation: int) -> None:
        record, info = result.record, result.link_info
        info.only_requests = not rule.follow
        output = HandlerOutput(self._page(result, reply), self._options.drop_params)
        await output.collect(rule.handler, self._thread)
        info.requests = output.stamped_requests(record.key, generation)
        result.items = bytes(output.items) or None

    async def _add_links(self, parser: Parser, result: Result, reply: Reply) -> None:
        record = result.record
        found = parser(self._page(result, reply))
        if inspect.isawaitable(found):
            found = await found
        links = [found] if isinstance(found, str) else found or ()
        resolved = filter(None, map(urls.resolver(record.url), map(str, links)))
        tidied = [urls.drop_params(url, self._options.drop_params) for url in resolved]
        result.link_info.given += tidied
        record.links = list(dict.fromkeys([*record.links, *tidied]))

    def _fail(self, result: Result, error: Exception, culprit: str) -> None:
        record, name = result.record, type(error).__name__
        error.add_note(f"raised by a {culprit}, on {record.url}")
        record.error, record.detail = "handler", f"a {culprit} raised {name}"
        result.etag = result.modified = None  # a 304 would leave it unhandled
        is_kept = sum(map(bool, self._errors.values())) < _MOST_ERRORS_KEPT
        self._errors[record.key] = error if is_kept else None
        if isinstance(error, MissingMetaError) and not record.meta:
            return  # a plain link led here, and a request with the meta may yet follow
        log.warning("a %s raised %s on %s", culprit, name, record.url)
        self._failures += 1
        if self._failures >= _FAILURES_IN_A_ROW:
            error.add_note(f"the crawl stops here, since {self._failures} pages in a row failed")
            raise error

"""Runs the user's parsers and handlers. An exception costs its page, and is raised at the end."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor

from msgspec.structs import replace

from crawler import urls
from crawler.errors import CrawlError
from crawler.fetch.visited import Visited
from crawler.hosts.host import Host
from crawler.hosts.visits import Visit
from crawler.models import PARTIAL, Kind, QueuedRequest, Read, Result
from crawler.page import Page
from crawler.policy import media
from crawler.render.open_page import OpenPage
from crawler.render.renderer import Wish
from crawler.scrape.clicking import States
from crawler.scrape.conversation import Conversation, Services
from crawler.scrape.failures import Failures
from crawler.scrape.output import HandlerOutput
from crawler.scrape.rules import Rule, Rules, UnknownHandlerError
from crawler.settings.config import Settings

Parser = Callable[[Page], Iterable[str] | Awaitable[Iterable[str] | None] | None]


class Handlers:
    def __init__(self, settings: Settings, parsers: Mapping[str, Parser]) -> None:
        self.types = list(parsers)
        self.rules, self.failures = Rules(), Failures()
        self.used: set[Rule] = set()  # in this run
        self.items_before = 0  # this run
        self.clicks: dict[str, bool] = {}  # whether each selector of page.click has matched
        self.passing_failures: list[str] = []  # the first that handlers have gone on after
        self._posting: set[Rule] = set()
        self._started_over: set[str] = set()  # once is enough, as they then have their host
        self.cut_short: set[str] = set()  # the pages whose handlers were waiting when the run ended
        # One, so that plain handlers need no locks. A caller that blocks puts its own here.
        self.thread: Executor = ThreadPoolExecutor(1, "mannerly-handlers")
        self._parsers = [(media.type_matcher([name]), parser) for name, parser in parsers.items()]
        self._options = settings.extract_options

    @property
    def has_any(self) -> bool:
        return bool(self.rules or self._parsers)

    async def close(self) -> None:
        """A plain handler cannot be cancelled, and must not outlast its run."""
        if self.used:
            await asyncio.to_thread(self.thread.shutdown)

    async def prepare(self, host: Host, visit: Visit) -> QueuedRequest:
        """Before its fetch. A seed that has a handler is read whatever its type."""
        request, rule = visit.request, None
        with contextlib.suppress(UnknownHandlerError):
            rule = visit.handler = self.rules.find(request.url, request.to, 200)
        if rule in self._posting and not request.is_replay:
            await host.turns.take_before_fetch(visit)
        if request.kind is Kind.SEED and rule:
            return replace(request, read=Read.ANY_TYPE)
        return request

    async def run(self, visited: Visited, services: Services) -> None:
        """It has the page rendered first. A tab is held only while its handler runs."""
        wish = Wish.NOTHING
        with contextlib.suppress(UnknownHandlerError):
            if rule := self._rule_for(visited.result):
                wish = Wish.TAB if rule.render else Wish.RESPONSES
        async with contextlib.AsyncExitStack() as tab:
            browser = await services.renderer.render(visited, wish, tab)
            await services.store.fill_in_refuses(visited.result.record)
            await self._run(visited, services, browser)

    async def _run(self, visited: Visited, services: Services, browser: OpenPage | None) -> None:
        result, culprit = visited.result, "parser"
        result.link_info.to = result.request.to
        try:
            for parser in self._parsers_for(result):
                await self._add_links(parser, visited)
            culprit = "handler"
            if rule := self._rule_for(result):
                await self._handle(rule, visited, services, browser)
            elif not self._parsers_for(result):
                return
        except asyncio.CancelledError as cancellation:
            task = asyncio.current_task()
            if task and task.cancelling():  # it is the crawl that is being cancelled
                if result.link_info.has_waited:
                    self.cut_short.add(result.record.url)
                raise
            error = CrawlError(f"a {culprit} raised CancelledError")
            error.__cause__ = cancellation
            self.failures.add(result, error, culprit)
        except SystemExit as error:
            self.failures.end_with(error)
        except Exception as error:
            if not result.is_outdated:
                self.failures.add(result, error, culprit)
        else:
            self.failures.note_success(result)
            self.cut_short.discard(result.record.url)

    def _page(self, visited: Visited, conversation: Conversation | None = None) -> Page:
        result, reply = visited.result, visited.reply
        page = Page.of(result.record, reply.headers, reply.body, result.html)
        page.attach(self._options, conversation)
        return page

    def _parsers_for(self, result: Result) -> list[Parser]:
        record = result.record
        if not (record.ok and record.has_body):
            return []
        return [each for types, each in self._parsers if types.match(record.content_type or "")]

    def _rule_for(self, result: Result) -> Rule | None:
        record, to = result.record, result.request.to
        if result.request.kind not in (Kind.SEED, Kind.PAGE):
            return None
        status = record.status
        if 200 <= (status or 0) < 300:
            if record.error:
                status = None  # it has no reply that can be used
            elif not record.has_body or (record.redirect and not result.has_left_content):
                return None
        try:
            return self.rules.find(record.url, to, status)
        except UnknownHandlerError:
            if not result.is_replayed:
                raise
        result.link_info.only_requests = True  # the page that asks for it gives the new name
        return None

    async def _handle(
        self, rule: Rule, visited: Visited, services: Services, browser: OpenPage | None
    ) -> None:
        result, store = visited.result, services.store
        record, info = result.record, result.link_info
        self.used.add(rule)
        info.only_requests = not rule.follow
        earlier = await store.page_of(result.request.id) if result.is_replayed else None
        stored = earlier.link_info.exchanges if earlier else None
        may_start_over = not record.method and record.key not in self._started_over
        conversation = Conversation(services, visited, stored, may_start_over=may_start_over)
        states = browser and States(services, visited, browser, conversation, self.clicks)
        try:
            page = self._page(visited, conversation)
            if states and rule.render:
                page = await states.first()
            elif states:
                await states.add_responses(page)
            output = HandlerOutput(page, self.rules, self._options)
            await conversation.wait_until_host_is_free()
            await output.collect(rule.handler, self.thread)
            output.add_links(states.links if states else [])
            await conversation.finish()
        finally:
            conversation.close()
            info.has_waited, result.is_outdated = conversation.has_waited, conversation.is_outdated
            if conversation.has_posted:
                self._posting.add(rule)
                if conversation.is_outdated:
                    self._started_over.add(record.key)
            if earlier:  # whatever this version of the handler has made of them
                info.exchanges = conversation.exchanges
        info.requests = output.stamped_requests(record.key, store.frontier.generation)
        info.exchanges, info.is_taken = conversation.exchanges, not record.ok
        result.items = bytes(output.items) or None
        if info.has_waited:
            info.button = None  # its author has found a way to the rest
        if failure := conversation.overlooked_failure:
            result.has_failed, record.detail = True, f"{PARTIAL}: {failure}"
            info.is_taken = False
        elif not (earlier or self.passing_failures):
            self.passing_failures = conversation.passing_failures[:1]

    async def _add_links(self, parser: Parser, visited: Visited) -> None:
        record = visited.result.record
        found = parser(self._page(visited))
        if inspect.isawaitable(found):
            found = await found
        links = [found] if isinstance(found, str) else found or ()
        resolved = filter(None, map(urls.resolver(record.url), map(str, links)))
        tidied = [urls.drop_params(url, self._options.drop_params) for url in resolved]
        visited.result.link_info.given += tidied
        record.links = list(dict.fromkeys([*record.links, *tidied]))

"""The requests that one page's handler waits for.

They are one unit of work with their page: they get no row and no line, and its line keeps only
where their replies are in the archive. So after a kill or in a refresh, all starts anew.
"""

from __future__ import annotations

import asyncio
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from crawler import limits, urls
from crawler.errors import CrawlError
from crawler.fetch.client import Client
from crawler.fetch.parsing import Parsing
from crawler.fetch.visited import Visited
from crawler.frontier.store import Store
from crawler.hosts.permit import Permit
from crawler.models import (
    CrawlRequest,
    Exchange,
    Kind,
    Payload,
    Postponed,
    Purpose,
    Read,
    Refusal,
    Reply,
    request_key,
)
from crawler.page import FailedPage, Page
from crawler.policy import refusals, retry
from crawler.policy.admission import CAUSES
from crawler.policy.robots_status import reply_for_seed
from crawler.policy.transitions import NO_ROBOTS
from crawler.render.renderer import Renderer

T = TypeVar("T")

_UNSAVED = 8  # replies, so that the next request need not wait for a commit
_SECRET_PARAMETER = re.compile(
    r"([?&;](?:code|[^=&;]*(?:token|key|secret|pass(?:word|wd)?|pwd|auth|sig(?:nature)?|jwt"
    r"|sess(?:ion)?_?(?:id)?|sid|[cx]srf|nonce))=)[^&?]+",
    re.IGNORECASE,
)


class OutdatedError(CrawlError):
    """The handler cannot go on from this copy of its page, so that is fetched and handled anew."""


class Services(NamedTuple):
    client: Client
    parsing: Parsing
    renderer: Renderer
    store: Store


class Conversation:
    def __init__(
        self,
        services: Services,
        page: Visited,
        stored: list[Exchange] | None,
        *,
        may_start_over: bool,
    ) -> None:
        """`stored` answers all its requests, in a replay."""
        assert page.permit.visit
        self._client, self._parsing = services.client, services.parsing
        self._store, self._admission = services.store, services.store.frontier.admission
        self._page, self._visit, self._turns = page, page.permit.visit, page.host.turns
        self._stored: dict[str, deque[Exchange]] = defaultdict(deque)
        for exchange in stored or ():
            self._stored[exchange.key].append(exchange)
        self._is_replay = stored is not None
        self.exchanges = stored or []
        self._may_start_over = may_start_over
        self.is_outdated = self.has_waited = self.has_posted = False
        self._sent: Counter[str] = Counter()  # by key
        self._count = 0
        self.passing_failures: list[str] = []  # in words
        self._unchecked: dict[object, str] = {}  # failures, in words
        self._fetches: set[asyncio.Task[Any]] = set()
        self._saves: deque[asyncio.Task[None]] = deque()
        self._is_parked = self._is_over = False

    async def wait_until_host_is_free(self) -> None:
        """Of another handler that has posted."""
        if self._turns.is_taken(self._visit) and not self._page.reply.is_stored:
            self._park()
            await self._turns.wait_until_free(self._visit)

    async def fetch(self, url: str, payload: Payload, *, is_meant: bool = False) -> Page:
        plain = self._admission.settings.request(url, Purpose.HANDLER, Kind.PAGE, Read.ANY_TYPE)
        request = replace(plain, method=payload.method, headers=payload.headers, body=payload.body)
        return await self.wait_for(self._follow(request, payload, is_meant))

    async def wait_for(self, step: Coroutine[Any, Any, T]) -> T:
        """In a task of its own, which ends with the handler even if that has not awaited it."""
        if self._is_over:
            step.close()
            raise CrawlError("this page's handler has ended, so it can wait for nothing more")
        self._park()
        self.has_waited = True
        task = asyncio.create_task(step)
        self._fetches.add(task)
        task.add_done_callback(self._fetches.discard)
        return await task

    def count_request(self) -> None:
        self._count += 1
        if self._count > limits.HANDLER_REQUESTS:
            raise CrawlError(
                f"a handler may wait for {limits.HANDLER_REQUESTS:,} requests and clicks, and this"
                " one asks for more; yield a Request to go on from the queue"
            )

    def note_failure(self, words: str) -> Callable[[], object]:
        """Returns what to call if the handler turns out to know of it."""
        mark = object()
        self._unchecked[mark] = words
        return lambda: self._unchecked.pop(mark, None)

    @property
    def overlooked_failure(self) -> str | None:
        """The first request that has failed, where the handler has gone on without asking."""
        return next(iter(self._unchecked.values()), None)

    async def finish(self) -> None:
        """Once its handler has ended well."""
        self._end()
        await self._wait_for_saves(but=0)
        if self._is_parked:
            await self._page.permit.unpark(self._size)

    def close(self) -> None:
        self._end()
        for task in self._saves:
            task.cancel()
        if self._is_parked:
            self._page.host.visits.waiting_handlers -= 1
            self._page.host.visits.changed.set()

    def _end(self) -> None:
        self._is_over = True
        for task in self._fetches:
            task.cancel()
        self._turns.give_back(self._visit)

    def _park(self) -> None:
        if not self._is_parked:
            self._is_parked = True
            self._page.host.visits.waiting_handlers += 1
            self._page.permit.park(self._size)

    @property
    def _size(self) -> int:
        result = self._page.result
        rendered = len(result.html[1]) + len(result.html_warc) if result.html else 0
        return len(self._page.reply.body or b"") + len(result.warc) + rendered

    async def _follow(self, request: CrawlRequest, payload: Payload, is_meant: bool) -> Page:
        if request.may_change_session and not self._is_replay:
            await self._take_turn()
        with self._client.permit(Purpose.HANDLER) as permit:
            permit.page = self._visit
            reply, hops, login = await self._reply_to(request, permit, is_meant), 0, None
            while reply.redirect and not reply.error:
                if (hops := hops + 1) > limits.REDIRECTS:
                    reply.error = "too-many-redirects"
                    reply.detail = f"more than {limits.REDIRECTS} redirects in a row"
                    break
                if refusals.is_login(request.url, reply.redirect, reply.status):
                    login = refusals.target_of(request.url, reply.redirect)
                request = self._client.next_hop(request, reply)
                permit.end_post(unless_at=request.host)
                permit.release_memory()
                reply = await self._reply_to(request, permit, is_meant=False)
            permit.end_post()
            if login and not reply.error:
                reply = replace(reply, error="logged-out", detail=f"a redirect to {login}")
            return await self._page_of(request, reply, payload, permit)

    async def _take_turn(self) -> None:
        await self._turns.take(self._visit)
        is_first, self.has_posted = not self.has_posted, True
        if is_first and self._may_start_over and self._turns.is_overtaken(self._visit):
            self.is_outdated = True
        if self.is_outdated:
            raise OutdatedError("its session has moved on, so the handler starts anew")

    async def _reply_to(self, request: CrawlRequest, permit: Permit, is_meant: bool) -> Reply:
        self.count_request()
        if self._is_replay:
            return await self._replayed(request, permit)
        exchange = Exchange(request.key, None)
        self.exchanges.append(exchange)  # now, so that they are in the order of their sending
        reply = await self._sent_for(request, permit, is_meant)
        exchange.error, exchange.detail = reply.error, reply.detail
        if reply.response_head:
            self._sent[request.key] += 1
            key = request_key(self._visit.request.key, f"{request.key} {self._sent[request.key]}")
            copy = replace(reply, url=_as_archived(request.url), request_head=_head_of(reply))
            self._saves.append(asyncio.create_task(self._save(exchange, key, copy)))
            is_large = len(reply.body or b"") > limits.LARGE_BODY
            await self._wait_for_saves(but=0 if is_large else _UNSAVED)
        return reply

    async def _save(self, exchange: Exchange, key: str, reply: Reply) -> None:
        exchange.location = await self._client.stored.save(key, reply, is_shared=False)

    async def _wait_for_saves(self, but: int) -> None:
        while len(self._saves) > but:
            await asyncio.shield(oldest := self._saves[0])
            if self._saves and self._saves[0] is oldest:
                self._saves.popleft()

    async def _sent_for(self, request: CrawlRequest, permit: Permit, is_meant: bool) -> Reply:
        is_meant |= request.method != "GET"
        verdict = self._admission.why_not_sent(request.url, is_meant=is_meant)
        now = self._page.reply.sent_at
        if verdict.cause:
            return Reply(request.url, now, error=verdict.cause, detail=CAUSES[verdict.cause])
        try:
            fetched = await self._client.fetch(request, permit)
        except asyncio.CancelledError:
            own_task = asyncio.current_task()
            if self._visit.task and own_task and not own_task.cancelling():
                self._visit.task.cancel()  # the crawl is stopping, and has given up its robots.txt
            raise
        match fetched:
            case Refusal() as refusal:
                return reply_for_seed(refusal, now)
            case Postponed(detail):
                return Reply(request.url, now, error="postponed", detail=detail)
            case reply:
                return reply

    async def _replayed(self, request: CrawlRequest, permit: Permit) -> Reply:
        stored, reply = self._stored[request.key], None
        if stored and not self.is_outdated:
            exchange = stored.popleft()
            if exchange.location:
                url = _as_archived(request.url)
                reply = await self._client.stored.read_at(exchange.location, url, permit)
            elif exchange.error:
                reply = Reply(request.url, self._page.reply.sent_at)
        if reply is None:
            self.is_outdated = True
            raise OutdatedError("the archive lacks this reply, so the handler starts anew")
        return replace(reply, url=request.url, error=exchange.error, detail=exchange.detail)

    async def _page_of(
        self, request: CrawlRequest, reply: Reply, payload: Payload, permit: Permit
    ) -> Page:
        own = self._page.result
        meta = (own.record.meta or {}) | payload.meta
        record = await self._parsing.record_of(own, request, reply, meta, permit)
        await self._store.fill_in_refuses(record)
        has_failed = not (record.ok or record.status in (404, 410))
        page = (FailedPage if has_failed else Page).of(record, reply.headers, reply.body, None)
        page.attach(self._admission.settings.extract_options, self)
        if isinstance(page, FailedPage):
            why = record.detail or f"HTTP {record.status}"
            words = f"{request.method} {request.url.partition('?')[0]}: {why}"
            forget = self.note_failure(words)
            if record.error not in ("postponed", NO_ROBOTS):  # no handler can make up for these
                page.when_checked(forget)
            if record.error in retry.TRANSIENT_ERRORS:
                self.passing_failures.append(words)
        return page


def _as_archived(url: str) -> str:
    return _SECRET_PARAMETER.sub(r"\1-", urls.without_route(url))


def _head_of(reply: Reply) -> bytes:
    """Of its request, with the address as it is archived."""
    targets = urls.target_of(reply.url), urls.target_of(_as_archived(reply.url))
    return reply.request_head.replace(targets[0].encode(), targets[1].encode(), 1)

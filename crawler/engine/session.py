"""The life of URLs, for as long as one connection to the database lasts.

    seeds ─▶ frontier ─▶ roster ─▶ dispatcher ─▶ fetcher ─▶ pipeline ─▶ store ─▶ mailbox
                ▲        the heads   which host                 parse    commit   your loop
                │        of queues   may go now                             │
                └─────────────────────────── links ◀────────────────────────┘

Everything between the roster and the pipeline runs by itself. The loop here only carries results
to the store, and work back.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING

from crawler.config import Settings
from crawler.engine.dispatch import Dispatcher
from crawler.engine.mailbox import Mailbox
from crawler.engine.pipeline import Parser, Pipeline
from crawler.engine.roster import Roster
from crawler.engine.store import Store
from crawler.errors import DisconnectedError
from crawler.frontier.messages import Batch, Supply
from crawler.frontier.pages import StoredPage
from crawler.models import Entry, Reply
from crawler.page import Page
from crawler.workers.pool import Pool

if TYPE_CHECKING:
    from crawler.fetch.client import Fetcher

_GRACE = 0.5  # seconds that requests in flight get when the crawl is stopped
_POLL = 0.2  # seconds between looks at the clock, and at what other workers have done
_LINKS_PER_BATCH = 30_000
_QUICK_LINKS = 10_000  # more than this is saved in a thread, and not while the user waits to exit
_SEEDS_PER_BATCH = 2_000
_REST_PER_WORK = 4  # so saving takes a fifth of the loop's time, and batches grow with the load
_LONGEST_REST = 0.05


class Session:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        fetcher: Fetcher,
        pool: Pool,
        parsers: Mapping[str, Parser],
        mailbox: Mailbox,
    ) -> None:
        self._store, self._mailbox = store, mailbox
        self.roster = Roster(settings)
        archives = settings.archive and store.folder is not None
        self.pipeline = Pipeline(settings, pool, parsers, archives, self._on_change, self._fail)
        self.dispatcher = Dispatcher(
            settings, store.db, self.roster, fetcher, self.pipeline, self._fail
        )
        self.supply = Supply()
        self.saved = 0
        self.is_held = False  # no request may start, since results pile up
        self.is_out_of_time = False
        self._failure: BaseException | None = None
        mailbox.on_change = self._on_change

    async def crawl(self, deadline: float) -> bool:
        """Says whether it ran to its end, or its deadline. Either way, what arrived is saved."""
        watch = asyncio.create_task(self._watch_lease())
        has_ended = False
        try:
            has_ended = await self._keep_exchanging(deadline)
        finally:
            watch.cancel()
            is_worth_saving = self._store.folder or self._store.db.shared
            await self._wind_down(_GRACE if is_worth_saving and not has_ended else 0)
            if not self._store.is_broken and self._store.db.has_lease():
                await self._exchange(is_last=True)
        if self._failure:
            raise self._failure
        return has_ended

    def deliver(self, page: StoredPage, reply: Reply | None) -> None:
        if reply and reply.body is not None and page.record.status == reply.status:
            headers, body = reply.headers, reply.body
        else:  # the stored page stands, as after a 304
            content_type, body = self._store.body_of(page) or (None, b"")
            headers = reply.headers if reply else {}
            headers = headers | ({"content-type": content_type} if content_type else {})
        self._mailbox.put(Page.of(page.record, headers, body))

    async def _keep_exchanging(self, deadline: float) -> bool:
        while not (self._mailbox.is_stopping or self._failure):
            if time.monotonic() >= deadline and not self.is_out_of_time:
                self.is_out_of_time = True
                await self._wind_down(_GRACE)
            if self.is_out_of_time and self._is_quiet:
                return True
            was_idle, began = self.supply.is_done and self._is_quiet, time.monotonic()
            self.roster.has_news.clear()
            await self._exchange(is_idle=was_idle)
            if was_idle and self.supply.is_done and self._is_quiet:
                return True
            await asyncio.sleep(min((time.monotonic() - began) * _REST_PER_WORK, _LONGEST_REST))
            has_more = self.supply.has_more_hosts or self.pipeline.visits or self._mailbox.added
            if not has_more and not (self.supply.is_done and self._is_quiet):
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_POLL):
                        await self.roster.has_news.wait()
        return False

    @property
    def _is_quiet(self) -> bool:
        """Nothing on this side can lead to more URLs or lines."""
        has_flights = any(isinstance(item, Entry) for item in self.dispatcher.flights.values())
        has_news = self.roster.outbox.refusals or self.roster.outbox.robots
        return self.pipeline.is_empty and self._mailbox.is_empty and not (has_flights or has_news)

    async def _exchange(self, *, is_idle: bool = False, is_last: bool = False) -> None:
        mailbox, scheduler = self._mailbox, self.dispatcher.scheduler
        batch, self.roster.outbox = self.roster.outbox, Batch()
        batch.is_idle, batch.is_last = is_idle, is_last
        batch.visits, links = self.pipeline.take(_QUICK_LINKS if is_last else _LINKS_PER_BATCH)
        count = len(mailbox.added) if is_last else min(len(mailbox.added), _SEEDS_PER_BATCH)
        batch.added = [seed.url for seed in islice(mailbox.added.copy(), count)] if count else []
        if len(batch.added) == len(mailbox.added):  # a page is not done before what it added is
            batch.delivered = mailbox.delivered.copy()
        in_flight = scheduler.stats().running
        batch.slots = max(self.supply.slots, in_flight)
        has_idle_slots = 2 * in_flight < self.supply.slots and not self.is_held
        self.roster.fill(batch, in_flight, self._store.db.now(), has_idle_slots=has_idle_slots)
        self.dispatcher.release(state.name for state in batch.released)

        is_slow = is_idle or links > _QUICK_LINKS
        self.supply = await self._store.call(lambda: self._store.exchange(batch), is_slow=is_slow)

        self.saved += len(batch.visits)
        del mailbox.delivered[: len(batch.delivered)]
        for _ in batch.added:
            mailbox.added.popleft()
        for visit in batch.visits:
            reply = self.pipeline.saved(visit)
            if mailbox.is_read and (page := self.supply.saved.get(reply.url)):
                self.deliver(page, reply)
        self._regulate()
        for host in self.roster.receive(batch, self.supply, self._store.db.now()):
            self.dispatcher.advance(host)

    async def _wind_down(self, grace: float) -> None:
        await self.dispatcher.halt(grace)
        if self.pipeline.tasks and grace:
            await asyncio.wait(self.pipeline.tasks, timeout=grace)
        await self.pipeline.abandon()

    async def _watch_lease(self) -> None:
        """An exchange may hang on a dead network, and requests must stop all the same."""
        while self._store.db.has_lease():
            await asyncio.sleep(_POLL)
        self._fail(DisconnectedError("this worker's lease could not be renewed"))
        await self.dispatcher.halt(0)

    def _on_change(self) -> None:
        self.roster.has_news.set()
        self._regulate()

    def _regulate(self) -> None:
        """A slow parser, disk or user slows the crawl, and memory stays flat."""
        scheduler, slots = self.dispatcher.scheduler, self.supply.slots
        if slots and slots != scheduler.limit:
            scheduler.limit = slots
        is_held = self.pipeline.is_full or self._mailbox.is_full or not slots
        if is_held and not self.is_held:
            scheduler.pause()
        elif self.is_held and not is_held and not self.dispatcher.is_halted:
            scheduler.resume()
        self.is_held = is_held

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.roster.has_news.set()

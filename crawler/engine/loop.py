"""The life of a URL: its host is claimed, it is fetched, parsed and saved, and the user gets it.

Read it from the top. Each host has a task, and each of its URLs has one while it is under way.
"""

from __future__ import annotations

import asyncio
import contextlib
from asyncio import TaskGroup
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, NamedTuple

from crawler.engine.browsers import LazyBrowser
from crawler.engine.client import Client
from crawler.engine.committer import Committer
from crawler.engine.comparing import Comparer
from crawler.engine.control import Control
from crawler.engine.handlers import Handlers
from crawler.engine.host import Host
from crawler.engine.hosts import ActiveHosts
from crawler.engine.memory import Memory, Reservation
from crawler.engine.parsing import Parsing
from crawler.engine.rendering import Renderer
from crawler.engine.store import Store
from crawler.errors import DisconnectedError, first_of
from crawler.frontier.catch_up import catch_up
from crawler.frontier.leases import Grant
from crawler.frontier.seeding import Seeding
from crawler.models import Refusal, Request
from crawler.workers.pool import Pool

if TYPE_CHECKING:
    from crawler.fetch.fetcher import Fetcher

_GRACE = 0.8  # seconds that requests in flight get to be saved, once the crawl is stopped
_BETWEEN_TURNS = 0.02
_POLL = 0.2  # seconds between looks at the lease


class Tools(NamedTuple):
    """What a run keeps through a lost connection to the database."""

    fetcher: Fetcher
    pool: Pool
    browser: LazyBrowser


class Engine:
    """It lasts as long as one connection to the database."""

    def __init__(
        self, store: Store, seeding: Seeding, tools: Tools, handlers: Handlers, control: Control
    ) -> None:
        self.store, self.frontier = store, store.frontier
        self.seeding, self.handlers, self.control = seeding, handlers, control
        self.memory = Memory()
        self.hosts = ActiveHosts(store)
        self.committer = Committer(store, self.hosts, control)
        self.client = Client(
            store, self.hosts, self.committer, self.memory, tools.fetcher, handlers.types
        )
        self.parsing = Parsing(self.hosts.settings, tools.pool)
        self.renderer = Renderer(
            tools.browser, tools.fetcher, self.client, self.parsing, self.frontier.admission
        )
        self.comparer = Comparer(store, tools.pool, self.hosts.settings)
        self.was_stopped = self.is_out_of_time = False

    async def run(self) -> None:
        """Crawl until no work is left or the crawl is stopped. Either way, save what arrived."""
        try:
            async with TaskGroup() as tasks:
                services = [
                    tasks.create_task(self.committer.run()),
                    tasks.create_task(self.watch_lease()),
                    tasks.create_task(self.store_seeds()),
                ]
                await self.crawl()
                self.control.output.close()
                await self.control.output.is_returned.wait()  # or that page would be given twice
                self.was_stopped |= bool(self.control.added)  # too late for this run
                for service in services:
                    service.cancel()
        except BaseExceptionGroup as errors:
            raise first_of(errors) from None
        finally:
            await asyncio.gather(*self.client.cancel_own_tasks(), return_exceptions=True)
            await self.store.end_reads()
            if self.frontier.leases.is_held() and not self.frontier.is_broken:
                await self.committer.flush()
                await self.store.call(self.frontier.leases.leave, self.hosts.paces())

    async def crawl(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as grace, TaskGroup() as tasks:
                stopper = tasks.create_task(self.stop_when_asked(grace))
                async for host in self.claim_hosts():
                    tasks.create_task(self.crawl_host(host))
                stopper.cancel()
                self.hosts.close_all()

    async def claim_hosts(self) -> AsyncIterator[Host]:
        """Ends when no work is left."""
        while not self.hosts.is_closed:
            was_idle = self.is_idle
            grant, claimed = await self.renew_leases()
            for host in claimed:
                yield host
            if not (was_idle and grant.is_done):
                await self.hosts.wait_for_change()
            elif not await self.store.call(catch_up, self.frontier, self.seeding) and self.is_idle:
                return
            elif self.frontier.db.shared:  # it may be another worker's turn
                await asyncio.sleep(_BETWEEN_TURNS)

    async def crawl_host(self, host: Host) -> None:
        async with host, TaskGroup() as visits:  # the lease goes back on exit
            async for request in host:  # the next, once the last has its slot or is refused
                host.track(request, visits.create_task(self.visit(host, request)))

    async def visit(self, host: Host, request: Request) -> None:
        self.handlers.prepare(request)
        with Reservation(self.memory) as room:  # the reply counts against memory until this ends
            reply = await self.client.fetch(request, room)
            if isinstance(reply, Refusal):
                await self.committer.commit(reply)
                return
            if self.handlers.rules:
                await self.update_meta(request)
            result = await self.parsing.parse(request, reply, room)  # in a subprocess
            await self.renderer.render(host, result, reply, room)  # if it is empty without scripts
            await self.comparer.compare(result, reply)  # with the page that it had before
            await self.handlers.run(result, reply, self.frontier.generation)  # the user's code
            saved = await self.committer.commit(result)  # with its links, in the next group commit
            self.client.mark_saved(host, request)
            page = saved.pages.get(request.id)  # none if it is asked once more, with a cookie
            if page and self.control.output.is_read:
                await self.control.output.deliver(page, result, reply, room, self.frontier.files)

    async def update_meta(self, request: Request) -> None:
        """A handler may have given it one since it was loaded from the queue."""
        request.meta = await self.store.meta_of(request.id)

    async def renew_leases(self) -> tuple[Grant, list[Host]]:
        """Give back the hosts that are done, and get new ones and our share of the limits."""
        usage = self.hosts.usage(has_idle_slots=self.client.slots.are_mostly_idle)
        self.client.report(usage)
        grant = await self.store.call_quick(self.frontier.renew, usage)
        if grant.has_inbox:
            self.committer.take_inbox()
        claimed = self.hosts.accept(grant)
        self.client.accept(usage, grant, claimed)
        return grant, claimed

    @property
    def is_idle(self) -> bool:
        """Nothing on this side can lead to more URLs or lines."""
        is_saved = self.committer.is_idle and not self.seeding.is_under_way
        return is_saved and self.control.output.is_empty and self.hosts.is_idle

    async def stop_when_asked(self, grace: asyncio.Timeout) -> None:
        self.is_out_of_time = await self.control.wait_for_stop()
        self.was_stopped = True
        self.hosts.close_all()  # which cancels the visits that have not sent their request
        self.client.robots.cancel_downloads()
        is_kept = self.frontier.files.folder is not None or self.frontier.db.shared
        seconds = _GRACE if is_kept or self.is_out_of_time else 0
        grace.reschedule(asyncio.get_running_loop().time() + seconds)

    async def store_seeds(self) -> None:
        """Those of a long file, while the first are crawled. Another worker may leave some."""
        while not self.hosts.is_closed:
            if self.seeding.is_under_way:
                hosts = await self.store.call(self.seeding.step)
                self.hosts.update_sizes(await self.store.call(self.frontier.sizes_of, hosts))
            else:
                await asyncio.sleep(_POLL)

    async def watch_lease(self) -> None:
        """A call to the database may hang on a dead network, yet requests must stop."""
        while self.frontier.leases.is_held():
            await asyncio.sleep(_POLL)
        raise DisconnectedError("this worker's lease could not be renewed")

"""The life of a URL: its host is claimed, it is fetched, parsed and saved, and the user gets it.

Read it from the top. Each host has a task, and each of its URLs has one while it is under way.
"""

from __future__ import annotations

import asyncio
import contextlib
from asyncio import TaskGroup
from collections.abc import AsyncIterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from crawler.engine import losses
from crawler.engine.committer import Committer
from crawler.engine.comparing import Comparer
from crawler.engine.control import Control
from crawler.errors import first_of
from crawler.fetch.client import Client
from crawler.fetch.parsing import Parsing
from crawler.fetch.sender import Sender
from crawler.fetch.visited import Visited
from crawler.frontier.refresh import following
from crawler.frontier.seeding import Seeding
from crawler.frontier.store import Store
from crawler.hosts.coordinator import Coordinator
from crawler.hosts.host import Host
from crawler.hosts.queue import HostQueue
from crawler.hosts.visits import Visit
from crawler.machine.pace import MachinePace
from crawler.models import Postponed, Purpose, Refusal, Reply
from crawler.render.lazy_browser import LazyBrowser
from crawler.render.renderer import Renderer
from crawler.scrape.conversation import Services
from crawler.scrape.handlers import Handlers
from crawler.workers.pool import Pool

if TYPE_CHECKING:
    from crawler.http.fetcher import Fetcher

_GRACE = 0.8  # seconds that requests in flight get to be saved, once the crawl is stopped
_POLL = 0.2  # seconds between looks for seeds that another worker has left


class Tools(NamedTuple):
    """What a run keeps through a lost connection to the database."""

    fetcher: Fetcher
    pool: Pool
    browser: LazyBrowser
    coordinator: type[Coordinator]
    machine: MachinePace


class Engine:
    """It lasts as long as one connection to the database."""

    def __init__(
        self, store: Store, seeding: Seeding, tools: Tools, handlers: Handlers, control: Control
    ) -> None:
        self.store, self.frontier = store, store.frontier
        self.seeding, self.handlers, self.control = seeding, handlers, control
        self.coordinator = tools.coordinator(store, tools.fetcher, tools.machine)
        self.hosts = self.coordinator.hosts
        self.committer = Committer(store, self.coordinator, control)
        leases, commit, timings = (
            self.frontier.leases,
            self.committer.commit,
            self.committer.timings,
        )
        self.sender = Sender(tools.fetcher, self.coordinator, leases, timings, handlers.types)
        self.client = Client(
            store, self.coordinator, commit, self.sender, tools.pool, lambda: control.is_stopping
        )
        self.parsing = Parsing(self.hosts.settings, tools.pool, self.frontier.admission.access)
        self.renderer = Renderer(
            tools.browser, tools.fetcher.cookies, self.client, self.parsing, store
        )
        self.comparer = Comparer(store, tools.pool, self.hosts.settings)
        self.services = Services(self.client, self.parsing, self.renderer, store)
        self.was_stopped = self.is_out_of_time = False

    async def run(self) -> None:
        """Crawl until no work is left or the crawl is stopped. Either way, save what arrived."""
        client, committer = self.client, self.committer
        try:
            async with TaskGroup() as tasks:
                services = [
                    tasks.create_task(self.committer.run()),
                    tasks.create_task(self.coordinator.serve(client.get, committer.take_inbox)),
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
            await asyncio.gather(*client.robots.cancel_downloads(), return_exceptions=True)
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
            grant, claimed = await self.coordinator.renew()
            for host in claimed:
                yield host
            if not (was_idle and grant.is_done):
                await self.hosts.wait_for_change()
            elif not await self.coordinator.catch_up(self.seeding) and self.is_idle:
                return

    async def crawl_host(self, host: Host) -> None:
        try:
            await self.empty_queue(host)
            while await self.has_more_due(host):
                await self.empty_queue(host)
            if self.frontier.refresh.has_begun and not self.hosts.is_closed:
                await losses.settle(host.name, self.store, self.committer, self.control.output)
        finally:
            host.finish()

    async def empty_queue(self, host: Host) -> None:
        async with TaskGroup() as tasks:
            # The next come once the last has its slot, or is refused.
            async for visit in HostQueue(host, self.hosts, self.store):
                visit.task = tasks.create_task(self.visit(host, visit))
                visit.task.add_done_callback(partial(host.visits.end, visit))

    async def has_more_due(self, host: Host) -> bool:
        """With `max_age`, what a host has shown makes more of its pages due."""
        frontier, store = self.frontier, self.store
        if self.hosts.is_closed or not frontier.refresh.plan.max_age:
            return False
        has_more = await store.call(following.top_up, frontier, host.name)
        self.coordinator.update_sizes(await store.call(frontier.sizes_of, {host.name}))
        return has_more

    async def visit(self, host: Host, visit: Visit) -> None:
        request = await self.handlers.prepare(host, visit) if self.handlers.rules else visit.request
        with self.client.permit(Purpose.QUEUED, visit) as permit:  # its share of the limits
            reply = await self.client.fetch(request, permit)
            if request.may_change_session and isinstance(reply, Reply) and reply.redirect:
                reply = await self.client.follow_post(request, reply, permit)
            if isinstance(reply, Postponed):
                return
            if isinstance(reply, Refusal):
                host.visits.start(visit)
                await self.committer.commit(reply)
                return
            if self.handlers.rules:  # one may have given it a meta since it left the queue
                meta, to = (await self.store.row_of(request.id)).for_handler
                request = replace(request, meta=meta, to=to)
            result = await self.parsing.parse(request, reply, permit)  # in a subprocess
            visited = Visited(host, result, reply, permit)
            if self.handlers.has_any:
                await self.handlers.run(visited, self.services)  # the user's code, after rendering
            else:
                await self.renderer.render(visited)  # if it needs its scripts
            await self.comparer.compare(result, reply)  # with the page that it had before
            saved = await self.committer.commit(result)  # with its links, in the next group commit
            permit.mark_saved(host)
            page = saved.pages.get(request.id)  # none if it may be a loss, or is asked once more
            if page and self.control.output.is_read:
                await self.control.output.deliver(page, result, reply, permit, self.frontier.files)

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
        seconds = _GRACE if self.frontier.is_kept or self.is_out_of_time else 0
        grace.reschedule(asyncio.get_running_loop().time() + seconds)

    async def store_seeds(self) -> None:
        """Those of a long file, while the first are crawled. Another worker may leave some."""
        while not self.hosts.is_closed:
            if self.seeding.is_under_way:
                hosts = await self.store.call(self.seeding.step)
                self.coordinator.update_sizes(await self.store.call(self.frontier.sizes_of, hosts))
            else:
                await asyncio.sleep(_POLL)

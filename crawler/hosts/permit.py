"""What one request takes of the crawl's limits: a line of max_pages, a slot and memory."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Self

from crawler import limits
from crawler.hosts.coordinator import Coordinator
from crawler.hosts.host import Host
from crawler.hosts.memory import ByteLimit, Memory
from crawler.hosts.visits import Visit
from crawler.models import CrawlRequest
from crawler.policy import pace

if TYPE_CHECKING:
    from crawler.http.dns import Answer

_LEAST_PER_REPLY = 128 * 1024  # so that at most 256 replies are under way, however small
_MOST_PARKED = 4  # times their share, before hosts that have no such page are held back too


class Permit:
    """On exit it gives all back, but for the line of a page that was saved."""

    def __init__(self, coordinator: Coordinator, memory: Memory, visit: Visit | None) -> None:
        self._coordinator, self._budget, self._memory = coordinator, coordinator.budget, memory
        self.visit = visit  # None for a request that has no row
        self.page = visit  # or the one whose handler waits for it
        self.is_in_flight = False
        self.is_for_check = False  # of a site's health, which no POST may hold up
        self._posted_to: Host | None = None
        self._needs_line = visit is not None and visit.request.is_new
        self._has_line = self._has_large_result = False
        self._goes_first = False  # ahead of its host's next URL
        self._held: list[tuple[ByteLimit, int]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release_memory()
        self._give_line_back()
        if self._posted_to:
            self.end_post()

    @contextlib.asynccontextmanager
    async def slot(self, host: Host, request: CrawlRequest) -> AsyncIterator[Answer | None]:
        """In the order that cannot deadlock. In the slot, only a POST waits for other requests."""
        coordinator, slots = self._coordinator, self._coordinator.slots
        goes_first = self._goes_first or request.is_subrequest
        while True:
            while self._must_wait(host):
                await self._wait_for_room(host)
            if self.is_kept_out(host):
                await host.turns.wait_for_change(self._page_at(host))
                continue
            if coordinator.machine.is_get:
                timeout = coordinator.settings.timeout
                host.set_pace(pace.impatient(host.pace, coordinator.now(), timeout))
            answer, address = await coordinator.look_up(host, request.origin)
            try:
                async with slots.take(host, address, goes_first=goes_first):
                    if self._may_go(host, request):
                        self._begin(host, request)
                        if self._posted_to is host:
                            await host.turns.wait_for_requests_in_flight()
                        yield answer
                        return
                    slots.scheduler.skipped()
            finally:
                slots.leave(host)
            await coordinator.wait_for_other_crawls(host, request.origin)

    def _may_go(self, host: Host, request: CrawlRequest) -> bool:
        if self._must_wait(host) or self.is_kept_out(host):
            return False
        machine = self._coordinator.machine
        return host.pace.is_off_limits or not machine.wait_for(request.origin, host.pace)

    def _begin(self, host: Host, request: CrawlRequest) -> None:
        if request.method != "GET" and request.may_change_session:
            self.begin_post(host)
        if self.visit and self.visit.handler:
            host.turns.note_page(self.visit)
        self._take_line()
        self._start(host)

    def is_kept_out(self, host: Host) -> bool:
        turns = host.turns
        if not (turns.page or turns.post) or self.is_for_check:
            return False
        return turns.keep_out(self, self._page_at(host))

    def _page_at(self, host: Host) -> Visit | None:
        return self.page if self.page and self.page.request.host == host.name else None

    def begin_post(self, host: Host) -> None:
        """Until `end_post`, no other request is sent to the host."""
        if not (self._posted_to or host.turns.post):
            host.begin_use()
            host.turns.begin_post(self)
            self._posted_to = host

    def end_post(self, unless_at: str | None = None) -> None:
        """`unless_at` names the host that its redirect leads to."""
        if (host := self._posted_to) and host.name != unless_at:
            self._posted_to = None
            host.turns.end_post(self)
            host.end_use()

    async def without_slot(self, host: Host, size: int) -> None:
        """For a result that needs no further request, and its body."""
        await self.take_line(host)
        await self.hold_body(size)
        self._start(host)

    async def take_line(self, host: Host) -> None:
        while self._must_wait(host):
            await self._wait_for_room(host)
        self._take_line()

    def step_back(self, *, keeps_line: bool) -> None:
        """It is not sent for now, and takes nothing from the others meanwhile."""
        self.release_memory()
        self._goes_first = True
        if not keeps_line:
            self._give_line_back()
        if self.visit:
            self.visit.is_started = False

    async def wait(self, host: Host, waiter: asyncio.Future[bool]) -> bool:
        """For something that only other visits can bring about. Their queue sees if none can."""
        if self.visit is None:
            return await waiter
        self.visit.waits_on = waiter
        host.visits.changed.set()
        try:
            return await waiter
        finally:
            self.visit.waits_on = None

    def mark_saved(self, host: Host) -> None:
        assert self.visit
        self._budget.under_way -= self._has_line
        self._has_line = False
        host.visits.end(self.visit)

    async def hold_body(self, size: int) -> None:
        is_large = size > limits.LARGE_BODY
        limit = self._memory.large_bodies if is_large else self._memory.small_bodies
        size = max(size, _LEAST_PER_REPLY)
        await limit.acquire(size)
        self._held.append((limit, size))

    async def hold_large_result(self) -> None:
        """Its size is not known until it is made, so there is one at a time."""
        if not self._has_large_result:
            await self._memory.large_results.acquire(self._memory.large_results.limit)
            self._has_large_result = True

    def park(self, size: int) -> None:
        """Its page is going to wait for requests of its own."""
        assert self.visit
        self.visit.is_parked = True
        self.release_memory()
        self._memory.parked.used += size
        self._held.append((self._memory.parked, size))

    async def unpark(self, size: int) -> None:
        assert self.visit
        self.visit.is_parked = False
        await self.hold_body(size)
        parked, held = self._held.pop(0)
        parked.release(held)

    def resize(self, size: int) -> None:
        """For the body and what was made of it. That is in memory already, so this never waits."""
        limit, held = self._held[0]
        size = max(size, _LEAST_PER_REPLY)
        if size != held:
            self._held[0] = limit, size
            limit.release(held - size)

    def release_memory(self) -> None:
        while self._held:
            limit, size = self._held.pop()
            limit.release(size)
        if self._has_large_result:
            self._has_large_result = False
            self._memory.large_results.release(self._memory.large_results.limit)

    def _must_wait(self, host: Host) -> bool:
        parked = self._memory.parked
        if self.visit and not self._goes_first and parked.used > parked.limit:
            has_parked = any(visit.is_parked for visit in host.visits.by_id.values())
            if has_parked or parked.used > _MOST_PARKED * parked.limit:
                return True
        return self._is_out_of_lines()

    def _is_out_of_lines(self) -> bool:
        return self._needs_line and not self._has_line and self._budget.left <= 0

    async def _wait_for_room(self, host: Host) -> None:
        if self._is_out_of_lines():
            await self.wait(host, self._budget.new_waiter())
        else:
            await self._memory.parked.acquire(0)

    def _take_line(self) -> None:
        if self._needs_line and not self._has_line:
            self._budget.take()
            self._has_line = True

    def _start(self, host: Host) -> None:
        if self.visit:
            host.visits.start(self.visit)

    def _give_line_back(self) -> None:
        if self._has_line:
            self._budget.give_back()
            self._has_line = False

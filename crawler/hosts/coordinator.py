"""Gets a worker its hosts, slots and share of max_pages, in rounds.

This one is for a crawl with one worker, who gets all there is. `cluster/` has the other.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from crawler.frontier.catch_up import catch_up
from crawler.frontier.leases import Grant, Usage
from crawler.frontier.seeding import Seeding
from crawler.frontier.store import Store
from crawler.hosts.active import ActiveHosts
from crawler.hosts.budget import PageBudget
from crawler.hosts.host import Host
from crawler.hosts.slots import Slots
from crawler.machine.pace import MachinePace
from crawler.models import CrawlRequest, Fetched
from crawler.policy import pace

if TYPE_CHECKING:
    from crawler.http.dns import Answer
    from crawler.http.fetcher import Fetcher


class Coordinator:
    CLOCK_MARGIN = 0.0  # seconds by which another worker's clock may differ

    def __init__(self, store: Store, fetcher: Fetcher, machine: MachinePace) -> None:
        self._store, self._fetcher, self.machine = store, fetcher, machine
        self.settings, self.now = store.frontier.admission.settings, store.frontier.db.now
        self.hosts = ActiveHosts(self.settings, self.now)
        self.slots = Slots(self.settings, self.now, self.CLOCK_MARGIN)
        self.budget = PageBudget(self.settings.max_pages)

    async def renew(self) -> tuple[Grant, list[Host]]:
        """One round: give back the hosts that are done, and get new ones."""
        usage = self.hosts.usage(has_idle_slots=self.slots.are_mostly_idle)
        for name in usage.released:
            self.slots.forget(name)
        grant = await self._exchange(usage)
        claimed = self.hosts.accept(grant)
        self.slots.set_share(grant.slots)
        self.budget.add(grant.more_quota)
        for name in usage.paces:
            self.slots.update(self.hosts.by_name[name])
        self.slots.priorities.add(claimed)
        self.slots.pass_boost_on()
        return grant, claimed

    def update_sizes(self, sizes: dict[str, tuple[int, int]]) -> None:
        """After a commit, whose links may have made these hosts more urgent."""
        for host in self.hosts.update_sizes(sizes):
            self.slots.update(host)

    async def catch_up(self, seeding: Seeding) -> bool:
        """Once all queues are empty. Says whether there may be more to do."""
        return await self._store.call(catch_up, self._store.frontier, seeding)

    async def look_up(self, host: Host, origin: str) -> tuple[Answer | None, str | None]:
        """Also gives the address whose `per_ip` a request counts against, if any."""
        answer, own = await self._fetcher.look_up(origin), host.origins[origin].settings
        if (own.delay, own.per_host) != (self.settings.delay, self.settings.per_host):
            return answer, None
        return answer, self._fetcher.address_of(origin, answer)

    async def wait_for_other_crawls(self, host: Host, origin: str) -> None:
        """Of this machine. A pause that one of them was given becomes the host's own."""
        longest = host.origins[origin].settings.timeout
        if wait := await self.machine.wait_for_turn(origin, host.pace, longest):
            host.set_pace(pace.paused(host.pace, self.now() + wait, is_resting=False))

    async def must_move(self, host: Host, origin: str) -> bool:
        """To the worker that sends to its address. If so, it is closed."""
        return False

    async def forward(self, request: CrawlRequest) -> Fetched | None:
        """Have the worker that holds its host send it. None if that is for this one to do."""
        return None

    async def serve(
        self, fetch: Callable[[CrawlRequest], Awaitable[Fetched]], take_inbox: Callable[[], None]
    ) -> None:
        """Do what other workers ask for, until it is cancelled."""

    async def _exchange(self, usage: Usage) -> Grant:
        usage.quota = self._quota()
        return await self._store.call_quick(self._store.frontier.renew, usage)

    def _quota(self) -> int:
        return int(self.budget.left) + self.budget.under_way if self.settings.max_pages else 0

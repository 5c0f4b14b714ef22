"""The coordinator of a worker that shares its crawl with others.

Only the worker that holds an IP address sends to it, so `per_ip` holds. An address is leased as a
host is, under a name that no host can have. A host whose address is another worker's moves there.
"""

import asyncio
import random
import secrets
from collections.abc import Awaitable, Callable
from heapq import nsmallest
from typing import cast

import msgspec

from crawler.cluster import forwarding
from crawler.cluster.leases import SharedLeases
from crawler.cluster.rounds import News, Report
from crawler.errors import DisconnectedError
from crawler.frontier.leases import Grant, Usage
from crawler.frontier.seeding import Seeding
from crawler.frontier.store import Store
from crawler.hosts.coordinator import Coordinator
from crawler.hosts.host import Host
from crawler.http.dns import Answer
from crawler.http.fetcher import Fetcher
from crawler.machine.pace import MachinePace
from crawler.models import CrawlRequest, Fetched
from crawler.policy.pace import sent

_ADDRESS = "@"  # begins its name
_POLL = 0.2  # seconds between looks at the lease, or at an address that is on its way out
_BETWEEN_TURNS = 0.02
_MUTUAL_WAIT = (2, 10)  # seconds


class SharedCoordinator(Coordinator):
    CLOCK_MARGIN = 0.05

    def __init__(self, store: Store, fetcher: Fetcher, machine: MachinePace) -> None:
        super().__init__(store, fetcher, machine)
        self._leases = cast(SharedLeases, store.frontier.leases)
        self._addresses: dict[str, set[str]] = {}  # that each host uses
        self._report, self._news = Report(), News()  # for the next round, and from the last
        self._owners: dict[str, asyncio.Future[int | None]] = {}  # that are asked for
        self._replies: dict[str, asyncio.Future[bytes | None]] = {}  # to what we have forwarded
        self._serving: set[str] = set()  # what others have forwarded
        self._has_news = asyncio.Event()
        self._heirs: dict[str, int] = {}
        self._taken_before = 0  # lines, as of the last round
        self._yields_at: float | None = None

    async def catch_up(self, seeding: Seeding) -> bool:
        if has_more := await super().catch_up(seeding):
            await asyncio.sleep(_BETWEEN_TURNS)  # it may be another worker's turn
        return has_more

    async def look_up(self, host: Host, origin: str) -> tuple[Answer | None, str | None]:
        """If another worker holds the address, that must give it up."""
        answer, address = await super().look_up(host, origin)
        if address:
            held = await self.hosts.claim(_ADDRESS + address)
            self._use(held, host)
            gap = self.settings.delay / self.settings.per_ip
            wait = held.pace.last_start + gap + self.CLOCK_MARGIN - self.now()
            if gap and wait > 0:
                await asyncio.sleep(wait)
        return answer, address

    async def must_move(self, host: Host, origin: str) -> bool:
        _, address = await super().look_up(host, origin)
        name = f"{_ADDRESS}{address}"
        while address and name not in self._addresses.get(host.name, ()):
            if name in self._news.recalled:
                await asyncio.sleep(_POLL)  # until it has gone to the worker that wants it
            elif name in self.hosts.by_name:
                self._use(self.hosts.by_name[name], host)
            elif heir := await self._other_holder_of(name):
                self._heirs[host.name] = heir
                host.close()
                return True
        return False

    def _use(self, address: Host, host: Host) -> None:
        """We keep the address for as long as the host. Its `fetches` count such hosts."""
        used = self._addresses.setdefault(host.name, set())
        if address.name not in used:
            used.add(address.name)
            address.begin_use()

    async def forward(self, request: CrawlRequest) -> Fetched | None:
        while forwarding.may_be_forwarded(request) and await self._other_holder_of(request.host):
            key = secrets.token_hex(16)
            self._replies[key] = asyncio.get_running_loop().create_future()
            self._report.forwarded[key] = request.host, msgspec.msgpack.encode(request)
            self.hosts.round_needed.set()
            try:
                if packed := await self._replies[key]:  # none if its holder has let the host go
                    return forwarding.unpack(packed, request)
            finally:
                del self._replies[key]
                self._report.taken_back.append(key)
        return None

    async def serve(
        self, fetch: Callable[[CrawlRequest], Awaitable[Fetched]], take_inbox: Callable[[], None]
    ) -> None:
        async def answer(key: str, packed: bytes) -> None:
            fetched = await fetch(msgspec.msgpack.decode(packed, type=CrawlRequest))
            self._report.replies[key] = forwarding.pack(fetched)
            self.hosts.round_needed.set()

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch_lease())
            while await self._has_news.wait():
                self._has_news.clear()
                if self._news.has_inbox:
                    take_inbox()
                for key in self._news.to_fetch.keys() - self._serving:
                    self._serving.add(key)
                    tasks.create_task(answer(key, self._news.to_fetch[key]))

    async def _watch_lease(self) -> None:
        """A call to the database may hang on a dead network, yet requests must stop."""
        while self._leases.is_held():
            await asyncio.sleep(_POLL)
        raise DisconnectedError("this worker's lease could not be renewed")

    async def _other_holder_of(self, name: str) -> int | None:
        """The worker that holds a host or an address. If none does, we claim it."""
        if name in self.hosts.by_name:
            return None
        if name not in self._owners:
            self._owners[name] = asyncio.get_running_loop().create_future()
            self.hosts.round_needed.set()
        return await asyncio.shield(self._owners[name])

    async def _exchange(self, usage: Usage) -> Grant:
        report, self._report = self._report, Report()
        self._fill_in(usage, report)
        grant, news = await self._store.call(self._ask_database, usage, report)
        self._news = news
        self._has_news.set()
        self._serving -= report.replies.keys()
        for key, reply in news.replies.items():
            if (waiter := self._replies.get(key)) and not waiter.done():
                waiter.set_result(reply)
        self._hand_over(news)
        for name, owner in (dict.fromkeys(h.name for h in grant.claimed) | news.owners).items():
            if asked := self._owners.pop(name, None):
                asked.set_result(owner)
        return grant

    def _ask_database(self, usage: Usage, report: Report) -> tuple[Grant, News]:
        grant, news = self._leases.exchange(usage, report)
        self._store.frontier.scope_seeds.update(grant.counts)  # before any page of its new hosts
        return grant, news

    def _fill_in(self, usage: Usage, report: Report) -> None:
        for name, pace in usage.released.items():
            for used in self._addresses.pop(name, ()):
                address = self.hosts.by_name[used]
                address.pace = sent(address.pace, max(pace.last_start, address.pace.last_start))
                address.end_use()
            if name in self._heirs:
                report.heirs[name] = self._heirs.pop(name)
        report.asked_for = list(self._owners)

        hosts = [host for host in self.hosts.by_name.values() if host.name[0] != _ADDRESS]
        in_flight = self.slots.scheduler.stats().running
        staying = [host.pace for host in hosts if not host.is_closed]
        soon = self.now() + 1  # a host that is paused needs no share of slots or quota
        report.hosts, report.slots = len(staying), max(self.slots.granted, in_flight)
        report.demand = sum(pace.per_host for pace in staying if pace.ready_at <= soon)
        report.demand += sum(1 for host in hosts if host.is_closed and host.fetches)
        if self.settings.max_pages:
            budget = self.budget
            lately, self._taken_before = budget.taken - self._taken_before, budget.taken
            wanted = min(report.demand, 1 + in_flight + len(budget.waiters)) + 2 * lately
            if not self._news.is_alone:  # what it cannot use soon is for the others
                budget.left = min(budget.left, wanted)
            usage.quota, report.wanted_quota = self._quota(), wanted + budget.under_way

    def _hand_over(self, news: News) -> None:
        hosts = self.hosts.by_name
        names = set(news.recalled)
        users = [name for name, used in self._addresses.items() if used & names]
        recalled = [hosts[name] for name in news.recalled + users if name in hosts]
        movable = filter(self._is_movable, reversed(hosts.values()))
        for host in nsmallest(news.surplus, movable, key=_visits_started) + recalled:
            host.close()
        # Two workers' pages may each need a host that the other holds. Chance picks who yields.
        if not (recalled and self.hosts.wanted):
            self._yields_at = None
        elif self._yields_at is None:
            self._yields_at = self.now() + random.uniform(*_MUTUAL_WAIT)
        elif self.now() > self._yields_at:
            self._yields_at = None
            for host in recalled:
                host.visits.cancel(lambda visit: visit.is_parked)

    def _is_movable(self, host: Host) -> bool:
        """One that shares its address would only come back."""
        used = self._addresses.get(host.name, ())
        is_tied = any(self.hosts.by_name[name].fetches > 1 for name in used)
        return not (host.is_closed or is_tied or host.name[0] == _ADDRESS)


def _visits_started(host: Host) -> int:
    """It cannot be handed over until they are saved."""
    return sum(visit.is_started for visit in host.visits.by_id.values())

"""The hosts that this worker holds. Memory holds only so many, and the rest take turns."""

from __future__ import annotations

import asyncio
import contextlib
import random
from heapq import nsmallest
from itertools import islice

from crawler.engine import addresses
from crawler.engine.host import Host
from crawler.engine.store import Store, rest_after
from crawler.frontier.leases import Grant, Usage
from crawler.frontier.queues import Refill
from crawler.models import Request
from crawler.policy.pace import Pace

_PREFETCHED_IN_ALL = 20_000
_MOST_PREFETCHED = 128  # for one host
_USUAL_HOSTS = 3_000
_MOST_HOSTS = 10_000  # while the usual number cannot keep the slots busy
_STAY = 60  # seconds after which a host makes room for one that waits
_LOOKED_AT = 100  # hosts in one round, for those that have stayed so long
CLOCK_MARGIN = 0.05  # seconds, for readings of a shared database's clock
_MUTUAL_WAIT = (2, 10)  # seconds
_POLL = 0.2  # seconds between looks at what other workers have done


class ActiveHosts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.settings, self.now = store.frontier.admission.settings, store.frontier.db.now
        self.by_name: dict[str, Host] = {}
        self.counts: dict[str, int] = {}  # of the whole crawl, as of the last round
        self.is_full = False  # max_pages is reached
        self.is_closed = False
        self._unsaved: set[Host] = set()
        self._released: dict[str, Pace] = {}  # until the database has taken them back
        self._wanted: dict[str, asyncio.Event] = {}
        self._asked_for: dict[str, asyncio.Future[int | None]] = {}
        self._addresses = addresses.Addresses()
        self._heirs: dict[Host, int] = {}
        self._changed = asyncio.Event()
        self._round_began = 0.0
        self._yields_at: float | None = None

    @property
    def is_idle(self) -> bool:
        return not any(host.has_visits for host in self.by_name.values())

    async def begin_fetch(self, name: str) -> Host:
        """Holds the host until its `end_fetch`, and first claims it if we do not have it."""
        while (host := self.by_name.get(name)) is None:
            await self._want(name)
        host.fetches += 1
        return host

    async def other_holder_of(self, name: str) -> int | None:
        """The worker that holds a host or an address. If none does, we claim it."""
        if name in self.by_name or name in self._addresses.by_name:
            return None
        if name not in self._asked_for:
            self._asked_for[name] = asyncio.get_running_loop().create_future()
            self._changed.set()
        return await asyncio.shield(self._asked_for[name])

    async def hold_address(self, address: str, host: Host, *, may_move: bool) -> None:
        """If another worker holds it, the host moves there, or else that worker must give it up."""
        name = addresses.name_of(address)
        while not (held := self._addresses.by_name.get(name)) or (
            may_move and held.is_recalled and host not in held.hosts
        ):
            if held:
                await asyncio.sleep(_POLL)  # until it has gone to the worker that wants it
            elif not may_move:
                await self._want(name)
            elif heir := await self.other_holder_of(name):
                self._heirs[host] = heir
                host.close()
                raise asyncio.CancelledError
        if host not in held.hosts:
            self._addresses.use(name, host)
        gap = self.settings.delay / self.settings.per_ip
        if gap and (wait := held.last_start + gap + CLOCK_MARGIN - self.now()) > 0:
            await asyncio.sleep(wait)

    def renew_soon(self) -> None:
        self._changed.set()

    async def load(self, name: str, held: list[int], count: int) -> list[Request]:
        return await self._store.queue_of(Refill(name, held, count))

    def prefetch_size(self, per_host: int) -> int:
        share = min(_PREFETCHED_IN_ALL // len(self.by_name), _MOST_PREFETCHED)
        return max(share, 2 * min(per_host, self.settings.concurrency))

    def save_soon(self, host: Host) -> None:
        """Have the next round store its pace, and give it back if it is done."""
        self._unsaved.add(host)
        self._changed.set()

    def update_sizes(self, sizes: dict[str, tuple[int, int]]) -> None:
        """After a commit."""
        for name, (queued, pages) in sizes.items():
            if host := self.by_name.get(name):
                host.set_size(queued, pages)
        if not sizes or sizes.keys() - self.by_name.keys() or self.settings.max_pages:
            self._changed.set()

    def usage(self, *, has_idle_slots: bool) -> Usage:
        """Begins a round."""
        self._changed.clear()
        self._round_began = asyncio.get_running_loop().time()
        usage = Usage(wanted=list(self._wanted), asked_for=list(self._asked_for))
        for host in self._unsaved:
            if self.by_name.get(host.name) is not host:
                continue
            if host.is_finished and not host.fetches:
                usage.released[host.name] = self.by_name.pop(host.name).pace
                self._addresses.drop(host)
                if host in self._heirs:
                    usage.heirs[host.name] = self._heirs.pop(host)
            else:
                usage.paces[host.name] = host.pace
        usage.released |= self._addresses.take_unused()
        self._unsaved, self._released = set(), usage.released
        usage.room = max(0, (_MOST_HOSTS if has_idle_slots else _USUAL_HOSTS) - len(self.by_name))
        if self.settings.database:
            hosts = self.by_name.values()
            staying = [host.pace for host in hosts if not host.is_closed]
            soon = self.now() + 1  # a host that is paused needs no share of slots or quota
            usage.hosts = len(staying)
            usage.demand = sum(pace.per_host for pace in staying if pace.ready_at <= soon)
            usage.demand += sum(1 for host in hosts if host.is_closed and host.fetches)
        return usage

    def accept(self, grant: Grant) -> list[Host]:
        """Ends a round. Returns the hosts that are new."""
        self.counts, self._released = grant.counts, {}
        if grant.is_full and not self.is_full:
            self.is_full = True
            for host in self.by_name.values():
                host.cancel_waiting(only_new=True)
        recalled = [self.by_name[name] for name in grant.recalled if name in self.by_name]
        recalled += [host for name in grant.recalled for host in self._addresses.recall(name)]
        for host in [*self._to_hand_over(grant), *recalled]:
            host.close()
        self._break_deadlock(recalled)
        claimed = []
        for stored in grant.claimed:
            if addresses.is_address(stored.name):
                self._addresses.add(stored)
            else:
                claimed.append(host := Host(stored, self))
                self.by_name[host.name] = host
                if self.is_closed:
                    host.close()
            if wanted := self._wanted.pop(stored.name, None):
                wanted.set()
            if asked := self._asked_for.pop(stored.name, None):
                asked.set_result(None)
        for name, owner in grant.owners.items():
            self._asked_for.pop(name).set_result(owner)
        if grant.has_more_hosts:
            self._changed.set()
        return claimed

    async def wait_for_change(self) -> None:
        await rest_after(self._round_began)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_POLL):
                await self._changed.wait()

    def close_all(self) -> None:
        self.is_closed = True
        self._changed.set()
        for host in self.by_name.values():
            host.close()

    def paces(self) -> dict[str, Pace]:
        return self._released | {name: host.pace for name, host in self.by_name.items()}

    async def _want(self, name: str) -> None:
        self._changed.set()
        await self._wanted.setdefault(name, asyncio.Event()).wait()

    def _break_deadlock(self, recalled: list[Host]) -> None:
        """Two workers' pages may each need a host that the other holds. Chance picks who yields."""
        if not (recalled and self._wanted):
            self._yields_at = None
        elif self._yields_at is None:
            self._yields_at = self.now() + random.uniform(*_MUTUAL_WAIT)
        elif self.now() > self._yields_at:
            self._yields_at = None
            for host in recalled:
                host.cancel_rendering()

    def _to_hand_over(self, grant: Grant) -> list[Host]:
        staying = (host for host in reversed(self.by_name.values()) if not host.is_closed)
        movable = (host for host in staying if not self._addresses.is_tied(host))
        leaving = nsmallest(grant.surplus, movable, key=lambda host: host.visits_started)
        if grant.is_crowded:
            for host in list(islice(self.by_name.values(), _LOOKED_AT)):
                self.by_name[host.name] = self.by_name.pop(host.name)  # others are next
                # A host that is failing stays, or its tries would be counted anew for ever.
                is_healthy = host.pace.successes and not host.pace.failures
                if is_healthy and self.now() > host.claimed_at + _STAY:
                    leaving.append(host)
        return leaving

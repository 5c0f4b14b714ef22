"""The hosts that this worker holds. Memory holds only so many, and the rest take turns."""

import asyncio
import contextlib
from collections.abc import Callable
from itertools import islice

from crawler.frontier.leases import Grant, Usage
from crawler.frontier.store import rest_after
from crawler.hosts.host import Host
from crawler.policy.pace import Pace
from crawler.settings.config import Settings

_USUAL_HOSTS = 3_000
_MOST_HOSTS = 10_000  # while the usual number cannot keep the slots busy
_STAY = 60  # seconds after which a host makes room for one that waits
_LOOKED_AT = 100  # hosts in one round, for those that have stayed so long
_POLL = 0.2  # seconds between rounds, at most


class ActiveHosts:
    def __init__(self, settings: Settings, now: Callable[[], float]) -> None:
        self.settings, self.now = settings, now
        self.by_name: dict[str, Host] = {}
        self.counts: dict[str, int] = {}  # of the whole crawl, as of the last round
        self.is_full = False  # max_pages is reached
        self.is_closed = False
        self.wanted: dict[str, asyncio.Event] = {}  # each is set once its name is claimed
        self.round_needed = asyncio.Event()
        self._unsaved: set[Host] = set()
        self._released: dict[str, Pace] = {}  # until the database has taken them back
        self._round_began = 0.0

    @property
    def is_idle(self) -> bool:
        return not any(host.visits.by_id for host in self.by_name.values())

    def has_at_most_visits(self, count: int) -> bool:
        hosts = self.by_name.values()  # thousands are not counted, as nearly each has a visit
        return len(hosts) <= count and sum(len(host.visits.by_id) for host in hosts) <= count

    async def claim(self, name: str) -> Host:
        while name not in self.by_name:
            await self.want(name)
        return self.by_name[name]

    async def want(self, name: str) -> None:
        self.round_needed.set()
        await self.wanted.setdefault(name, asyncio.Event()).wait()

    def update_sizes(self, sizes: dict[str, tuple[int, int]]) -> list[Host]:
        """Given each one's queued URLs and lines. Returns those of them that we hold."""
        held = [self.by_name[name] for name in sizes if name in self.by_name]
        for host in held:
            host.queued, host.pages = sizes[host.name]
            host.visits.has_moved_on = True
            host.visits.changed.set()
        if not sizes or len(held) < len(sizes) or self.settings.max_pages:
            self.round_needed.set()
        return held

    def usage(self, *, has_idle_slots: bool) -> Usage:
        """Begins a round."""
        self.round_needed.clear()
        self._round_began = asyncio.get_running_loop().time()
        usage = Usage(wanted=list(self.wanted))
        for host in self._unsaved:
            if self.by_name.get(host.name) is not host:
                continue
            if host.is_finished and not host.fetches:
                usage.released[host.name] = self.by_name.pop(host.name).pace
            else:
                usage.paces[host.name] = host.pace
        self._unsaved, self._released = set(), usage.released
        most = _MOST_HOSTS if has_idle_slots else _USUAL_HOSTS
        usage.more_hosts = max(0, most - len(self.by_name))
        return usage

    def accept(self, grant: Grant) -> list[Host]:
        """Ends a round. Returns the hosts that are new."""
        self.counts, self._released = grant.counts, {}
        if grant.is_full and not self.is_full:
            self.is_full = True
            for host in self.by_name.values():
                host.visits.cancel(lambda visit: visit.request.is_new and not visit.is_started)
        if grant.is_crowded:
            self._make_room()
        claimed = [Host(each, self.settings, self.now, self._save_soon) for each in grant.claimed]
        for host in claimed:
            self.by_name[host.name] = host
            host.is_closed |= self.is_closed
            if wanted := self.wanted.pop(host.name, None):
                wanted.set()
        if grant.has_more_hosts:
            self.round_needed.set()
        return claimed

    async def wait_for_change(self) -> None:
        await asyncio.sleep(rest_after(self._round_began))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_POLL):
                await self.round_needed.wait()

    def close_all(self) -> None:
        self.is_closed = True
        self.round_needed.set()
        for host in self.by_name.values():
            host.close()

    def paces(self) -> dict[str, Pace]:
        return self._released | {name: host.pace for name, host in self.by_name.items()}

    def _save_soon(self, host: Host) -> None:
        """Have the next round store its pace, and give it back if it is done."""
        self._unsaved.add(host)
        self.round_needed.set()

    def _make_room(self) -> None:
        for host in list(islice(self.by_name.values(), _LOOKED_AT)):
            self.by_name[host.name] = self.by_name.pop(host.name)  # others are next
            # One that fails or has replies held stays, or that would be judged anew for ever.
            has_held = any(visit.waits_on for visit in host.visits.by_id.values())
            is_healthy = host.pace.successes and not (host.pace.failures or has_held)
            if is_healthy and self.now() > host.claimed_at + _STAY:
                host.close()

"""The only calls to the scheduler: who may send now, and which host goes first."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable

from crawler.hosts.host import Host
from crawler.hosts.priority import Priorities
from crawler.settings.config import Settings
from scheduler import Scheduler

_RESERVE = 0.05  # seconds for which one slot may wait for the host that has most left to do
_SLOTS_TO_SPARE_ONE = 8
_FIRST = 0.001  # ahead of its host's next URL, but not of other hosts


class Slots:
    def __init__(self, settings: Settings, now: Callable[[], float], margin: float) -> None:
        self.scheduler = Scheduler(
            settings.concurrency,
            per_key=settings.per_host,
            delay=settings.delay,
            per_group=settings.per_ip * settings.per_host,
            group_delay=settings.delay / settings.per_ip,
            manual_start=True,
            reserve=_RESERVE if settings.concurrency >= _SLOTS_TO_SPARE_ONE else 0,
        )
        self.granted = 0  # our share of `concurrency`
        self._now, self._margin = now, margin
        self._users: Counter[Host] = Counter()  # waiting for a slot, or in one
        self._configured: dict[str, tuple[int, float, float]] = {}
        self.priorities = Priorities[Host](settings.concurrency)

    def take(
        self, host: Host, address: str | None, *, goes_first: bool
    ) -> contextlib.AbstractAsyncContextManager[None]:
        """Inside, call the scheduler's `started` or `skipped`. Afterwards, call `leave`."""
        self._users[host] += 1
        self.update(host)
        return self.scheduler.slot(host.name, priority=_FIRST if goes_first else 0, group=address)

    def leave(self, host: Host) -> None:
        self._users[host] -= 1
        if not self._users[host]:
            del self._users[host]

    def forget(self, name: str) -> None:
        """A host that this worker has given back."""
        if self._configured.pop(name, None):
            self.scheduler.reset(name)

    def update(self, host: Host) -> None:
        """Tell the scheduler of a host's pace and priority, if it has a request there."""
        if host not in self._users:
            return
        pace, name = host.pace, host.name
        if pace.is_off_limits:  # let those who wait find that out
            self._configured[name] = pace.per_host, 0, 0
            self.scheduler.configure(name, delay=0)
            self.scheduler.resume(name)
            return
        until = pace.paused_until
        if name not in self._configured:  # the scheduler may not know of its last request
            margin = self._margin if pace.last_start <= host.claimed_at else 0
            until = max(until, pace.last_start + pace.gap + margin)
        if until and until > self._now():
            self.scheduler.pause(name, max(0, until - self._now()))
        wanted = pace.per_host, pace.gap, round(self.priorities.of(host))
        if self._configured.get(name) != wanted:
            self._configured[name] = wanted
            self.scheduler.configure(name, limit=wanted[0], delay=wanted[1], priority=wanted[2])

    @property
    def are_mostly_idle(self) -> bool:
        return 2 * self.scheduler.stats().running < self.granted

    def is_paused(self, host: Host) -> bool:
        return host.pace.paused_until > self._now() + self._margin + 0.01

    def set_share(self, slots: int) -> None:
        self.granted = slots
        if slots:
            self.scheduler.limit = slots
            self.scheduler.resume()
        else:
            self.scheduler.pause()

    def pass_boost_on(self) -> None:
        for host in self.priorities.pass_boost_on(self._now()):
            self.update(host)

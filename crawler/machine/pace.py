"""One run's part in the pace that all of the user's crawls keep together.

The turn is checked and recorded under the lock just before a request is written, since a time that
was booked is not the time of the write. The time is recorded again once it is written.
"""

import asyncio
import math
import secrets
import time
from collections.abc import Callable

from crawler import urls
from crawler.machine import entries
from crawler.machine.entries import Asker, Entry
from crawler.machine.table import Table
from crawler.policy.pace import Pace

_LOOK = 0.2  # seconds between looks, while it waits or if it has no delay
_MOST_SITES = 10_000


def now() -> float:
    return time.time()


class MachinePace:
    def __init__(self, *, obeys_robots: bool, is_get: bool) -> None:
        self.is_get = is_get  # its caller waits for one page
        self._table, self._id, self._obeys_robots = Table(), secrets.randbits(64), obeys_robots
        self._waiting_since: dict[str, float] = {}  # by site
        self._free_until: dict[str, float] = {}  # by origin, for a crawl with no delay

    def wait_for(self, origin: str, pace: Pace, *, is_writing: bool = False) -> float:
        """Seconds until its turn. If that is 0, `is_writing` takes the turn."""
        if self._is_free(origin, pace):
            return 0.0
        site, wait = urls.site_of(origin), 0.0
        asker = self._asker(site, pace)
        if not (is_writing or entries.wait_for(self._table.read(site), asker, now())):
            return 0.0  # the usual case, which needs no lock

        def change(entry: Entry) -> Entry:
            nonlocal wait
            moment = now()
            entry = entries.on_clock(entry, moment)
            if wait := entries.wait_for(entry, asker, moment):
                self._waiting_since[site] = asker.since
                return entries.claimed(entry, asker, moment)
            return entries.written(entry, asker, moment, is_done=False) if is_writing else entry

        self._table.change(site, change)
        return wait

    async def wait_for_turn(self, origin: str, pace: Pace, longest: float) -> float:
        """Returns the rest of a pause, or a wait that is over `longest`, without waiting."""
        site = urls.site_of(origin)
        while wait := self.wait_for(origin, pace):
            waited = now() - self._waiting_since[site] if self.is_get else 0
            if waited + wait > longest:
                return waited + wait
            if entries.pause_left(self._table.read(site), now()) > _LOOK:
                return wait
            await asyncio.sleep(min(wait, _LOOK))
        return 0.0

    def note_written(self, origin: str, pace: Pace) -> None:
        if not self._is_free(origin, pace):
            site = urls.site_of(origin)
            asker = self._asker(site, pace)
            self._table.change(site, lambda old: entries.written(old, asker, now(), is_done=True))
            self._waiting_since.pop(site, None)

    def note_crawl_delay(self, origin: str, seconds: float, *, is_fetched: bool) -> None:
        """If its robots.txt was fetched just now, it runs from that request."""

        def change(entry: Entry) -> Entry:
            if is_fetched and seconds and entry.writer != self._id:
                entry = entry._replace(written_at=now(), writer=0)
            return entry._replace(crawl_delay=seconds)

        site = urls.site_of(origin)
        if self._obeys_robots and (seconds or self._table.read(site).crawl_delay):
            self._table.change(site, change)

    def note_pause(self, origin: str, until: float, clock: Callable[[], float]) -> None:
        """It must not end after the run's own pause, or the request that is first would be last."""
        began, seconds = now(), until - clock()
        self._table.change(urls.site_of(origin), lambda old: entries.paused(old, seconds, began))

    def close(self) -> None:
        self._table.close()

    def _is_free(self, origin: str, pace: Pace) -> bool:
        """It has no delay, and the site has asked for none. That is looked up only now and then."""
        if pace.delay or pace.crawl_delay:
            return False
        moment = now()
        if not moment < self._free_until.get(origin, 0) <= moment + _LOOK:
            entry = self._table.read(urls.site_of(origin))
            if entries.pause_left(entry, moment) > 0 or (entry.crawl_delay and self._obeys_robots):
                return False
            if len(self._free_until) > _MOST_SITES:
                self._free_until.clear()
            self._free_until[origin] = moment + _LOOK
        return True

    def _asker(self, site: str, pace: Pace) -> Asker:
        crawl_delay = pace.crawl_delay if self._obeys_robots else None
        since = min(self._waiting_since.get(site, math.inf), now())
        return Asker(self._id, max(pace.delay, pace.crawl_delay), crawl_delay, since)

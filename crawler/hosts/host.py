"""A host that this worker holds, and the pace at which it may be asked."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain

from msgspec.structs import replace

from crawler.frontier.reader import StoredHost
from crawler.hosts.turns import Turns
from crawler.hosts.visits import Visits
from crawler.models import Kind, QueuedRequest
from crawler.policy import pace
from crawler.policy.pace import Pace
from crawler.settings.config import Settings


@dataclass(slots=True)
class Origin:
    settings: Settings
    crawl_delay: float | None = None
    upcoming: deque[QueuedRequest] = field(default_factory=deque)  # the head of its queue
    allowed_until: dict[str, float] = field(default_factory=dict)  # by robots.txt, for those URLs


class Host:
    def __init__(
        self,
        stored: StoredHost,
        settings: Settings,
        now: Callable[[], float],
        save_soon: Callable[[Host], None],
    ) -> None:
        self.name, self.queued, self.pages, stored_pace = stored
        self._settings, self._now, self._save_soon = settings, now, save_soon
        self.claimed_at = self.served_at = now()
        self.pace = pace.on_clock(stored_pace, self.claimed_at)
        self.page_limit = settings.max_pages_per_host
        self.origins: dict[str, Origin] = {}
        self.visits = Visits()
        self.turns = Turns(self.visits)
        self.fetches = 0  # under way, also those that are no visit
        self.is_closed = bool(self.pace.set_aside)  # it starts no more visits
        self.is_finished = False  # and those that it had have ended

    def begin_use(self) -> None:
        """The worker keeps it until `end_use`, as for the length of a fetch."""
        self.fetches += 1

    def end_use(self) -> None:
        self.fetches -= 1
        if not self.fetches:
            self.visits.changed.set()
            if self.is_finished:
                self._save_soon(self)

    def origin(self, name: str) -> Origin:
        """From now on, its limits count for the whole host too."""
        if name not in self.origins:
            self.origins[name] = Origin(self._settings.at(name))
            each = [origin.settings for origin in self.origins.values()]
            self.page_limit = min(settings.max_pages_per_host for settings in each)
            self.set_pace(pace.limited(self.pace, each))
        return self.origins[name]

    def set_pace(self, new: Pace) -> None:
        old, self.pace = self.pace, pace.checked(new, self._now())
        if pace.must_be_saved(old, self.pace):
            self._save_soon(self)
        if self.pace.set_aside:
            self.close()

    def set_crawl_delay(self, origin: Origin, seconds: float) -> None:
        if origin.crawl_delay == seconds or not origin.settings.robots:
            return
        # The stored delay may be another origin's, so only a file that has changed can lower it.
        stored = self.pace.crawl_delay if origin.crawl_delay is None else 0.0
        origin.crawl_delay = seconds
        longest = max(each.crawl_delay or 0.0 for each in self.origins.values())
        self.set_pace(replace(self.pace, crawl_delay=max(stored, longest)))

    @property
    def has_pages_to_fetch(self) -> bool:
        under_way = (visit.request for visit in self.visits.by_id.values())
        requests = chain(under_way, *(origin.upcoming for origin in self.origins.values()))
        return any(request.kind <= Kind.PAGE for request in requests)

    def close(self) -> None:
        """The URLs that were not sent are still in the frontier's queue."""
        self.is_closed = True
        self.visits.cancel(lambda visit: not visit.is_started)
        self.visits.wake()

    def finish(self) -> None:
        """Its lease goes back, once no fetch needs it."""
        self.is_closed = self.is_finished = True
        self._save_soon(self)

"""A host that this worker holds: the head of its queue, its visits and its pace."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from crawler import urls
from crawler.config import Settings
from crawler.engine.history import History, Wake
from crawler.frontier.reader import StoredHost
from crawler.models import Kind, Request
from crawler.policy import pace
from crawler.policy.pace import Pace

if TYPE_CHECKING:
    from crawler.engine.hosts import ActiveHosts

_ROUTES_AT_ONCE = 4  # they wait for no slot, and would all start before any is found barren


class Host:
    """Iterate over it for its requests. That ends when it has none left, or is closed."""

    def __init__(self, stored: StoredHost, hosts: ActiveHosts) -> None:
        self.name, self.queued, self.pages = stored.name, stored.queued, stored.pages
        self.claimed_at = self.served_at = hosts.now()
        self.fetches = 0  # under way, also for other hosts' robots.txt
        self.is_closed = False  # it starts no more visits
        self.is_finished = False  # and those that it had have ended
        self._histories: dict[str, History] = {}  # by origin
        self._hosts = hosts
        self._page_limit = hosts.settings.max_pages_per_host
        self._settings: dict[str, Settings] = {}  # these three by origin
        self._crawl_delays: dict[str, float] = {}
        self._prefetched: dict[str, deque[Request]] = {}
        self._has_passed_over = False  # some URLs that go last, and no visit has moved on since
        self._next_up: dict[str, Request] = {}  # each origin's visit that has had no slot yet
        self._visits: dict[int, tuple[Request, asyncio.Task[None]]] = {}  # until they are saved
        self._started: set[int] = set()  # the visits that closing does not cancel
        self._changed = asyncio.Event()
        self._checks: list[str] = []  # what each waits for; they hold back new visits
        self._held: set[asyncio.Future[Wake]] = set()  # visits that wait for other replies
        self._in_browser: set[asyncio.Task[Any]] = set()  # visits that need other hosts to end
        self._routes_at_once = 1  # until their document has been fetched
        self.pace = stored.pace

    async def __aenter__(self) -> Self:
        if self.pace.set_aside:  # it was claimed for another host's robots.txt
            self.close()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.is_closed = self.is_finished = True
        self._hosts.save_soon(self)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Request:
        while not self.is_closed:
            self._changed.clear()
            if count := self._refill_count():
                await self._refill(count)
            elif request := self._take_next():
                return request
            elif self._visits or (self.fetches and not self._prefetched):
                held = sum(not woken.done() for woken in self._held)
                if held == len(self._visits) and not self.waits_for:
                    self._wake_held(Wake.STALLED)
                await self._changed.wait()
            elif self._prefetched:  # which a limit holds back
                self.set_pace(pace.at_limit(self.pace, is_full=self._hosts.is_full))
            else:
                break
        raise StopAsyncIteration

    def track(self, request: Request, visit: asyncio.Task[None]) -> None:
        self._visits[request.id] = request, visit
        self._next_up[urls.origin_of(request.url)] = request
        visit.add_done_callback(lambda _: self.mark_saved(request))

    def mark_started(self, request: Request) -> None:
        """It has its slot, or needs none. The next request of its origin may line up."""
        self._started.add(request.id)
        self._end_next_up(request)

    def mark_waiting(self, request: Request) -> None:
        """It must wait for another slot. If the host is closed, its visit ends here."""
        self._started.discard(request.id)
        if self.is_closed:
            raise asyncio.CancelledError

    def mark_saved(self, request: Request) -> None:
        if request.id in self._visits and self._visits[request.id][0] is request:
            del self._visits[request.id]
            if urls.is_route(request.url):
                self._routes_at_once = _ROUTES_AT_ONCE
            self._started.discard(request.id)
            self._end_next_up(request)

    async def hold(self, woken: asyncio.Future[Wake]) -> Wake:
        """A visit waits for what the host's other replies show. It is woken if none can come."""
        if self.is_closed:
            return Wake.CLOSED
        self._held.add(woken)
        self._changed.set()
        try:
            return await woken
        finally:
            self._held.remove(woken)

    @contextlib.contextmanager
    def waiting_for(self, waits_for: str) -> Iterator[None]:
        self._checks.append(waits_for)
        try:
            yield
        finally:
            self._checks.remove(waits_for)
            self._changed.set()

    @contextlib.contextmanager
    def rendering(self) -> Iterator[None]:
        visit = asyncio.current_task()
        assert visit
        self._in_browser.add(visit)
        try:
            yield
        finally:
            self._in_browser.remove(visit)

    def cancel_rendering(self) -> None:
        for visit in self._in_browser:
            visit.cancel()

    def end_fetch(self) -> None:
        self.fetches -= 1
        if not self.fetches:
            self._changed.set()
            if self.is_finished:
                self._hosts.save_soon(self)

    def set_size(self, queued: int, pages: int) -> None:
        self.queued, self.pages = queued, pages
        self._has_passed_over = False
        self._changed.set()

    def set_pace(self, new: Pace) -> None:
        old, self.pace = self.pace, pace.checked(new, self._hosts.now())
        if pace.must_be_saved(old, self.pace):
            self._hosts.save_soon(self)
        if self.pace.set_aside:
            self.close()

    def settings_for(self, origin: str) -> Settings:
        """From now on, its limits count for the whole host too."""
        if origin not in self._settings:
            self._settings[origin] = self._hosts.settings.at(origin)
            each = self._settings.values()
            self._page_limit = min(settings.max_pages_per_host for settings in each)
            self.set_pace(pace.limited(self.pace, each))
        return self._settings[origin]

    def history_of(self, url: str) -> History:
        origin = urls.origin_of(url)
        if origin not in self._histories:
            self._histories[origin] = History(origin)
        return self._histories[origin]

    def set_crawl_delay(self, origin: str, seconds: float) -> None:
        if self._crawl_delays.get(origin) == seconds or not self.settings_for(origin).robots:
            return
        # The stored delay may be another origin's, so only a file that has changed can lower it.
        stored = 0.0 if origin in self._crawl_delays else self.pace.crawl_delay
        self._crawl_delays[origin] = seconds
        self.set_pace(replace(self.pace, crawl_delay=max(stored, *self._crawl_delays.values())))

    def upcoming(self, origin: str) -> Iterable[Request]:
        return self._prefetched.get(origin, ())

    @property
    def waits_for(self) -> str | None:
        return self._checks[-1] if self._checks else None

    @property
    def has_pages_to_fetch(self) -> bool:
        under_way = (request for request, _ in self._visits.values())
        requests = chain(under_way, *self._prefetched.values())
        return any(request.kind <= Kind.PAGE for request in requests)

    @property
    def has_visits(self) -> bool:
        return bool(self._visits)

    @property
    def visits_started(self) -> int:
        """Those that have had their slot and are not saved. It cannot be handed over yet."""
        return len(self._started)

    def close(self) -> None:
        """The URLs that were not sent are still in the frontier's queue."""
        self.is_closed = True
        self._prefetched.clear()
        self.cancel_waiting(only_new=False)
        self._wake_held(Wake.CLOSED)

    def cancel_waiting(self, *, only_new: bool) -> None:
        for request, visit in self._visits.values():
            if request.id not in self._started and (request.is_new or not only_new):
                visit.cancel()
        self._changed.set()

    def _wake_held(self, reason: Wake) -> None:
        for woken in self._held:
            if not woken.done():
                woken.set_result(reason)

    def _refill_count(self) -> int:
        if self._has_passed_over:
            return 0
        prefetched = sum(map(len, self._prefetched.values()))
        size = self._hosts.prefetch_size(self.pace.per_host)
        if 2 * prefetched > size or self.queued <= prefetched + len(self._visits):
            return 0
        return size - prefetched

    async def _refill(self, count: int) -> None:
        held = [request.id for queue in self._prefetched.values() for request in queue]
        held += self._visits
        self._has_passed_over = True  # now, since a visit may move on during the load
        requests = await self._hosts.load(self.name, held, count)
        if not requests:
            self.queued = min(self.queued, len(held))  # another worker has taken some out
        due = self._due_among(requests)
        if len(due) == len(requests):
            self._has_passed_over = False
        for request in due:
            origin = urls.origin_of(request.url)
            self.settings_for(origin)
            self._prefetched.setdefault(origin, deque()).append(request)

    def _due_among(self, loaded: list[Request]) -> list[Request]:
        """Those that go last wait for the others' links, and then come a few at a time."""
        due = [request for request in loaded if request.trap or not request.goes_last]
        last = [request for request in loaded if request.goes_last and not request.trap]
        if not last:
            return due
        waiting = [*due, *chain(*self._prefetched.values())]
        under_way = [request for request, _ in self._visits.values()]
        if not all(request.goes_last for request in waiting + under_way):
            return due
        room = self.pace.per_host - sum(not request.trap for request in waiting)
        return due + last[: max(room, 0)]

    def _take_next(self) -> Request | None:
        if (self.pace.may_be_down or self.waits_for) and self._visits:
            return None  # the URLs that have failed settle that before more are spent on it
        for origin, queue in self._prefetched.items():
            if urls.is_route(queue[0].url) and len(self._visits) >= self._routes_at_once:
                continue
            if origin not in self._next_up and (not queue[0].is_new or self._has_room()):
                request = queue.popleft()
                if not queue:
                    del self._prefetched[origin]
                return request
        return None

    def _has_room(self) -> bool:
        """For one more line. Pages that have theirs already may be fetched again in any case."""
        if self._hosts.is_full:
            return False
        if self.pages + len(self._visits) < self._page_limit:
            return True
        under_way = sum(request.is_new for request, _ in self._visits.values())
        return self.pages + under_way < self._page_limit

    def _end_next_up(self, request: Request) -> None:
        origin = urls.origin_of(request.url)
        if self._next_up.get(origin) is request:
            del self._next_up[origin]
        self._has_passed_over = False
        self._changed.set()

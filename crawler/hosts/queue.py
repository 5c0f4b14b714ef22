"""The head of a host's queue, and which of its URLs goes next."""

from collections.abc import AsyncIterator

from crawler import urls
from crawler.frontier.queues import Refill
from crawler.frontier.store import Store
from crawler.hosts.active import ActiveHosts
from crawler.hosts.host import Host, Origin
from crawler.hosts.visits import Visit
from crawler.models import QueuedRequest
from crawler.policy import pace

_LOADED_IN_ALL = 20_000
_MOST_LOADED = 128  # for one host
_WAITING_HANDLERS = 8  # more would only fill the memory, and let their tokens grow old
_LAST_UNSAVED = 16  # of the URLs that go last, since only a saved page can show a trap
_ROUTES_AT_ONCE = 4  # they wait for no slot, and would all start before any is found barren


class HostQueue:
    """Iterate over it for the host's visits. That ends when it has none left, or is closed."""

    def __init__(self, host: Host, hosts: ActiveHosts, store: Store) -> None:
        self._host, self._hosts, self._store, self._visits = host, hosts, store, host.visits
        self._loaded = 0  # of all its origins
        self._has_passed_over = False  # some URLs that go last
        self._most_due = (
            _LOADED_IN_ALL  # of those only a few are taken, so it is no use to load many
        )

    async def __aiter__(self) -> AsyncIterator[Visit]:
        host, visits = self._host, self._visits
        while not host.is_closed:
            visits.changed.clear()
            if count := self._refill_count():
                await self._refill(count)
            elif request := self._take_next():
                yield visits.add(request)
                for _ in range(0 if request.goes_last else self._count_free_slots() - 1):
                    if another := self._take_from(host.origins[request.origin]):
                        yield visits.add(another)
            elif visits.by_id or (host.fetches and not self._loaded):
                if visits.by_id and visits.are_stalled:
                    visits.wake(is_stalled=True)
                await visits.changed.wait()
            elif self._loaded:  # which a limit holds back
                host.set_pace(pace.at_limit(host.pace, is_full=self._hosts.is_full))
            else:
                return

    def _refill_count(self) -> int:
        if self._has_passed_over and not self._visits.has_moved_on:
            return 0
        if self._host.queued <= self._loaded + len(self._visits.by_id):
            return 0
        share = min(_LOADED_IN_ALL // len(self._hosts.by_name), _MOST_LOADED)
        size = max(share, 2 * min(self._host.pace.per_host, self._hosts.settings.concurrency))
        return min(size - self._loaded, self._most_due) if 2 * self._loaded <= size else 0

    async def _refill(self, count: int) -> None:
        host = self._host
        held = [request.id for request in self._upcoming()] + list(self._visits.by_id)
        self._visits.has_moved_on = False  # now, since a visit may move on during the load
        requests = await self._store.queue_of(Refill(host.name, held, count))
        if not requests:
            host.queued = min(host.queued, len(held))  # another worker has taken some out
        due = self._due_among(requests)
        self._has_passed_over = len(due) < len(requests)
        has_last = any(request.goes_last for request in requests)
        self._most_due = 2 * len(due) + host.pace.per_host + 1 if has_last else _LOADED_IN_ALL
        self._loaded += len(due)
        for request in due:
            host.origin(request.origin).upcoming.append(request)

    def _upcoming(self) -> list[QueuedRequest]:
        return [request for origin in self._host.origins.values() for request in origin.upcoming]

    def _due_among(self, loaded: list[QueuedRequest]) -> list[QueuedRequest]:
        """Those that go last wait for the others' links, and then come a few at a time."""
        due = [request for request in loaded if request.trap or not request.goes_last]
        last = [request for request in loaded if request.goes_last and not request.trap]
        if not last:
            return due
        waiting = due + self._upcoming()
        under_way = [visit.request for visit in self._visits.by_id.values()]
        if not all(request.goes_last for request in waiting + under_way):
            return due
        per_host = self._host.pace.per_host
        places = min(per_host, max(_LAST_UNSAVED, 2 * per_host) - len(under_way))
        places -= sum(not request.trap for request in waiting)
        return due + last[: max(places, 0)]

    def _take_next(self) -> QueuedRequest | None:
        visits = self._visits
        if visits.by_id and (self._host.pace.may_be_down or visits.waiting_for_tab):
            return None  # those under way settle that before more are spent on it
        if visits.waiting_handlers >= max(_WAITING_HANDLERS, 2 * self._host.pace.per_host):
            return None
        for name, origin in self._host.origins.items():
            if name not in visits.next_up and (request := self._take_from(origin)):
                return request
        return None

    def _take_from(self, origin: Origin) -> QueuedRequest | None:
        if not origin.upcoming:
            return None
        request, visits = origin.upcoming[0], self._visits
        routes_at_once = _ROUTES_AT_ONCE if visits.has_saved_route else 1  # for their document
        if len(visits.by_id) >= routes_at_once and urls.is_route(request.url):
            return None
        if request.is_new and not self._may_add_line():
            return None
        self._loaded -= 1
        return origin.upcoming.popleft()

    def _count_free_slots(self) -> int:
        """Of a healthy host with no delay. Requests cost less if they start together."""
        host, hosts = self._host, self._hosts
        if host.pace.gap or host.pace.failures or not host.pace.successes:
            return 0
        share = hosts.settings.concurrency // len(hosts.by_name)
        return min(host.pace.per_host, share) - host.fetches

    def _may_add_line(self) -> bool:
        host, visits = self._host, self._visits.by_id.values()
        if self._hosts.is_full:
            return False
        if host.pages + len(visits) < host.page_limit:
            return True
        return host.pages + sum(visit.request.is_new for visit in visits) < host.page_limit

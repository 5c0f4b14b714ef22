"""A host's URLs that are under way, from when they leave its queue until they are saved."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from crawler import urls
from crawler.models import QueuedRequest


@dataclass(slots=True, eq=False)
class Visit:
    request: QueuedRequest
    task: asyncio.Task[None] | None = None
    is_started: bool = False  # it has had its slot, so a stop lets it end
    is_parked: bool = False  # it waits for requests of its own, in the browser or in its handler
    waits_on: asyncio.Future[bool] | None = None  # what only other visits can bring about
    waits_for_turn: int = 0  # how many of its requests do; see turns.py
    handler: object = None  # if it has one that may post
    has_been_sent: bool = False  # or read from the archive
    when_saved: Callable[[], object] | None = None


class Visits:
    def __init__(self) -> None:
        self.by_id: dict[int, Visit] = {}
        self.next_up: dict[str, Visit] = {}  # each origin's visit that has had no slot yet
        self.changed = asyncio.Event()  # for the host's queue
        self.has_moved_on = False  # since the queue last passed some URLs over
        self.has_saved_route = False
        self.waiting_for_tab = self.waiting_handlers = 0
        self._waiters: list[asyncio.Future[bool]] = []

    def add(self, request: QueuedRequest) -> Visit:
        visit = self.by_id[request.id] = self.next_up[request.origin] = Visit(request)
        return visit

    def start(self, visit: Visit) -> None:
        """It has its slot, or needs none. The next request of its origin may line up."""
        visit.is_started = visit.has_been_sent = self.has_moved_on = True
        if self.next_up.get(visit.request.origin) is visit:
            del self.next_up[visit.request.origin]
        self.changed.set()

    def end(self, visit: Visit, _task: object = None) -> None:
        if self.by_id.get(visit.request.id) is visit:
            del self.by_id[visit.request.id]
            self.has_saved_route |= urls.is_route(visit.request.url)
            self.start(visit)
            if visit.when_saved:
                visit.when_saved()

    def once_saved(self, key: str, step: Callable[[], object]) -> None:
        for visit in self.by_id.values():
            if visit.request.key == key:
                visit.when_saved = step
                return
        step()

    def cancel(self, is_chosen: Callable[[Visit], bool]) -> None:
        for visit in filter(is_chosen, self.by_id.values()):
            assert visit.task
            visit.task.cancel()
        self.changed.set()

    def new_waiter(self) -> asyncio.Future[bool]:
        """For the next `wake`."""
        self._waiters.append(asyncio.get_running_loop().create_future())
        return self._waiters[-1]

    def wake(self, *, is_stalled: bool = False) -> None:
        while self._waiters:
            if not (waiter := self._waiters.pop(0)).done():
                waiter.set_result(is_stalled)

    @property
    def are_stalled(self) -> bool:
        """Each of them waits for the others."""
        return all(
            visit.waits_for_turn or (visit.waits_on and not visit.waits_on.done())
            for visit in self.by_id.values()
        )

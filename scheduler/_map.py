"""The window behind `Scheduler.map`: reads ahead so far, and hands results back."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Window(Generic[T]):
    def __init__(
        self, submit: Callable[[T], asyncio.Future[Any]], size: Callable[[], float], ordered: bool
    ) -> None:
        self._submit, self._size, self._ordered = submit, size, ordered
        self._unread: set[asyncio.Future[Any]] = set()
        self._next: deque[asyncio.Future[Any]] = deque()  # in the order they are handed back
        self._has_next, self._has_room = asyncio.Event(), asyncio.Event()

    async def results(
        self, items: Iterable[T] | AsyncIterable[T], return_exceptions: bool
    ) -> AsyncGenerator[Any, None]:
        # A task of its own, so that input which is slow to come holds up no result.
        feeder = asyncio.create_task(self._feed(items))
        feeder.add_done_callback(lambda _: self._has_next.set())
        try:
            while self._unread or not feeder.done():
                if not self._next:
                    self._has_next.clear()
                    await self._has_next.wait()
                    continue
                job = self._next.popleft()
                if not job.done():
                    await asyncio.wait([job])
                self._unread.remove(job)
                self._has_room.set()
                yield (return_exceptions and job.exception()) or job.result()
            feeder.result()
        finally:
            feeder.cancel()
            for job in self._unread:
                job.cancel()

    async def _feed(self, items: Iterable[T] | AsyncIterable[T]) -> None:
        if isinstance(items, AsyncIterable):
            async for item in items:
                if self._add(item):
                    await self._room()
        else:
            for item in items:
                if self._add(item):
                    await self._room()

    def _add(self, item: T) -> bool:
        """Submit an item, and say whether the window is now full."""
        job = self._submit(item)
        self._unread.add(job)
        if self._ordered:
            self._hand_back(job)
        else:
            job.add_done_callback(self._hand_back)
        return len(self._unread) >= self._size()

    def _hand_back(self, job: asyncio.Future[Any]) -> None:
        if not self._next:
            self._has_next.set()
        self._next.append(job)

    async def _room(self) -> None:
        while len(self._unread) >= self._size():
            self._has_room.clear()
            await self._has_room.wait()

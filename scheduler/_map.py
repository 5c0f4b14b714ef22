"""The window behind `Scheduler.map`: reads ahead so far, and hands results back."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable
from itertools import islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Window(Generic[T]):
    def __init__(
        self,
        submit: Callable[[T, asyncio.AbstractEventLoop], asyncio.Future[Any]],
        size: Callable[[], float],
        ordered: bool,
    ) -> None:
        self._submit, self._size, self._ordered = submit, size, ordered
        self._next: deque[asyncio.Future[Any]] = deque()  # in the order they are handed back
        self._unplaced: set[asyncio.Future[Any]] = set()  # without `ordered`: not yet done
        self._has_next, self._has_room = asyncio.Event(), asyncio.Event()
        self._is_full = False

    async def results(
        self, items: Iterable[T] | AsyncIterable[T], return_exceptions: bool
    ) -> AsyncGenerator[Any, None]:
        # A task of its own, so that input which is slow to come holds up no result.
        feeder, upcoming = asyncio.create_task(self._feed(items)), self._next
        feeder.add_done_callback(lambda _: self._has_next.set())
        try:
            while upcoming or self._unplaced or not feeder.done():
                if not upcoming:
                    self._has_next.clear()
                    await self._has_next.wait()
                    continue
                if not upcoming[0].done():
                    await asyncio.wait([upcoming[0]])
                job = upcoming.popleft()
                if self._is_full:
                    self._is_full = False
                    self._has_room.set()
                yield _outcome(job) if return_exceptions else job.result()
            feeder.result()
        finally:
            feeder.cancel()
            for job in (*upcoming, *self._unplaced):
                job.cancel()

    async def _feed(self, items: Iterable[T] | AsyncIterable[T]) -> None:
        if isinstance(items, AsyncIterable):
            async for item in items:
                self._add([item])
                await self._room()
        else:
            iterator = iter(items)
            while self._add(islice(iterator, await self._room())):
                pass

    def _add(self, items: Iterable[T]) -> bool:
        """Says whether there were any."""
        job, loop = None, asyncio.get_running_loop()
        for item in items:
            job = self._submit(item, loop)
            if self._ordered:
                self._next.append(job)
            else:
                self._unplaced.add(job)
                job.add_done_callback(self._place)
        self._has_next.set()
        return job is not None

    def _place(self, job: asyncio.Future[Any]) -> None:
        self._unplaced.remove(job)
        self._next.append(job)
        self._has_next.set()

    async def _room(self) -> int:
        while (room := self._size() - len(self._next) - len(self._unplaced)) <= 0:
            self._is_full = True
            self._has_room.clear()
            await self._has_room.wait()
        return int(room)


def _outcome(job: asyncio.Future[Any]) -> Any:
    error = asyncio.CancelledError() if job.cancelled() else job.exception()
    return job.result() if error is None else error

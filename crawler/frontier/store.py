"""The frontier, for the event loop: its calls are made one at a time, in a thread."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar, TypeVarTuple

from crawler import urls
from crawler.frontier.frontier import Frontier
from crawler.frontier.history import signals
from crawler.models import Record

T = TypeVar("T")
Key = TypeVar("Key")
Arguments = TypeVarTuple("Arguments")

_MOST_IN_A_BATCH = 500
_REST_PER_WORK = 9  # so a loop of calls takes a tenth of the time, and batches grow with the load
_LONGEST_REST = 0.05


class Store:
    def __init__(self, frontier: Frontier) -> None:
        self.frontier = frontier
        self._thread = ThreadPoolExecutor(1, "mannerly-database")
        self._lock = asyncio.Lock()
        reader = frontier.reader
        self.queue_of = Batched(self, frontier.queues_of)
        self.small_robots_file = Batched(self, reader.small_robots_files)
        self.page_of = Batched(self, reader.pages_of)
        self.row_of = Batched(self, reader.rows_of)
        self.fill_in_refuses = Batched(self, self._with_refuses)

    async def call(self, step: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        async with self._lock:
            future = asyncio.get_running_loop().run_in_executor(self._thread, step, *arguments)
            try:
                return await asyncio.shield(future)
            except asyncio.CancelledError:
                await asyncio.gather(future, return_exceptions=True)  # the connection is in use
                raise

    async def call_quick(self, step: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """A short step on SQLite costs less here than handing the GIL back and forth would."""
        if self.frontier.db.shared:
            return await self.call(step, *arguments)
        async with self._lock:
            return step(*arguments)

    def close(self) -> None:
        self.frontier.db.close()
        self._thread.shutdown(wait=False)

    def _with_refuses(self, records: list[Record]) -> list[Record]:
        origins = (urls.origin_of(record.url) for record in records)
        signals.fill_in(records, signals.present_of(self.frontier.db, origins))
        return records


class Batched(Generic[Key, T]):
    """Those who ask while the database is busy share its next round trip."""

    def __init__(self, store: Store, read: Callable[[list[Key]], list[T]]) -> None:
        self._store, self._read, self._turn = store, read, asyncio.Lock()
        self._asked: list[tuple[Key, list[T]]] = []  # each with a place for its answer

    async def __call__(self, key: Key) -> T:
        answer: list[T] = []
        self._asked.append((key, answer))
        async with self._turn:
            while not answer:
                await self._store.call_quick(self._answer_some)
        return answer[0]

    def _answer_some(self) -> None:
        """They are taken only now, in the thread, so that all who came meanwhile are among them."""
        asked = self._asked[:_MOST_IN_A_BATCH]
        for (_, answer), value in zip(asked, self._read([key for key, _ in asked]), strict=True):
            answer.append(value)
        del self._asked[: len(asked)]


def rest_after(began: float) -> float:
    """Seconds between two calls of a loop. `began` is the last one's start, by the loop's clock."""
    worked = asyncio.get_running_loop().time() - began
    return min(worked * _REST_PER_WORK, _LONGEST_REST)

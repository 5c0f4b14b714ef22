"""Group commit: all that has become ready since the last transaction is saved in the next."""

import asyncio
import contextlib
from collections import deque
from itertools import islice

from crawler.engine.control import Control
from crawler.frontier.database import CHUNK
from crawler.frontier.frontier import LINKS_PER_TRANSACTION, Batch, Item, Saved
from crawler.frontier.store import Store, rest_after
from crawler.frontier.timings import Timing
from crawler.hosts.coordinator import Coordinator
from crawler.models import Refusal, Result, SubReply, TakenBack

_QUICK_LINKS = 10_000  # a batch with more is saved in a thread


class Committer:
    def __init__(self, store: Store, coordinator: Coordinator, control: Control) -> None:
        self._store, self._coordinator, self._control = store, coordinator, control
        self._pending: deque[tuple[Item, asyncio.Future[Saved]]] = deque()
        self._is_saving = self._has_inbox = False
        self._all_are_waiting = asyncio.Event()  # so no rest could make the batch larger
        self.results_saved = 0
        self.timings: list[Timing] = []  # saved with the next batch

    @property
    def is_idle(self) -> bool:
        control = self._control
        is_busy = self._is_saving or self._pending or self._has_inbox
        return not (is_busy or control.added or control.output.finished)

    def commit(self, item: Item) -> asyncio.Future[Saved]:
        future: asyncio.Future[Saved] = asyncio.get_running_loop().create_future()
        self._pending.append((item, future))
        if self._coordinator.hosts.has_at_most_visits(len(self._pending)):
            self._all_are_waiting.set()
        self._control.commit_needed.set()
        return future

    def take_inbox(self) -> None:
        self._has_inbox = True
        self._control.commit_needed.set()

    async def run(self) -> None:
        commit_needed = self._control.commit_needed
        while True:
            while self.is_idle:
                commit_needed.clear()
                await commit_needed.wait()
            began = asyncio.get_running_loop().time()
            self._all_are_waiting.clear()
            await self._save_batch(most_seeds=CHUNK)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(rest_after(began)):
                    await self._all_are_waiting.wait()

    async def flush(self) -> None:
        """One last batch. The URLs of any results beyond it are still in the queue."""
        if self.timings or not self.is_idle:
            await self._save_batch(most_seeds=None)

    async def _save_batch(self, most_seeds: int | None) -> None:
        added, finished = self._control.added, self._control.output.finished
        batch, waiters, links = self._take_batch()
        batch.takes_inbox, self._has_inbox = self._has_inbox, False
        batch.timings = self.timings.copy()
        self.timings.clear()
        batch.added = list(islice(added.copy(), most_seeds))
        if len(batch.added) == len(added):  # a page is not done before what it added is
            batch.delivered = finished.copy()

        call = self._store.call if links > _QUICK_LINKS else self._store.call_quick
        self._is_saving = True
        try:
            saved = await call(self._store.frontier.save, batch)
        finally:
            self._is_saving = False

        del finished[: len(batch.delivered)]
        for _ in batch.added:
            added.popleft()
        self.results_saved += len(batch.results)
        self._coordinator.update_sizes(saved.sizes)
        for waiter in waiters:
            if not waiter.cancelled():
                waiter.set_result(saved)

    def _take_batch(self) -> tuple[Batch, list[asyncio.Future[Saved]], int]:
        batch, waiters, links = Batch(), [], 0
        while self._pending and links < LINKS_PER_TRANSACTION:
            item, waiter = self._pending.popleft()
            waiters.append(waiter)
            if isinstance(item, Result):
                batch.results.append(item)
                links += len(item.record.links) + len(item.link_info.assets)
            elif isinstance(item, Refusal):
                batch.refusals.append(item)
            elif isinstance(item, TakenBack):
                batch.taken_back.append(item.key)
            elif isinstance(item, SubReply):
                batch.subreplies.append(item)
            else:
                batch.robots.append(item)
        return batch, waiters, links

"""Parses for async callers, with a worker for each core."""

import asyncio
import os
import sys
from collections import deque
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

from crawler import limits
from crawler.workers.supervisor import DEPTH, STEP_INTERVAL, Supervisor
from crawler.workers.tasks import Task, TaskResult

T = TypeVar("T")

_MOST_WORKERS = 8
_READ_AHEAD = 32 * limits.MIB


class Pool:
    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        self._supervisor = Supervisor(size=min(cores or 1, _MOST_WORKERS))
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._supervisor.fileno(), self._supervisor.step, 0)
        self._timer: asyncio.TimerHandle | None = None

    def warm_up(self) -> None:
        """Have a worker ready by the first reply. More start as the work needs them."""
        self._supervisor.add_worker()

    def submit(self, task: Task) -> asyncio.Future[TaskResult]:
        """A task that overruns a limit gets a result with the error `parse-limit`."""
        result = self._loop.create_future()
        self._supervisor.submit(task, result)
        self._loop.call_soon(self._supervisor.send)  # with the others of this turn
        self._set_timer()
        return result

    async def map(
        self, items: Iterable[tuple[T, Task | None]]
    ) -> AsyncIterator[tuple[T, TaskResult | None]]:
        """In order, reading a little ahead."""
        ahead: deque[tuple[T, asyncio.Future[TaskResult] | None, int]] = deque()
        size = 0
        for item, task in items:
            if task:
                ahead.append((item, self.submit(task), len(task.document.body)))
                size += len(task.document.body)
            else:
                ahead.append((item, None, 0))
            while len(ahead) > DEPTH * self._supervisor.size or size > _READ_AHEAD:
                item, result, its_size = ahead.popleft()
                size -= its_size
                yield item, await result if result else None
        for item, result, _ in ahead:
            yield item, await result if result else None

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._loop.remove_reader(self._supervisor.fileno())
        self._supervisor.close()

    def _set_timer(self) -> None:
        """A worker that is stuck sends nothing that would wake the loop."""
        if not self._timer and self._supervisor.is_busy():
            self._timer = self._loop.call_later(STEP_INTERVAL, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self._set_timer()
        self._supervisor.step(0)

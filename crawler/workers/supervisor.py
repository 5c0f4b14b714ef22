"""Hands tasks to worker processes, watches them, and replaces those that die of one.

It has neither a thread nor an event loop. Its owner calls `step`: pool.py whenever asyncio finds
`fileno` readable, and on_demand.py until its one task is done.
"""

import asyncio
import concurrent.futures
import logging
import selectors
import signal
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from crawler import limits
from crawler.errors import ConfigError, CrawlError
from crawler.workers import logs, memory, spares
from crawler.workers.process import WorkerProcess
from crawler.workers.tasks import Task, TaskResult, decode_result

log = logging.getLogger("crawler")

Future = asyncio.Future[TaskResult] | concurrent.futures.Future[TaskResult]

STEP_INTERVAL = 0.05  # the most seconds between steps, while a task is under way
DEPTH = 16  # tasks sent ahead to one worker, so that it need not wait for a busy loop
_STALL = 0.25  # seconds after which what waits behind a task goes elsewhere
_LARGE_BODY = limits.MIB  # nothing is sent ahead behind a task with a larger body
_STALL_PER_MIB = 0.1  # further seconds for such a task, which is slow without being stuck
_EXTRA_WORKERS = 4  # beyond the usual number, while others are stalled
_MOST_DEATHS = 10  # on one task; then the task is not the cause


@dataclass(slots=True, eq=False)
class _Job:
    task: Task
    result: Future
    error: tuple[str, str] | None = None  # a code and a detail
    deaths: int = 0

    def give_up_parsing(self, code: str, detail: str) -> None:
        """The body is still to be archived."""
        self.error = code, detail
        self.task = msgspec.structs.replace(self.task, parse=False)


@dataclass(slots=True, eq=False)
class _Worker:
    process: WorkerProcess
    jobs: deque[tuple[_Job, Task]] = field(default_factory=deque)  # each with its task as sent
    began: float = 0  # on the first of them
    is_stalled: bool = False

    def has_room(self) -> bool:
        if not self.jobs:
            return self.process.is_ready
        _, last_task = self.jobs[-1]
        return len(self.jobs) < DEPTH and len(last_task.document.body) <= _LARGE_BODY


class Supervisor:
    def __init__(self, size: int) -> None:
        self.size = size  # the usual number of workers, once there is work for them
        self._workers: list[_Worker] = []
        self._waiting: deque[_Job] = deque()
        self._selector = selectors.DefaultSelector()

    def fileno(self) -> int:
        return self._selector.fileno()

    def is_busy(self) -> bool:
        return bool(self._waiting) or any(worker.jobs for worker in self._workers)

    def add_worker(self) -> None:
        worker = _Worker(spares.take())
        self._workers.append(worker)
        self._selector.register(worker.process.socket, selectors.EVENT_READ, worker)

    def submit(self, task: Task, result: Future) -> None:
        """It waits for `send`. One that overruns a limit gets the error `parse-limit`."""
        self._waiting.append(_Job(task, result))

    def send(self) -> None:
        """Tasks that are sent together cost one write, and wake their worker only once."""
        try:
            self._hand_out()
        except (OSError, ConfigError) as error:  # a worker cannot start
            _fail(self._waiting, error)
        for worker in self._workers:
            if worker.process.unsent:
                worker.process.flush()
                self._select_events(worker)

    def step(self, timeout: float) -> None:
        """Do what there is to do, after waiting up to `timeout` seconds for a worker."""
        for key, events in self._selector.select(timeout):
            if events & selectors.EVENT_READ:
                self._receive(key.data)
        now = time.monotonic()
        for worker in self._workers:
            if worker.jobs and (worker.is_stalled or now - worker.began >= _STALL):
                self._check_slow(worker, now)
        self.send()

    def close(self) -> None:
        self._selector.close()
        self._waiting.clear()  # or a late `send` would start a worker
        while self._workers:
            worker = self._workers.pop()
            if worker.process.is_ready and not worker.jobs:
                spares.keep(worker.process)
            else:  # the next owner must not get a message that was meant for this one
                worker.process.kill()

    def _hand_out(self) -> None:
        while self._waiting:
            if self._waiting[0].result.done():
                self._waiting.popleft()
                continue
            free = [worker for worker in self._workers if not worker.is_stalled]
            if with_room := [worker for worker in free if worker.has_room()]:
                self._give_next(min(with_room, key=lambda worker: len(worker.jobs)))
                continue
            all_are_starting = bool(free) and not any(worker.process.is_ready for worker in free)
            may_grow = len(free) < self.size and len(self._workers) < self.size + _EXTRA_WORKERS
            if all_are_starting or not may_grow:
                return
            self.add_worker()

    def _give_next(self, worker: _Worker) -> None:
        job = self._waiting.popleft()
        if not worker.jobs:
            worker.began = time.monotonic()
        worker.jobs.append((job, job.task))
        worker.process.add(job.task)

    def _select_events(self, worker: _Worker) -> None:
        writing = selectors.EVENT_WRITE if worker.process.unsent else 0
        self._selector.modify(worker.process.socket, selectors.EVENT_READ | writing, worker)

    def _receive(self, worker: _Worker) -> None:
        try:
            messages = worker.process.receive()
        except ConnectionError:
            self._on_death(worker)
            return
        for message in messages:
            self._finish(*worker.jobs.popleft(), message)
            worker.began = time.monotonic()
        if not worker.jobs:
            worker.is_stalled = False

    def _finish(self, job: _Job, task: Task, message: memoryview) -> None:
        if job.result.done():
            return
        try:
            result = decode_result(message)
        except (msgspec.ValidationError, RecursionError) as error:
            log.exception("internal error while processing %s", task.document.url)
            job.give_up_parsing("internal-error", f"{type(error).__name__}: {error}")
            self._take_back([job])
            return
        if job.error and not task.parse:
            result.parsed.error, result.parsed.detail = job.error
        job.result.set_result(result)
        logs.replay(result.logs)

    def _check_slow(self, worker: _Worker, now: float) -> None:
        documents = [task.document for _, task in worker.jobs]
        largest = max(documents, key=lambda document: len(document.body))
        if memory.is_over_limit(worker.process.popen.pid, largest):
            worker.process.popen.kill()  # `_receive` then finds the socket closed
        _, task = worker.jobs[0]
        if not worker.is_stalled and now - worker.began >= _seconds_until_stalled(task):
            worker.is_stalled = True
            self._take_back([job for job, _ in worker.jobs][1:])

    def _on_death(self, worker: _Worker) -> None:
        self._selector.unregister(worker.process.socket)
        self._workers.remove(worker)
        exit_status = worker.process.kill()
        jobs = [job for job, _ in worker.jobs]
        if not worker.process.is_ready or (jobs and jobs[0].deaths == _MOST_DEATHS):
            error = CrawlError(f"a parse worker failed to run (exit status {exit_status})")
            _fail([*jobs, *self._waiting], error)
        elif jobs and jobs[0].task.parse and exit_status == -signal.SIGPROF:
            jobs[0].give_up_parsing("parse-limit", "parsing it takes too long")
        elif jobs:
            jobs[0].deaths += 1
            # Any other end may have come from outside, so the page gets a second chance.
            if jobs[0].task.parse and jobs[0].deaths > 1:
                jobs[0].give_up_parsing("parse-limit", "parsing it runs out of memory, or crashes")
        # If it stalled, the others were taken back then.
        self._take_back(jobs[:1] if worker.is_stalled else jobs)

    def _take_back(self, jobs: list[_Job]) -> None:
        self._waiting.extendleft(reversed(jobs))


def _fail(jobs: Iterable[_Job], error: Exception) -> None:
    for job in jobs:
        if not job.result.done():
            job.result.set_exception(error)


def _seconds_until_stalled(task: Task) -> float:
    size = len(task.document.body)
    if size <= _LARGE_BODY:
        return _STALL
    passes = 1 + len(task.document.options.fields)
    return _STALL + _STALL_PER_MIB * passes * size / limits.MIB

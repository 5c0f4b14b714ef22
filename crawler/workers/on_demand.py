"""Parses for callers that block until it is done, such as `Page.markdown`.

It needs neither an event loop nor a thread, so it also works outside a crawl.
"""

import os
import threading
from concurrent.futures import Future
from contextlib import closing

from crawler.parse.parsed import Parsed
from crawler.workers.supervisor import STEP_INTERVAL, Supervisor
from crawler.workers.tasks import Task, TaskResult

_lock = threading.RLock()  # or each thread would start a worker


def parse(task: Task) -> Parsed:
    """Past a limit, the result has the error `parse-limit`."""
    result: Future[TaskResult] = Future()
    with _lock, closing(Supervisor(size=1)) as supervisor:
        supervisor.submit(task, result)
        supervisor.send()
        while not result.done():
            supervisor.step(STEP_INTERVAL)
    return result.result().parsed


def _renew_lock() -> None:
    """A fork lacks the thread that held it."""
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)

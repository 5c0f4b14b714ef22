"""Idle workers wait here for the program's next run. A start costs more than a small crawl."""

import atexit
from contextlib import suppress

from crawler.workers import launch
from crawler.workers.process import WorkerProcess

_spares: list[WorkerProcess] = []
_most = 2


def start() -> None:
    """One more, for a run that is about to begin. If it cannot start, the run will say why."""
    launch.check_interpreter()
    with suppress(OSError):
        if len(_spares) < _most:
            _spares.insert(0, WorkerProcess())  # the others are ready sooner


def take() -> WorkerProcess:
    """A spare, or else a new worker."""
    launch.check_interpreter()
    with suppress(IndexError):  # to look before popping would race with other threads
        # In a fork, the parent's workers count as ended too, so they get no task and no signal.
        while (process := _spares.pop()).popen.poll() is not None:
            process.kill()
        return process
    return WorkerProcess()


def keep(process: WorkerProcess) -> None:
    if len(_spares) < _most:
        _spares.append(process)
    else:
        process.kill()


def stop_all() -> None:
    with suppress(IndexError):
        while True:
            _spares.pop().kill()


@atexit.register
def _stop_for_good() -> None:
    global _most
    _most = 0  # a later exit handler may still parse
    stop_all()

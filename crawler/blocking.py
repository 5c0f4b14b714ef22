"""Runs async code for a caller that has no event loop, or one that is busy, as in a notebook."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, Future
from queue import SimpleQueue
from typing import Any, Self, TypeVar

T = TypeVar("T")


class CallingThread(Executor):
    """Runs jobs in the thread that waits for the loop, where the user's own objects belong."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, lambda: function(*args, **kwargs)))
        return future

    def work_until(self, end: Future[Any]) -> None:
        end.add_done_callback(lambda _: self._jobs.put(None))
        while not end.done():
            job = self._jobs.get()
            if job and job[0].set_running_or_notify_cancel():
                future, function = job
                try:
                    future.set_result(function())
                except (Exception, asyncio.CancelledError) as error:
                    future.set_exception(error)


class LoopThread:
    """The loop runs on while the caller works, so no reply times out on the caller's account."""

    def __enter__(self) -> Self:
        self.caller = CallingThread()
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._left = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="mannerly", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not sys.is_finalizing():
            self._loop.call_soon_threadsafe(self._left.set)
            self._thread.join()

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            self.caller.work_until(future)
            return future.result()
        finally:
            future.cancel()

    def _serve(self) -> None:
        with self._runner:
            self._runner.run(self._left.wait())


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    with LoopThread() as loop:
        return loop.call(coroutine)

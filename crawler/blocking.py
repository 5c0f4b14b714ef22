"""Runs async code for a caller that has no event loop, or one that is busy, as in a notebook."""

import asyncio
import sys
import threading
from collections.abc import Coroutine
from typing import Any, Self, TypeVar

T = TypeVar("T")


class LoopThread:
    """The loop runs on while the caller works, so no reply times out on the caller's account."""

    def __enter__(self) -> Self:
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
            return future.result()
        finally:
            future.cancel()

    def _serve(self) -> None:
        with self._runner:
            self._runner.run(self._left.wait())


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    with LoopThread() as loop:
        return loop.call(coroutine)

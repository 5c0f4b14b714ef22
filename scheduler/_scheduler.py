"""The public class."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Hashable,
    Iterable,
)
from contextvars import copy_context
from math import inf
from typing import Any, Literal, ParamSpec, Protocol, Self, TypeVar, overload

from scheduler import _checks as check
from scheduler._map import Window
from scheduler._runner import Runner, held
from scheduler._state import State, Stats
from scheduler._work import Job, Turn, Work

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

WIDE_READ_AHEAD = 1024


class Decorator(Protocol):
    @overload
    def __call__(self, fn: Callable[P, Awaitable[R]]) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __call__(self, fn: Callable[P, R]) -> Callable[P, Coroutine[Any, Any, R]]: ...


class Scheduler:
    """Runs at most `limit` jobs at once, and at most `per_key` of one key, `delay` seconds apart.

    Work that waits holds no slot, so a key that must wait never blocks another.

    A job may also name a group. At most `per_group` jobs of a group run at once, `group_delay`
    seconds apart, whatever their keys. A key waits while its next job's group does.

    With `manual_start`, the delays begin when the slot's holder calls `started()`. With
    `reserve`, the last free slot is kept for a more urgent key due within that many seconds, if its
    group will let it start by then too. A group's last slot is never kept.
    """

    def __init__(
        self,
        limit: int | None = None,
        *,
        per_key: int | None = None,
        delay: float = 0.0,
        per_group: int | None = None,
        group_delay: float = 0.0,
        manual_start: bool = False,
        reserve: float = 0.0,
    ) -> None:
        self._state: State[Work] = State(
            check.limit("limit", limit),
            check.limit("per_key", per_key),
            check.seconds("delay", delay),
            check.limit("per_group", per_group),
            check.seconds("group_delay", group_delay),
            check.seconds("reserve", reserve),
            manual_start,
        )
        self._runner = Runner(self._state)
        self._closing = False

    @property
    def limit(self) -> int | None:
        """Raising it starts waiting work at once; lowering it cancels nothing."""
        return None if self._state.limit == inf else int(self._state.limit)

    @limit.setter
    def limit(self, limit: int | None) -> None:
        self._state.limit = check.limit("limit", limit)
        self._runner.pump()

    @overload
    def submit(
        self, fn: Callable[..., Awaitable[R]], /, *args: Any,
        key: Hashable = None, group: Hashable = None,
        priority: float = 0, timeout: float | None = None,
    ) -> asyncio.Future[R]: ...  # fmt: skip
    @overload
    def submit(
        self, fn: Callable[..., R], /, *args: Any,
        key: Hashable = None, group: Hashable = None,
        priority: float = 0, timeout: float | None = None,
    ) -> asyncio.Future[R]: ...  # fmt: skip
    def submit(
        self,
        fn: Callable[..., Any],
        /,
        *args: Any,
        key: Hashable = None,
        group: Hashable = None,
        priority: float = 0,
        timeout: float | None = None,
    ) -> asyncio.Future[Any]:
        """Queue `fn(*args)` now. A function that is not async runs in a thread.

        Cancel the future to cancel the job. `timeout` counts running time only.
        """
        blocking, loop = _check_job(fn, priority, timeout), asyncio.get_running_loop()
        return self._queue(fn, args, blocking, key, group, priority, timeout, loop)

    @overload
    def wrap(
        self, fn: Callable[P, Awaitable[R]], /, *,
        key: Hashable = None, group: Hashable = None,
        priority: float = 0, timeout: float | None = None,
    ) -> Callable[P, Coroutine[Any, Any, R]]: ...  # fmt: skip
    @overload
    def wrap(
        self, fn: Callable[P, R], /, *,
        key: Hashable = None, group: Hashable = None,
        priority: float = 0, timeout: float | None = None,
    ) -> Callable[P, Coroutine[Any, Any, R]]: ...  # fmt: skip
    @overload
    def wrap(
        self, /, *,
        key: Hashable = None, group: Hashable = None,
        priority: float = 0, timeout: float | None = None,
    ) -> Decorator: ...  # fmt: skip
    def wrap(
        self,
        fn: Callable[..., Any] | None = None,
        /,
        *,
        key: Hashable = None,
        group: Hashable = None,
        priority: float = 0,
        timeout: float | None = None,
    ) -> Any:
        """Return `fn` as an async function that runs under the limit. Also a decorator.

        `key` and `group` may be functions that make one from the call's arguments.
        """
        if fn is None:
            return functools.partial(
                self.wrap, key=key, group=group, priority=priority, timeout=timeout
            )
        blocking = _check_job(fn, priority, timeout)

        @functools.wraps(fn)
        async def limited(*args: Any, **kwargs: Any) -> Any:
            its_key = key(*args, **kwargs) if callable(key) else key
            its_group = group(*args, **kwargs) if callable(group) else group
            call = functools.partial(fn, **kwargs) if kwargs else fn
            loop = asyncio.get_running_loop()
            return await self._queue(
                call, args, blocking, its_key, its_group, priority, timeout, loop
            )

        return limited

    @overload
    def map(
        self, fn: Callable[[T], Awaitable[R]], items: Iterable[T] | AsyncIterable[T], /, *,
        key: Hashable = None, group: Hashable = None,
        priority: float = 0, timeout: float | None = None,
        ordered: bool = True, read_ahead: int | None = None,
        return_exceptions: Literal[False] = False,
    ) -> AsyncGenerator[R, None]: ...  # fmt: skip
    @overload
    def map(
        self, fn: Callable[[T], R], items: Iterable[T] | AsyncIterable[T], /, *,
        key: Hashable = None, group: Hashable = None,
        priority: float = 0, timeout: float | None = None,
        ordered: bool = True, read_ahead: int | None = None,
        return_exceptions: Literal[False] = False,
    ) -> AsyncGenerator[R, None]: ...  # fmt: skip
    @overload
    def map(
        self, fn: Callable[[T], Awaitable[R]], items: Iterable[T] | AsyncIterable[T], /, *,
        key: Hashable = None, group: Hashable = None,
        priority: float = 0, timeout: float | None = None,
        ordered: bool = True, read_ahead: int | None = None, return_exceptions: bool,
    ) -> AsyncGenerator[R | BaseException, None]: ...  # fmt: skip
    @overload
    def map(
        self, fn: Callable[[T], R], items: Iterable[T] | AsyncIterable[T], /, *,
        key: Hashable = None, group: Hashable = None,
        priority: float = 0, timeout: float | None = None,
        ordered: bool = True, read_ahead: int | None = None, return_exceptions: bool,
    ) -> AsyncGenerator[R | BaseException, None]: ...  # fmt: skip
    def map(
        self,
        fn: Callable[[T], Any],
        items: Iterable[T] | AsyncIterable[T],
        /,
        *,
        key: Hashable = None,
        group: Hashable = None,
        priority: float = 0,
        timeout: float | None = None,
        ordered: bool = True,
        read_ahead: int | None = None,
        return_exceptions: bool = False,
    ) -> AsyncGenerator[Any, None]:
        """Yield `fn(item)` for each item, in order or, without `ordered`, as results come.

        At most `read_ahead` items are read beyond those yielded. An error or an early exit
        cancels the rest. `key` and `group` may be functions that make one from an item.
        By default it reads ahead by twice the limit, and further if `key` is a function.
        """
        blocking = _check_job(fn, priority, timeout)
        check.limit("read_ahead", read_ahead)
        if not isinstance(items, Iterable | AsyncIterable):
            raise TypeError(f"items must be an iterable or an async iterable; got {items!r}")
        key_of = key if callable(key) else None
        group_of = group if callable(group) else None
        state = self._state
        # With keys, look far enough to find work for the others while one of them waits.
        least = WIDE_READ_AHEAD if key_of else 0

        def size() -> float:
            if read_ahead or state.limit == inf:
                return read_ahead or WIDE_READ_AHEAD
            return least + 2 * state.limit

        def submit(item: T, loop: asyncio.AbstractEventLoop) -> Job:
            its_key = key_of(item) if key_of else key
            its_group = group_of(item) if group_of else group
            return self._queue(fn, (item,), blocking, its_key, its_group, priority, timeout, loop)

        return Window(submit, size, ordered).results(items, return_exceptions)

    @contextlib.asynccontextmanager
    async def slot(
        self, key: Hashable = None, *, group: Hashable = None, priority: float = 0
    ) -> AsyncIterator[None]:
        """Hold a slot for the length of an `async with` block."""
        if self._closing:
            raise asyncio.CancelledError
        runner, loop = self._runner, asyncio.get_running_loop()
        turn = Turn(loop=loop)
        runner.add(turn, key, group, check.priority(priority), loop)
        turn.task = asyncio.current_task()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # granted just as its task was cancelled
                runner.release(turn, used=False)
            raise
        outer = held.get({})
        try:
            if self._state.manual_start:
                runner.hold(turn)
            else:
                runner.start(turn)
            yield
        finally:
            held.set(outer)
            runner.release(turn)

    def started(self) -> None:
        """Inside a job or slot, with `manual_start`: its key's and group's delays run from now.

        Until then a key or group with a delay grants no other slot. If this is never called,
        the delays run from the end.
        """
        self._tell_runner("started", self._runner.start)

    def skipped(self) -> None:
        """In place of `started`: nothing was done in this slot, so it starts no delay."""
        self._tell_runner("skipped", self._runner.skip)

    def configure(
        self,
        key: Hashable = None,
        *,
        limit: int | None = None,
        delay: float | None = None,
        priority: float | None = None,
    ) -> None:
        """Change one key, also for work that waits. Its priority adds to that of its jobs."""
        self._state.configure(
            key,
            None if limit is None else check.limit("limit", limit),
            None if delay is None else check.seconds("delay", delay),
            None if priority is None else check.priority(priority),
            self._runner.now(),
        )
        self._runner.pump()

    def reset(self, key: Hashable = None) -> None:
        """Undo `configure`, so that the key can be forgotten when it is idle."""
        state = self._state
        state.configure(key, state.per_key, state.delay, 0, self._runner.now())
        self._runner.pump()

    def configure_group(
        self, group: Hashable, *, limit: int | None = None, delay: float | None = None
    ) -> None:
        """Change one group, also for work that waits."""
        self._state.configure_group(
            check.group(group),
            None if limit is None else check.limit("limit", limit),
            None if delay is None else check.seconds("delay", delay),
            self._runner.now(),
        )
        self._runner.pump()

    def reset_group(self, group: Hashable) -> None:
        """Undo `configure_group`, so that the group can be forgotten when it is idle."""
        state, now = self._state, self._runner.now()
        state.configure_group(check.group(group), state.per_group, state.group_delay, now)
        self._runner.pump()

    def pause(self, key: Hashable = ..., seconds: float | None = None) -> None:
        """Start nothing for one key, or for all, for some seconds or until `resume`.

        Running work goes on, and a pause never shortens an earlier one.
        """
        now = self._runner.now()
        until = inf if seconds is None else now + check.seconds("seconds", seconds)
        if key is ...:
            self._state.paused_until = max(self._state.paused_until, until)
        else:
            self._state.pause(key, until, now)
        self._runner.pump()

    def resume(self, key: Hashable = ...) -> None:
        """End the pause of one key, or the pause of all."""
        if key is ...:
            self._state.paused_until = -inf
        else:
            self._state.resume(key, self._runner.now())
        self._runner.pump()

    def stats(self, key: Hashable = ...) -> Stats:
        now = self._runner.now()
        return self._state.stats(now) if key is ... else self._state.key_stats(key, now)

    def group_stats(self, group: Hashable) -> Stats:
        """`waiting` counts all the group's jobs that wait, whatever they wait for."""
        return self._state.group_stats(check.group(group), self._runner.now())

    async def join(self) -> None:
        """Wait until no work is left, counting what is submitted meanwhile."""
        await self._runner.join()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                await self.join()
        finally:
            self._closing = True
            try:
                self._runner.cancel_all()
                await self.join()
            finally:
                self._closing = False

    def _tell_runner(self, name: str, tell: Callable[[Work], None]) -> None:
        work = held.get({}).get(self._runner)
        if work is None:
            raise RuntimeError(f"call {name}() inside a job or slot, with manual_start=True")
        if isinstance(work, Job) and work.thread_end:
            work.get_loop().call_soon_threadsafe(tell, work)
        else:
            tell(work)

    def _queue(
        self,
        fn: Callable[..., Any],
        args: tuple[Any, ...],
        blocking: bool,
        key: Hashable,
        group: Hashable,
        priority: float,
        timeout: float | None,
        loop: asyncio.AbstractEventLoop,
    ) -> Job:
        job = Job(loop=loop)
        job.fn, job.args, job.blocking = fn, args, blocking
        job.context, job.timeout, job.thread_end = copy_context(), timeout, None
        self._runner.add(job, key, group, priority, loop)
        if self._closing:
            job.cancel()
        return job


def _check_job(fn: object, priority: float, timeout: float | None) -> bool:
    """Raise for a wrong argument, and say whether fn needs a thread."""
    blocking = not check.is_async(fn)
    if priority != 0:
        check.priority(priority)
    if timeout is not None:
        check.seconds("timeout", timeout)
    return blocking

"""Back-pressure, in bytes. A reply counts from when it is read until the user is done with it.

A reply that finds no room waits in its slot, so a slow parser, disk or user slows the crawl.
"""

from __future__ import annotations

import asyncio
from collections import deque
from typing import Self

from crawler import limits

_SHARE = 32 * limits.MIB  # for each of the four kinds below
_LEAST_PER_REPLY = 128 * 1024  # so that at most 256 replies are under way, however small


class Memory:
    """Large bodies and large results have room of their own, so small pages never wait for them."""

    def __init__(self) -> None:
        self.small_bodies = _ByteLimit(_SHARE)
        self.large_bodies = _ByteLimit(_SHARE)
        self.large_results = _ByteLimit(_SHARE)
        # A reply that waits for room holds a slot, and a page in the browser needs slots to end.
        # So such pages count apart, and hold back new requests before those take a slot.
        self.in_browser = _ByteLimit(_SHARE)

    @property
    def is_full(self) -> bool:
        return self.small_bodies.has_waiters or self.large_bodies.has_waiters


class Reservation:
    """The memory that one request holds."""

    __slots__ = ("_held", "_memory")

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._held: list[tuple[_ByteLimit, int]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    async def hold_body(self, size: int) -> None:
        if size > limits.LARGE_BODY:
            await self._hold(self._memory.large_bodies, size)
        else:
            await self._hold(self._memory.small_bodies, max(size, _LEAST_PER_REPLY))

    async def hold_large_result(self) -> None:
        """Its size is not known until it is made, so there is one at a time."""
        await self._hold(self._memory.large_results, _SHARE)

    def wait_for_browser(self, size: int) -> None:
        self.release()
        self._memory.in_browser.take_at_once(size)
        self._held.append((self._memory.in_browser, size))

    async def leave_browser(self, size: int) -> None:
        in_browser, held = self._held.pop()
        try:
            await self.hold_body(size)
        finally:
            in_browser.release(held)

    def resize(self, size: int) -> None:
        """For the body and what was made of it. That is in memory already, so this never waits."""
        limit, held = self._held[0]
        size = max(size, _LEAST_PER_REPLY)
        self._held[0] = limit, size
        limit.release(held - size)

    def release(self) -> None:
        while self._held:
            limit, size = self._held.pop()
            limit.release(size)

    async def _hold(self, limit: _ByteLimit, size: int) -> None:
        await limit.acquire(size)
        self._held.append((limit, size))


class _ByteLimit:
    """First come, first served. What is larger than the whole limit goes alone."""

    def __init__(self, limit: int) -> None:
        self._limit, self._used = limit, 0
        self._waiters: deque[tuple[int, asyncio.Future[None]]] = deque()

    @property
    def has_waiters(self) -> bool:
        return bool(self._waiters)

    @property
    def is_exceeded(self) -> bool:
        return self._used > self._limit

    async def wait_for_room(self) -> None:
        if self.is_exceeded:
            await self.acquire(0)

    def take_at_once(self, size: int) -> None:
        self._used += size

    async def acquire(self, size: int) -> None:
        if not self._waiters and self._fits(size):
            self._used += size
            return
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters.append((size, granted))
        try:
            await granted
        except asyncio.CancelledError:
            self.release(0 if granted.cancelled() else size)
            raise

    def release(self, size: int) -> None:
        self._used -= size
        while self._waiters:
            wanted, granted = self._waiters[0]
            if not granted.cancelled():
                if not self._fits(wanted):
                    break
                self._used += wanted
                granted.set_result(None)
            self._waiters.popleft()

    def _fits(self, size: int) -> bool:
        return self._used == 0 or self._used + size <= self._limit

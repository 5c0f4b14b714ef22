"""Back-pressure, in bytes. A reply counts from when it is read until the user is done with it.

A reply that finds no room waits in its slot, so a slow parser, disk or user slows the crawl.
"""

import asyncio
from collections import deque

from crawler import limits

_SHARE = 32 * limits.MIB  # for each of the four kinds below


class Memory:
    """Large bodies and large results have room of their own, so small pages never wait for them."""

    def __init__(self) -> None:
        self.small_bodies = ByteLimit(_SHARE)
        self.large_bodies = ByteLimit(_SHARE)
        self.large_results = ByteLimit(_SHARE)
        # A reply that waits for room holds a slot, and a page that waits for requests of its own
        # needs slots to end. So such pages count apart, and hold back new requests before those
        # take a slot.
        self.parked = ByteLimit(_SHARE)

    @property
    def is_full(self) -> bool:
        return bool(self.small_bodies.waiters or self.large_bodies.waiters)


class ByteLimit:
    """First come, first served. What is larger than the whole limit goes alone."""

    def __init__(self, limit: int) -> None:
        self.limit, self.used = limit, 0
        self.waiters: deque[tuple[int, asyncio.Future[None]]] = deque()

    async def acquire(self, size: int) -> None:
        if not self.waiters and self._fits(size):
            self.used += size
            return
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.waiters.append((size, granted))
        try:
            await granted
        except asyncio.CancelledError:
            self.release(0 if granted.cancelled() else size)
            raise

    def release(self, size: int) -> None:
        self.used -= size
        while self.waiters:
            wanted, granted = self.waiters[0]
            if not granted.cancelled():
                if not self._fits(wanted):
                    break
                self.used += wanted
                granted.set_result(None)
            self.waiters.popleft()

    def _fits(self, size: int) -> bool:
        return self.used == 0 or self.used + size <= self.limit

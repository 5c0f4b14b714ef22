"""This worker's share of max_pages, in lines."""

import asyncio
from collections import deque
from math import inf


class PageBudget:
    def __init__(self, max_pages: int | None) -> None:
        self.left = 0.0 if max_pages else inf
        self.under_way = 0  # taken and not yet saved; from then on the database counts them
        self.taken = 0  # in all
        self.waiters: deque[asyncio.Future[bool]] = deque()

    def new_waiter(self) -> asyncio.Future[bool]:
        """It is woken when a line may be left."""
        self.waiters.append(asyncio.get_running_loop().create_future())
        return self.waiters[-1]

    def take(self) -> None:
        self.left -= 1
        self.under_way += 1
        self.taken += 1

    def give_back(self) -> None:
        self.under_way -= 1
        self.add(1)

    def add(self, lines: int) -> None:
        self.left += lines
        woken = 0
        while self.waiters and woken < self.left:
            if not (waiter := self.waiters.popleft()).cancelled():
                waiter.set_result(True)
                woken += 1

"""Keeps other requests away from a host while a POST has changed what its session shows.

A handler has the host from its first POST to its end. That keeps out only the host's own pages and
their handlers, or two handlers that fetch from each other's hosts would wait for ever. Between a
POST and the end of its redirects all requests are kept out, and that wait depends on no other host.
"""

import asyncio

from crawler.hosts.visits import Visit


class Turns:
    def __init__(self) -> None:
        self.page: Visit | None = None  # whose handler has posted
        self.post: object = None  # the permit of one whose redirects have not ended
        self._waiters: list[asyncio.Future[None]] = []

    def keep_out(self, permit: object, own_page: Visit | None) -> bool:
        """`own_page` is the host's page for which the request is sent, if there is one."""
        return self.post not in (None, permit) or (own_page is not None and self.is_taken(own_page))

    def is_taken(self, page: Visit) -> bool:
        """By another page."""
        return self.page not in (None, page)

    async def wait_for_change(self) -> None:
        self._waiters.append(asyncio.get_running_loop().create_future())
        await self._waiters[-1]

    async def wait_until_free(self, page: Visit) -> None:
        while self.is_taken(page):
            await self.wait_for_change()

    async def take(self, page: Visit) -> None:
        await self.wait_until_free(page)
        self.page = page

    def give_back(self, page: Visit) -> None:
        if self.page is page:
            self.page = None
            self._wake()

    def end_post(self, permit: object) -> None:
        if self.post is permit:
            self.post = None
            self._wake()

    def _wake(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

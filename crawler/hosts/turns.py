"""Keeps other requests away from a host while a POST changes what its session shows.

A page has the host from its handler's first POST to its end, or from before its own fetch once that
handler is known to post. This keeps out only the host's own pages and their handlers, or two
handlers that fetch from each other's hosts would wait for ever. Between a POST and the end of its
redirects all requests are kept out, and that wait depends on no other host. The POST itself waits
for those in flight, since the server may handle them after it.
"""

import asyncio

from crawler.hosts.visits import Visit, Visits


class Turns:
    def __init__(self, visits: Visits) -> None:
        self.page: Visit | None = None  # that has the host
        self.post: object = None  # the permit of one whose redirects have not ended
        self._visits = visits
        self._in_flight = 0
        self._latest: dict[object, Visit | None] = {}  # by handler: the session's last page
        self._waiters: list[asyncio.Future[None]] = []

    def keep_out(self, permit: object, own_page: Visit | None) -> bool:
        """`own_page` is the host's page for which the request is sent, if there is one."""
        return self.post not in (None, permit) or (own_page is not None and self.is_taken(own_page))

    def is_taken(self, page: Visit) -> bool:
        """By another page."""
        return self.page not in (None, page)

    def note_page(self, page: Visit) -> None:
        """Of two that are under way together, the server may have seen either one last."""
        others = (each for each in self._visits.by_id.values() if each is not page)
        has_company = any(each.has_been_sent and each.handler is page.handler for each in others)
        self._latest[page.handler] = None if has_company else page

    def begin_post(self, permit: object) -> None:
        self.post = permit
        self._latest.clear()

    def begin_request(self) -> None:
        self._in_flight += 1

    def end_request(self) -> None:
        self._in_flight -= 1
        if self.post:
            self._wake()

    async def wait_for_requests_in_flight(self) -> None:
        while self._in_flight:
            await self.wait_for_change(None)

    def is_overtaken(self, page: Visit) -> bool:
        """A POST or another page of its handler was sent after it, so its form may be void."""
        return page.handler is not None and self._latest.get(page.handler) is not page

    async def wait_for_change(self, page: Visit | None) -> None:
        """A reply that is held for more of its kind must know that this page will bring none."""
        self._waiters.append(waiter := asyncio.get_running_loop().create_future())
        if page:
            page.waits_for_turn += 1
            self._visits.changed.set()
        try:
            await waiter
        finally:
            if page:
                page.waits_for_turn -= 1

    async def wait_until_free(self, page: Visit) -> None:
        while self.is_taken(page):
            await self.wait_for_change(page)

    async def take(self, page: Visit) -> None:
        await self.wait_until_free(page)
        self.page = page

    async def take_before_fetch(self, page: Visit) -> None:
        """Once the pages before it are done, since it may need what they hold, such as a tab."""
        assert page.task
        while True:
            await self.wait_until_free(page)
            earlier = next(
                (each for each in self._visits.by_id.values() if each.has_been_sent), None
            )
            if not (earlier and earlier.task):
                break
            earlier.task.add_done_callback(lambda _: self._wake())
            await self.wait_for_change(page)
        self.page = page
        page.task.add_done_callback(lambda _: self.give_back(page))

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

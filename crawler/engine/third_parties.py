"""A page's requests to other sites. In a shared crawl, the host's holder sends them."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Awaitable, Callable

import msgspec

from crawler import urls
from crawler.engine.hosts import ActiveHosts
from crawler.engine.memory import Memory, Reservation
from crawler.frontier.leases import Grant, Usage
from crawler.models import Refusal, Reply, Request
from crawler.policy import subrequests

Fetch = Callable[[Request, Reservation], Awaitable[Reply | Refusal]]

_LOOK = 0.5  # seconds between looks at a host's pause


class ThirdParties:
    def __init__(self, fetch: Fetch, hosts: ActiveHosts) -> None:
        self._fetch, self._hosts = fetch, hosts
        self._memory = Memory()
        self._waiting: dict[str, asyncio.Future[bytes | None]] = {}  # ours, by key
        self._serving: dict[str, asyncio.Task[None]] = {}  # other workers'
        self._unsent = Usage()

    async def fetch(self, request: Request, room: Reservation) -> Reply | Refusal:
        while self._hosts.settings.database and subrequests.may_be_forwarded(request):
            if await self._hosts.other_holder_of(request.host) is None:
                break
            if (packed := await self._forward(request)) is not None:
                await room.hold_body(len(packed))
                return _unpacked(packed, request)
        return await self._fetch_here(request, room)

    def report(self, usage: Usage) -> None:
        unsent, self._unsent = self._unsent, Usage()
        usage.forwarded, usage.replies = unsent.forwarded, unsent.replies
        usage.taken_back = unsent.taken_back

    def accept(self, usage: Usage, grant: Grant) -> None:
        for key in usage.replies:
            del self._serving[key]
        for key, packed in grant.to_fetch.items():
            if key not in self._serving:
                request = msgspec.msgpack.decode(packed, type=Request)
                self._serving[key] = asyncio.create_task(self._serve(key, request))
            elif self._serving[key].done():
                self._serving[key].result()  # which raises if it has failed
        for key, reply in grant.replies.items():
            if (waiter := self._waiting.get(key)) and not waiter.done():
                waiter.set_result(reply)

    def cancel(self) -> list[asyncio.Task[None]]:
        for task in self._serving.values():
            task.cancel()
        return list(self._serving.values())

    async def _fetch_here(self, request: Request, room: Reservation) -> Reply | Refusal:
        """A page waits for its own site however long that takes, but not for another."""
        fetch = asyncio.ensure_future(self._fetch(request, room))
        timeout = self._hosts.settings.at(urls.origin_of(request.url)).timeout
        try:
            while not (await asyncio.wait([fetch], timeout=_LOOK))[0]:
                host = self._hosts.by_name.get(request.host)
                wait = host.pace.ready_at - self._hosts.now() if host else 0
                if wait > timeout and not request.is_in_flight:
                    return Refusal(request, "paused", f"its host asks for {wait:.0f} s of rest")
            return fetch.result()
        finally:
            fetch.cancel()
            await asyncio.wait([fetch])

    async def _forward(self, request: Request) -> bytes | None:
        """None if its holder has let the host go first."""
        key = secrets.token_hex(16)
        self._waiting[key] = asyncio.get_running_loop().create_future()
        self._unsent.forwarded[key] = request.host, msgspec.msgpack.encode(request)
        self._hosts.renew_soon()
        try:
            return await self._waiting[key]
        finally:
            del self._waiting[key]
            self._unsent.taken_back.append(key)

    async def _serve(self, key: str, request: Request) -> None:
        with Reservation(self._memory) as room:
            outcome = await self._fetch_here(request, room)
        fields = msgspec.structs.asdict(outcome)
        fields.pop("request", None)
        self._unsent.replies[key] = msgspec.msgpack.encode(fields)
        self._hosts.renew_soon()


def _unpacked(packed: bytes, request: Request) -> Reply | Refusal:
    fields = msgspec.msgpack.decode(packed)
    return Refusal(request, **fields) if "cause" in fields else Reply(**fields)

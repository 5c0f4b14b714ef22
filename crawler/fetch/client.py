"""`fetch`: the only way to the network. Every request that passes here keeps every limit."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from crawler import limits
from crawler.fetch.robots_cache import RobotsCache
from crawler.fetch.sender import Sender
from crawler.fetch.stored_replies import StoredReplies
from crawler.frontier.frontier import Commit
from crawler.frontier.store import Store
from crawler.health.judge import Again, Judge, Monitor
from crawler.health.prober import Prober
from crawler.hosts.coordinator import Coordinator
from crawler.hosts.host import Host
from crawler.hosts.memory import Memory
from crawler.hosts.permit import Permit
from crawler.hosts.visits import Visit
from crawler.models import (
    CrawlRequest,
    Fetched,
    Kind,
    Postponed,
    Purpose,
    QueuedRequest,
    Refusal,
    Reply,
    request_key,
)
from crawler.policy import payloads, refusals
from crawler.policy.robots_status import reply_for_seed
from crawler.policy.transitions import NO_SECRET
from crawler.workers.pool import Pool

_LOOK = 0.5  # seconds between looks at a third party's pause


class Client:
    def __init__(
        self,
        store: Store,
        coordinator: Coordinator,
        commit: Commit,
        sender: Sender,
        pool: Pool,
        is_stopping: Callable[[], bool],
    ) -> None:
        self._coordinator, self._hosts, self._sender = coordinator, coordinator.hosts, sender
        # Each purpose has its own, so that none waits for the replies that wait for it.
        self.memory = {purpose: Memory() for purpose in Purpose}
        self._admission = store.frontier.admission
        self._secrets = self._admission.access.secrets
        self.robots = RobotsCache(self.fetch, self.permit, store, commit, coordinator.machine)
        self.stored = StoredReplies(store, commit, coordinator.settings)
        prober = Prober(self.get, store, pool)
        self.monitor = Monitor(prober, commit, is_stopping, store.frontier.refresh.accepts_losses)

    def permit(self, purpose: Purpose, visit: Visit | None = None) -> Permit:
        return Permit(self._coordinator, self.memory[purpose], visit)

    async def fetch(self, request: CrawlRequest, permit: Permit) -> Fetched:
        """A reply, a refusal or a postponement. A reply's body is counted in the permit."""
        host = self._hosts.by_name.get(request.host) or await self._hosts.claim(request.host)
        host.begin_use()
        try:
            if outcome := await self._without_sending(host, request, permit):
                return outcome
            if request.secret:
                request = replace(request, headers=request.headers | self._secrets[request.secret])
            with Judge(self.monitor, host, request, permit) as health:
                while True:  # the health bounds how often it is sent
                    if postponed := await health.ready():  # logs in, waits out a check
                        return postponed
                    async with permit.slot(host, request) as answer:  # budget, DNS, slot
                        reply = await self._sender.send(host, health.tries, answer, permit)
                    if request.method != "GET" and not (reply and reply.redirect):
                        permit.end_post()
                    match await health.judge(reply):
                        case Again(after, keeps_line):
                            permit.step_back(keeps_line=keeps_line)
                            await asyncio.sleep(0 if host.is_closed and permit.visit else after)
                        case outcome:
                            return outcome
        finally:
            host.end_use()

    async def follow_post(self, request: CrawlRequest, first: Reply, permit: Permit) -> Fetched:
        """What the redirects of a queued POST end in, since that may be the session's last result.

        Where they leave its host or may not be followed, they go through the queue as others do.
        """
        hops, reply, key = list[Reply](), first, request.key
        with self.permit(Purpose.HANDLER) as own:
            permit.end_post()
            own.begin_post(self._hosts.by_name[request.host])
            while self._may_follow(request, reply) and len(hops) < limits.REDIRECTS:
                own.release_memory()
                fetched = await self.fetch(hop := self.next_hop(request, reply), own)
                if isinstance(fetched, Postponed):
                    return fetched
                if isinstance(fetched, Refusal):
                    break
                hops.append(reply)
                request, reply = hop, fetched
            own.end_post()
            for each in hops:
                await self.stored.save(request_key(each.url, key), each, is_shared=False)
            permit.release_memory()
            await permit.hold_body(len(reply.body or b""))
        if reply.redirect and request.method == "GET":
            reply.status = 303  # or the queue might go on with the POST
        elif reply.error and hops:
            reply.detail = f"its redirect to {reply.url} got {reply.detail}"
        reply.follows_post = True
        return reply

    def _may_follow(self, request: CrawlRequest, reply: Reply) -> bool:
        if reply.error or not reply.redirect:
            return False
        if refusals.is_login(request.url, reply.redirect, reply.status):
            return False  # its line is to show that
        hop = self.next_hop(request, reply)
        verdict = self._admission.why_not_sent(hop.url, is_meant=hop.method != "GET")
        return hop.host == request.host and not verdict.cause

    def next_hop(self, request: CrawlRequest, reply: Reply) -> CrawlRequest:
        assert reply.redirect
        settings = self._hosts.settings
        plain = settings.request(reply.redirect, Purpose.HANDLER, Kind.PAGE, request.read)
        return payloads.next_hop(request, reply, plain)

    async def get(self, request: CrawlRequest) -> Fetched:
        """For a reply that is looked at and dropped."""
        with self.permit(request.purpose) as permit:
            if request.purpose is Purpose.THIRD_PARTY:
                return await self._fetch_unless_paused(request, permit)
            return await self.fetch(request, permit)

    async def fetch_for_page(self, request: CrawlRequest, permit: Permit) -> Fetched:
        """A sub-request. In a shared crawl, another site's holder may send it."""
        if request.purpose is not Purpose.THIRD_PARTY:
            return await self.fetch(request, permit)
        if forwarded := await self._coordinator.forward(request):
            await permit.hold_body(len(getattr(forwarded, "body", None) or b""))
            return forwarded
        return await self._fetch_unless_paused(request, permit)

    async def _fetch_unless_paused(self, request: CrawlRequest, permit: Permit) -> Fetched:
        """A page waits for its own site however long that takes, but not for another."""
        fetch = asyncio.ensure_future(self.fetch(request, permit))
        timeout = self._hosts.settings.at(request.origin).timeout
        try:
            while not (await asyncio.wait([fetch], timeout=_LOOK))[0]:
                host = self._hosts.by_name.get(request.host)
                wait = host.pace.ready_at - self._hosts.now() if host else 0
                if wait > timeout and not permit.is_in_flight:
                    return Postponed(f"its host asks for {wait:.0f} s of rest")
            return fetch.result()
        finally:
            fetch.cancel()
            await asyncio.wait([fetch])

    async def _without_sending(
        self, host: Host, request: CrawlRequest, permit: Permit
    ) -> Fetched | None:
        """A trap, the archive or robots.txt may settle it."""
        origin, refusal = host.origin(request.origin), None
        if isinstance(request, QueuedRequest):
            if request.trap:
                refusal = Refusal(request, "trap", request.trap)
            elif stored := await self.stored.reply_for(host, request, permit):
                return stored
            elif request.secret and request.secret not in self._secrets:
                return Refusal(request, NO_SECRET, "")
            elif await self._coordinator.must_move(host, request.origin):
                return Postponed("another worker sends to its address")
        if not (refusal or request.is_for_robots):
            refusal = await self.robots.check(host, origin, request)
        if not refusal or request.kind is not Kind.SEED:
            return refusal
        await permit.without_slot(host, 0)  # a seed gets a line, whatever becomes of it
        return reply_for_seed(refusal, self._hosts.now())

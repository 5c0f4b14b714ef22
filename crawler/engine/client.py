"""`fetch`: the only way to the network. Every request that passes here keeps every limit."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING, NoReturn, cast

from msgspec.structs import replace

from crawler import urls
from crawler.engine.budget import PageBudget
from crawler.engine.committer import Committer
from crawler.engine.host import Host
from crawler.engine.hosts import ActiveHosts
from crawler.engine.logins import LoginError, Logins, Session
from crawler.engine.memory import Memory, Reservation
from crawler.engine.outages import Outages
from crawler.engine.replies import StoredReplies
from crawler.engine.robots import RobotsCache
from crawler.engine.slots import Slots
from crawler.engine.store import Store
from crawler.engine.third_parties import ThirdParties
from crawler.engine.walls import Walls
from crawler.errors import DisconnectedError
from crawler.fetch.request import HttpRequest, NotYet
from crawler.frontier.leases import Grant, Usage
from crawler.frontier.timings import Timing
from crawler.models import Kind, Read, Refusal, Reply, Request, State
from crawler.parse import bugs
from crawler.policy import media, pace, retry
from crawler.policy.robots_status import reply_for_seed

if TYPE_CHECKING:
    from crawler.fetch.dns import Answer
    from crawler.fetch.fetcher import Fetcher

log = logging.getLogger(__name__)

_OUTAGES_PER_URL = 4


class Client:
    def __init__(
        self,
        store: Store,
        hosts: ActiveHosts,
        committer: Committer,
        memory: Memory,
        fetcher: Fetcher,
        parsed_types: list[str],
    ) -> None:
        settings = hosts.settings
        self._hosts, self._fetcher, self._leases = hosts, fetcher, store.frontier.leases
        self._committer = committer
        self._listed_types = media.types_to_read(settings, parsed_types)
        self.robots = RobotsCache(self.fetch, store, committer, memory)
        self.stored = StoredReplies(store, committer, settings)
        self.slots = Slots(settings, hosts.now)
        self.budget = PageBudget(settings.max_pages)
        self.requests = 0
        self._logins = Logins(self.fetch, settings)
        self.third_parties = ThirdParties(self.fetch, hosts)
        self._outages = Outages(self._probe, store, hosts)
        self._walls = Walls(self._probe, store, self.budget)
        self._probe_memory = Memory()  # so that a probe never waits for the replies that it judges
        self.subrequest_memory = Memory()  # nor a sub-request for the pages that need it
        self._in_browser = memory.in_browser

    async def fetch(self, request: Request, room: Reservation) -> Reply | Refusal:
        """The reply of the last try. Its body is counted in `room`."""
        host = await self._hosts.begin_fetch(request.host)
        try:
            if request.trap:
                return await self._refuse(host, Refusal(request, "trap", request.trap), room)
            if request.is_queued and (stored := await self._from_archive(host, request, room)):
                return stored
            if request.is_queued and self._hosts.settings.database:
                # The host may move to another worker, so this comes before its robots.txt.
                await self._look_up(host, request, may_move=True)
            if not request.is_robots and (refusal := await self.robots.check(host, request)):
                return await self._refuse(host, refusal, room)
            if session := self._logins.session_for(request):
                reply = await self._send_logged_in(session, host, request, room)
            else:
                reply = await self._send_with_retries(host, request, room)
            if request.is_queued and not await self._walls.lets_pass(host, request, reply, room):
                self._leave_queued(request)
            return reply
        except LoginError as error:
            host.set_pace(pace.set_aside(host.pace, pace.LOGIN, str(error)))
            if request.is_queued:
                raise asyncio.CancelledError from None  # the URL stays queued, with no line
            return Refusal(request, "login", str(error))
        finally:
            host.end_fetch()

    def cancel_own_tasks(self) -> list[asyncio.Task[None]]:
        return [*self.robots.cancel_downloads(), *self.third_parties.cancel()]

    def mark_saved(self, host: Host, request: Request) -> None:
        self.budget.release(request)
        host.mark_saved(request)
        self.slots.update(host)  # its links may have made the host more urgent

    def report(self, usage: Usage) -> None:
        """Add what it uses of the crawl's slots and max_pages."""
        in_flight = self.slots.scheduler.stats().running
        usage.slots = max(self.slots.granted, in_flight)
        self.budget.report(usage, in_flight)
        self.third_parties.report(usage)

    def accept(self, usage: Usage, grant: Grant, claimed: list[Host]) -> None:
        self.slots.set_share(grant.slots)
        self.budget.accept(grant)
        self.third_parties.accept(usage, grant)
        for name in usage.paces:
            self.slots.update(self._hosts.by_name[name])
        self.slots.priorities.add(claimed)
        self.slots.pass_boost_on()

    async def _from_archive(self, host: Host, request: Request, room: Reservation) -> Reply | None:
        found = await self.stored.find_for(request)
        if not found:
            return None
        await self._in_browser.wait_for_room()
        await self.budget.wait(request)
        self.budget.take(request)
        reply = None
        try:
            reply = await self.stored.read(found, request.url, room)
        finally:
            if reply:
                host.mark_started(request)
            else:
                self.budget.give_back(request)
        return reply

    async def _probe(self, url: str, read: Read) -> Reply | None:
        """One try, whose reply is not stored. None if robots.txt stands against it."""
        host = await self._hosts.begin_fetch(self._hosts.settings.host_key(url))
        is_robots = urls.target_of(url) == "/robots.txt"
        request = Request(url, host.name, Kind.PAGE, read, is_robots=is_robots)
        try:
            if not is_robots and await self.robots.check(host, request):
                return None
            with Reservation(self._probe_memory) as room:
                return await self._send_in_slot(host, request, room, tries=1)
        finally:
            host.end_fetch()

    async def _send_logged_in(
        self, session: Session, host: Host, request: Request, room: Reservation
    ) -> Reply:
        ended = 0
        while True:
            async with session.renewing(ended) as is_after_login:
                if is_after_login:
                    reply = await self._send_in_slot(host, request, room, tries=2)
                    try:
                        session.note(request, reply, is_after_login=True)
                    except LoginError:
                        self.budget.give_back(request)
                        raise
                    if not (retry.has_failed(reply) and retry.may_repeat(request.method, reply)):
                        return reply
                    await self._step_back(host, request, room, 0)
            ended = session.number
            reply = await self._send_with_retries(host, request, room)
            if not session.note(request, reply, is_after_login=False):
                return reply
            size = len(reply.body or b"")
            room.release()  # the check below needs a slot, in which others may wait for room
            is_alive = not session.has_moved_on(ended) and not await session.may_have_ended()
            if is_alive and not session.has_moved_on(ended):
                await room.hold_body(size)
                return reply
            await self._step_back(host, request, room, 0)

    async def _send_with_retries(self, host: Host, request: Request, room: Reservation) -> Reply:
        for _ in range(_OUTAGES_PER_URL):
            if reply := await self._use_tries(host, request, room, has_patience=True):
                return reply
        # It may be this very URL that brings its server down.
        return cast(Reply, await self._use_tries(host, request, room, has_patience=False))

    async def _use_tries(
        self, host: Host, request: Request, room: Reservation, *, has_patience: bool
    ) -> Reply | None:
        """None if an outage has come and gone, so that the tries count for nothing."""
        retries = host.settings_for(urls.origin_of(request.url)).retries
        if request.has_failed_before:
            retries = 0
        tries = 1
        reply = await self._send_in_slot(host, request, room, tries)
        successes = host.pace.successes
        while (wait := retry.wait_before_retry(reply, tries, retries)) is not None:
            if not retry.may_repeat(request.method, reply):
                break
            failure = replace(reply, body=None)
            del reply
            await self._step_back(host, request, room, wait)
            is_last = tries == retries
            if is_last and has_patience and await self._outages.wait_out(host, request, failure):
                return None
            tries += 1
            reply = await self._send_in_slot(host, request, room, tries)
        may_repeat = retry.may_repeat(request.method, reply)
        is_waited_for = has_patience and may_repeat and request.kind <= Kind.PAGE
        if is_waited_for and not retries and retry.may_be_outage(reply):
            await self._step_back(host, request, room, 0)
            if await self._outages.wait_out(host, request, reply):
                return None
            await self._take_line(host, request, room)
        if retry.has_failed(reply) and request.is_queued:
            if host.is_closed and may_repeat:
                self._leave_queued(request)
            # A URL that has failed before, or that fails among good ones, says little of its host.
            # Nor does an asset decide while there are pages, for which the host is waited for.
            is_telling = request.state is not State.RETRY and host.pace.successes == successes
            if is_telling and (request.kind <= Kind.PAGE or not host.has_pages_to_fetch):
                host.set_pace(pace.gave_up(host.pace, reply))
        return reply

    def _leave_queued(self, request: Request) -> NoReturn:
        """End its visit with no line."""
        self.budget.give_back(request)
        raise asyncio.CancelledError

    async def _send_in_slot(
        self, host: Host, request: Request, room: Reservation, tries: int
    ) -> Reply:
        """One try. A slot may be given back unused, and then it waits for another."""
        goes_first = tries > 1 or request.is_subrequest  # ahead of its host's next URL
        while True:
            is_new_page = request.is_queued and not goes_first
            if is_new_page:
                await self._in_browser.wait_for_room()
            await self.budget.wait(request)
            answer, address = await self._look_up(host, request, may_move=False)  # outside any slot
            async with self.slots.take(host, address, goes_first=goes_first):
                if host.pace.is_off_limits and not request.is_queued:
                    self.slots.scheduler.skipped()
                    return Reply(request.url, self._hosts.now(), 0, 429, None, host.pace.detail)
                is_held_back = is_new_page and self._in_browser.is_exceeded
                if is_held_back or not self.budget.take(request):
                    self.slots.scheduler.skipped()
                    continue
                reply = await self._send(host, request, answer)
                if reply and not reply.stale_connection:
                    self._observe(host, request, reply, tries)
                    await _load_body(reply, room)
                    return reply
            goes_first = True  # which keeps its place, though it uses up no retry
            await self._step_back(host, request, room, 0)

    async def _look_up(
        self, host: Host, request: Request, *, may_move: bool
    ) -> tuple[Answer | None, str | None]:
        """Also gives the address whose `per_ip` the request counts against, if any."""
        origin, usual = urls.origin_of(request.url), self._hosts.settings
        answer, own = await self._fetcher.look_up(origin), usual.at(origin)
        if (own.delay, own.per_host) != (usual.delay, usual.per_host):
            return answer, None
        address = self._fetcher.address_of(origin, answer)
        if address and usual.database:
            await self._hosts.hold_address(address, host, may_move=may_move)
        return answer, address

    async def _send(self, host: Host, request: Request, answer: Answer | None) -> Reply | None:
        """None if nothing was sent after all."""

        def may_send() -> bool:  # asked just before the write, since connecting takes time
            if not self._leases.is_held():
                raise DisconnectedError("this worker's lease could not be renewed")
            return not self.slots.is_paused(host) and not (request.is_queued and host.is_closed)

        def on_sent() -> None:
            self.slots.scheduler.started()
            host.set_pace(pace.sent(host.pace, self._hosts.now()))
            self.requests += 1

        if request.is_queued:
            host.served_at = self._hosts.now()
            host.mark_started(request)
        settings = host.settings_for(urls.origin_of(request.url))
        http = HttpRequest.of(request, settings, self._listed_types)
        request.is_in_flight = True
        try:
            reply = await self._fetcher.send(http, answer, may_send, on_sent)
        except NotYet:
            self.slots.scheduler.skipped()
            return None
        finally:
            request.is_in_flight = False
        if reply.has_arrived or reply.status:
            self._committer.timings.append(Timing(host.name, reply.sent_at, reply.elapsed))
        if reply.status and (error := retry.error_of(reply.status)):
            reply.error, reply.detail = error, f"HTTP {reply.status}"
        log.debug("%s %s", reply.error or reply.status, reply.url)
        return reply

    def _observe(self, host: Host, request: Request, reply: Reply, tries: int) -> None:
        """Inside the slot, so that a pause is in force before the host's next request."""
        new = host.pace
        if reply.error == "timeout" and reply.status is None:
            new = pace.struggled(new, reply, self._hosts.now())
        if reply.status is not None:
            try:
                new = pace.replied(new, reply, tries, self._hosts.now())
            except Exception as error:
                bugs.report(error, reply, "the handling", reply.url)
            if request.kind <= Kind.PAGE and not new.answered:
                new = replace(new, answered=1)  # URLs left at other hosts do not spoil the outcome
        if not request.is_robots:
            new = pace.failed(new) if retry.has_failed(reply) else pace.succeeded(new)
        self._outages.observe(host, request, reply)
        old = host.pace
        host.set_pace(new)
        if (old.paused_until, old.slowdown) != (new.paused_until, new.slowdown):
            self.slots.update(host)
        if not old.successes:
            self.slots.pass_boost_on()

    async def _step_back(
        self, host: Host, request: Request, room: Reservation, seconds: float
    ) -> None:
        """Wait with no slot, no memory and no share of max_pages."""
        room.release()
        self.budget.give_back(request)
        if request.is_queued:
            host.mark_waiting(request)
        await asyncio.sleep(seconds)

    async def _refuse(self, host: Host, refusal: Refusal, room: Reservation) -> Reply | Refusal:
        request = refusal.request
        if request.kind is not Kind.SEED:
            if request.is_queued:
                host.mark_started(request)
            return refusal
        await self._take_line(host, request, room)  # a seed gets one, whatever becomes of it
        return reply_for_seed(refusal, self._hosts.now())

    async def _take_line(self, host: Host, request: Request, room: Reservation) -> None:
        """For a line that needs no further request."""
        await self.budget.wait(request)
        self.budget.take(request)
        if request.is_queued:
            host.mark_started(request)
        await room.hold_body(0)  # after the budget, as for a request, or the two may deadlock


async def _load_body(reply: Reply, room: Reservation) -> None:
    if large := reply.large_body:
        await room.hold_body(large.size)
        await large.load(reply)
        room.resize(len(reply.body or b""))
    else:
        await room.hold_body(len(reply.body or b""))

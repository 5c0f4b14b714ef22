"""One try, inside its slot: sends the request, and moves its host's pace by the reply."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from crawler.errors import DisconnectedError
from crawler.frontier.leases import Leases
from crawler.frontier.timings import Timing
from crawler.health import challenges
from crawler.health.suspects import Tries
from crawler.hosts.coordinator import Coordinator
from crawler.hosts.host import Host
from crawler.hosts.permit import Permit
from crawler.http.request import HttpRequest, NotYet
from crawler.models import Reply
from crawler.parse import bugs
from crawler.policy import media, pace, retry

if TYPE_CHECKING:
    from crawler.http.dns import Answer
    from crawler.http.fetcher import Fetcher

log = logging.getLogger(__name__)


class Sender:
    def __init__(
        self,
        fetcher: Fetcher,
        coordinator: Coordinator,
        leases: Leases,
        timings: list[Timing],
        parsed_types: list[str],
    ) -> None:
        self._machine = coordinator.machine
        self._fetcher, self._leases, self._timings = fetcher, leases, timings
        self._slots, self._now = coordinator.slots, coordinator.now
        self._patience = coordinator.settings.patience
        self._listed_types = media.types_to_read(coordinator.settings, parsed_types)
        self.requests = 0

    async def send(
        self, host: Host, tries: Tries, answer: Answer | None, permit: Permit
    ) -> Reply | None:
        """None if nothing was sent after all, or if it met a connection that had closed."""

        def may_send() -> bool:  # asked just before the write, since connecting takes time
            if not self._leases.is_held():
                raise DisconnectedError("this worker's lease could not be renewed")
            if permit.visit and host.is_closed:
                return False
            if self._slots.is_paused(host) or permit.is_kept_out(host):
                return False
            return not self._machine.wait_for(request.origin, host.pace, is_writing=True)

        def on_sent() -> None:
            self._slots.scheduler.started()
            host.set_pace(pace.sent(host.pace, self._now()))
            self._machine.note_written(request.origin, host.pace)
            self.requests += 1

        request = tries.request
        http = HttpRequest.of(request, host.origins[request.origin].settings, self._listed_types)
        permit.is_in_flight = True
        host.turns.begin_request()
        try:
            if host.pace.is_off_limits:
                raise NotYet
            if permit.visit:
                host.served_at = self._now()
            reply = await self._fetcher.send(http, answer, may_send, on_sent)
        except NotYet:
            self._slots.scheduler.skipped()
            return None
        finally:
            permit.is_in_flight = False
            host.turns.end_request()
        if reply.has_arrived or reply.status:
            self._timings.append(Timing(host.name, reply.sent_at, reply.elapsed))
        if reply.status and (error := retry.error_of(reply.status)):
            reply.error, reply.detail = error, f"HTTP {reply.status}"
        log.debug("%s %s", reply.error or reply.status, reply.url)
        if reply.stale_connection:
            return None
        self._move_pace(host, tries, reply)
        if large := reply.large_body:
            await permit.hold_body(large.size)
            await large.load(reply)
            permit.resize(len(reply.body or b""))
        else:
            await permit.hold_body(len(reply.body or b""))
        if maker := challenges.maker_of(reply):
            reply.error, reply.detail = "blocked", f"a challenge by {maker}"
        return reply

    def _move_pace(self, host: Host, tries: Tries, reply: Reply) -> None:
        """Inside the slot, so that a pause is in force before the host's next request."""
        old = new = host.pace
        try:
            new = pace.replied(old, reply, tries.failures + 1, self._now())
        except Exception as error:
            bugs.report(error, reply, "the handling", reply.url)
        host.set_pace(pace.counted(new, tries.request, reply, self._patience))
        if reply.status in retry.THROTTLING_STATUSES and not new.is_resting:
            self._machine.note_pause(tries.request.origin, new.paused_until, self._now)
        if (old.paused_until, old.slowdown) != (new.paused_until, new.slowdown):
            self._slots.update(host)
        if not old.successes:
            self._slots.pass_boost_on()

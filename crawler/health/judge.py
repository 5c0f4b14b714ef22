"""Puts replies to their origin's `Health`, and holds the suspects until it has a verdict.

A check has no task of its own. One of the held requests carries it out.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from crawler import limits
from crawler.frontier.frontier import Commit
from crawler.health import signs
from crawler.health.prober import Prober
from crawler.health.state import Health, Phase
from crawler.health.suspects import Tries, Verdict
from crawler.hosts.host import Host
from crawler.hosts.permit import Permit
from crawler.models import (
    CrawlRequest,
    Kind,
    Postponed,
    Purpose,
    Reply,
    ReplyKind,
    State,
    TakenBack,
)
from crawler.policy import pace, retry

_MOST_HELD_BYTES = 32 * limits.MIB  # past that, a body is dropped, and fetched again if need be
_LARGEST_WINDOW = 4
_FOR_CHECKS = Purpose.ROBOTS, Purpose.PROBE, Purpose.LOGIN


class Again(NamedTuple):
    after: float  # seconds
    keeps_line: bool = False  # of max_pages


@dataclass
class Monitor:
    """What the judges of one engine share."""

    prober: Prober
    commit: Commit
    is_stopping: Callable[[], bool]
    accepts_walls: bool  # what a stored page gets now is its result, unless that is an error
    healths: WeakKeyDictionary[Host, dict[str, Health]] = field(default_factory=WeakKeyDictionary)
    held_bytes: int = 0


class Judge:
    """Of the replies to one request."""

    def __init__(self, monitor: Monitor, host: Host, request: CrawlRequest, permit: Permit) -> None:
        self._monitor, self._host, self._request, self._permit = monitor, host, request, permit
        self._queued = permit.visit.request if permit.visit else None
        self._is_for_check = request.purpose in _FOR_CHECKS
        session = monitor.prober.session_at(request.origin)
        healths = monitor.healths.setdefault(host, {})
        if request.origin not in healths:
            window = min(host.pace.per_host, _LARGEST_WINDOW)
            can_log_in = bool(session and session.login)
            healths[request.origin] = Health(
                window, can_log_in=can_log_in, is_resumed=host.pages > 0
            )
        self._health = healths[request.origin]
        has_session = not self._is_for_check and request.purpose is not Purpose.THIRD_PARTY
        self._session = session if has_session else None
        retries = host.origins[request.origin].settings.retries if request.may_retry else 0
        is_watched = request.purpose <= Purpose.ROBOTS and request.kind <= Kind.PAGE
        has_failed_before = self._queued is not None and self._queued.state is State.RETRY
        self.tries = Tries(request, retries, is_watched, has_failed_before)
        self._logins = 0  # of its session, when it was sent
        self._successes = 0  # of its host, when it first failed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._health.streaks:
            self._health.withdraw(self.tries, Verdict.POSTPONE)
            self._pass_on()

    async def ready(self) -> Postponed | None:
        """Waits for a check that is under way, or for the first login."""
        host, health, session = self._host, self._health, self._session
        while not (host.pace.is_off_limits or (host.is_closed and self._queued)):
            if self._is_for_check:
                self._permit.is_for_check = True
                return None
            if health.phase is Phase.CLOSED:
                break
            if session and session.failure:
                health.close(pace.LOGIN)
                self._pass_on()
            elif health.check and health.check.sample is not self.tries and self._must_wait():
                await self._wait_for_news()
            elif session and session.login and not (session.logins or health.check):
                health.needs_login(self.tries)
                await self._hold()
            else:
                self._logins = session.logins if session else 0
                self._permit.is_for_check = bool(health.check and health.check.sample is self.tries)
                return None
        return self._postponed()

    def _must_wait(self) -> bool:
        """For a check. A page in the browser may hold the line that the check needs."""
        return self._queued is not None or self._health.phase is Phase.LOGGING_IN

    async def judge(self, reply: Reply | None) -> Reply | Again | Postponed:
        """None stands for a request that was not sent after all."""
        if reply is None:
            return Again(0)
        health, tries, session, queued = self._health, self.tries, self._session, self._queued
        prober = self._monitor.prober
        prober.network.observe(self._request, reply, health)
        page = queued if tries.is_watched else None
        if page and page.digest and self._monitor.accepts_walls and not reply.error:
            page = None
        sign = signs.sign_for(self._request, reply, health.latest_signs() if page else None)
        if session and (page or session.login) and await session.turns_away(self._request, reply):
            if session.logins != self._logins:
                return Again(0)
            sign = replace(sign, kind=ReplyKind.NO_SESSION)
        tries.sign, tries.sent_at, tries.words = sign, reply.sent_at, signs.in_words(reply, sign)
        if page and sign.kind in (ReplyKind.PAGE, ReplyKind.NO_SESSION):
            reply.sign = sign
        if page and page.digest:
            tries.was_good, tries.is_changed = True, signs.has_changed(page, reply, sign)
            if signs.is_retitled(sign, page.sign):
                tries.sign = replace(sign, text=signs.ANY_TEXT)
        had_streaks = bool(health.streaks)
        health.replied(tries)
        if tries.failures == 1:
            self._successes = self._host.pace.successes
        if tries.verdict is Verdict.ACCEPT and not (had_streaks or health.streaks):
            return self._accepted(reply)
        self._pass_on()
        due_at = prober.now() + retry.pause_after(reply, tries.failures)
        if tries.verdict is None:
            await self._hold_reply(reply)
        if tries.verdict is Verdict.AGAIN:
            reply.body = None
            return Again(
                due_at - prober.now(), keeps_line=not (tries.has_retry or reply.status == 429)
            )
        return self._accepted(reply) if tries.verdict is Verdict.ACCEPT else self._postponed()

    def _accepted(self, reply: Reply) -> Reply | Postponed:
        host, request, sign = self._host, self._queued, self.tries.sign
        if sign.kind is ReplyKind.PAGE:
            reply.is_alike = self._health.is_result(sign)
        elif request and retry.has_failed(reply):
            if host.is_closed and retry.may_repeat(request.method, reply):
                return self._postponed()
            # A URL that has failed before, or that fails among good ones, says little of its host.
            # Nor does an asset decide while there are pages, for which the host is waited for.
            is_alone = (
                host.pace.successes == self._successes if self.tries.failures else not reply.status
            )
            may_decide = request.kind <= Kind.PAGE or not host.has_pages_to_fetch
            if is_alone and may_decide and not self.tries.has_failed_before:
                host.set_pace(pace.gave_up(host.pace, reply))
        return reply

    async def _hold_reply(self, reply: Reply) -> None:
        """With no memory of the crawl's, or held replies could keep out those they wait for."""
        monitor, permit, tries = self._monitor, self._permit, self.tries
        size = len(reply.body or b"")
        permit.release_memory()
        if tries.has_retry:
            permit.step_back(keeps_line=False)
        is_dropped = size and monitor.held_bytes + size > _MOST_HELD_BYTES
        if is_dropped and self._is_mere_edit():
            self._health.withdraw(tries, Verdict.ACCEPT)
            is_dropped = False
        elif is_dropped:
            reply.body, size = None, 0
        monitor.held_bytes += size
        try:
            await self._hold()
        finally:
            monitor.held_bytes -= size
        if tries.verdict is Verdict.ACCEPT and is_dropped:
            tries.verdict, tries.is_watched = Verdict.AGAIN, False
        elif tries.verdict is Verdict.ACCEPT:
            await permit.without_slot(self._host, size)

    async def _hold(self) -> None:
        """Until it has a verdict. Any request that is held may carry out its origin's check."""
        host, health, tries, visit = self._host, self._health, self.tries, self._permit.visit
        while tries.verdict is None:
            if visit and host.is_closed:
                # The next run tells, unless runs are so short that none would get past this page.
                is_stuck = host.pace.successes <= 1 and not self._monitor.is_stopping()
                is_new = not tries.was_good and tries.sign.kind <= ReplyKind.REFUSAL
                is_result = is_stuck and (is_new or self._is_mere_edit())
                health.withdraw(tries, Verdict.ACCEPT if is_result else Verdict.POSTPONE)
                self._pass_on()
            elif health.check and not (health.check.sample or health.is_busy):
                if visit:
                    visit.is_started = False  # a stop must not wait for the check
                await self._monitor.prober.advance(host, health, self._request.origin)
                self._pass_on()
            else:
                await self._wait_for_news()

    def _is_mere_edit(self) -> bool:
        """A stored page has kept its title, and no other is like it."""
        tries = self.tries
        is_alone = any(streak.urls == {tries.request.url} for streak in self._health.streaks)
        is_page = tries.sign.kind is ReplyKind.PAGE and tries.sign.text != signs.ANY_TEXT
        return tries.was_good and is_page and is_alone

    async def _wait_for_news(self) -> None:
        if self._health.is_busy:  # so news will come, and this is no stall
            await self._host.visits.new_waiter()
            return
        health, before = self._health, (self._health.phase, self._health.checks)
        is_stalled = await self._permit.wait(self._host, self._host.visits.new_waiter())
        if is_stalled and before == (health.phase, health.checks):  # no one has acted on it yet
            health.review(is_stalled=True)
            self._pass_on()

    def _pass_on(self) -> None:
        """What the health has decided of other requests, and of the host."""
        host, health, commit = self._host, self._health, self._monitor.commit
        while health.taken_back:
            item = TakenBack(health.taken_back.pop().key)
            host.visits.once_saved(item.key, partial(commit, item))
        if health.phase is Phase.CLOSED and not host.pace.set_aside:
            why = self._monitor.prober.why_closed(health, self._request.origin)
            host.set_pace(pace.set_aside(host.pace, health.closed_as, why))
        host.visits.wake()

    def _postponed(self) -> Postponed:
        return Postponed(self._host.pace.detail or "the crawl is stopping")

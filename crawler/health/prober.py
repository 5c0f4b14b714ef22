"""Carries out what a check needs: probes of good pages, and logins."""

import asyncio

from msgspec.structs import replace

from crawler.frontier.store import Store
from crawler.health import signs
from crawler.health.login import Get, Session
from crawler.health.network import Network
from crawler.health.probes import Outcome, Patience, Probes
from crawler.health.state import Health, Phase
from crawler.health.suspects import Streak
from crawler.hosts.host import Host
from crawler.models import Kind, Purpose, QueuedRequest, Read, Reply, ReplyKind, Sign, digest_of
from crawler.policy import pace, refusals, retry
from crawler.workers.pool import Pool

_REASONS = {
    pace.OUTAGE: "it stopped answering, for longer than patience allows",
    pace.NO_NETWORK: "no host answers, so the network seems to be down",
    pace.COOKIES: "it shows a login form in spite of the cookies; export them again, or pass them"
    " with --header 'Cookie: …' if they are not meant to log in",
}
_NOW_GET = {
    ReplyKind.PAGE: "one and the same page",
    ReplyKind.REDIRECT: "a redirect to one and the same URL",
    ReplyKind.NO_SESSION: "a login form or a refusal",
    ReplyKind.THROTTLED: "429",
}


class Prober:
    def __init__(self, get: Get, store: Store, pool: Pool) -> None:
        self._get, self._store, self._pool, self._reader = get, store, pool, store.frontier.reader
        self._access, self.now = store.frontier.admission.access, store.frontier.db.now
        self._settings = store.frontier.admission.settings
        self._sessions: dict[tuple[str, str], Session] = {}
        self.network = Network(get, store)

    def session_at(self, origin: str) -> Session | None:
        """Origins with the same login share one."""
        if not self._access.has_credentials(origin):
            return None
        login = self._settings.login_at(origin)
        key = (login.url, repr(login.form)) if login else (origin, "")
        if key not in self._sessions:
            self._sessions[key] = Session(login, self._get, self._settings, self._pool)
        return self._sessions[key]

    async def advance(self, host: Host, health: Health, origin: str) -> None:
        """One step of the check, which may have been called off by the time it is done."""
        check, session = health.check, self.session_at(origin)
        health.is_busy = True
        try:
            if session and health.phase is Phase.LOGGING_IN:
                await session.log_in()
                if health.check is check:
                    health.logged_in()
            else:
                await self._probe(host, health, origin)
        finally:
            health.is_busy = False

    def why_closed(self, health: Health, origin: str) -> str:
        session = self.session_at(origin)
        if reason := _REASONS.get(health.closed_as) or (session and session.failure):
            return reason
        advice = refusals.HOW_TO_RENEW if session else refusals.HOW_TO_ACCEPT
        now_get = _NOW_GET.get(health.closed_by, "a refusal, such as 403 or a challenge")
        return f"pages that it served before now get {now_get}; {advice}"

    async def _probe(self, host: Host, health: Health, origin: str) -> None:
        check = health.check
        stored = await self._store.call_quick(self._reader.good_urls, host.name, origin)
        new = await self._store.call_quick(self._reader.new_urls, host.name, origin)
        patience = Patience(self._settings.patience, self.now(), has_answered=health.has_answered)
        if not (stored or health.has_answered or await self.network.is_up(patience)):
            health.close(pace.NO_NETWORK)
        if check is None or health.check is not check:
            return
        probes = health.plan_probes(origin, stored, new, patience)
        if self._settings.cookies and not probes.urls and health.is_closed_at_its_seed():
            health.close(pace.COOKIES)
        while health.check is check:
            if probes.outcome:
                health.probed(probes)
                return
            await asyncio.sleep(probes.pause)
            probes.note(await self._ask(probes, health, check.streak), self.now())

    async def _ask(self, probes: Probes, health: Health, streak: Streak) -> Outcome:
        url, suspect = (
            probes.urls[0],
            [streak.sign, *probes.signs[-1:]],
        )  # another block may have begun
        is_new = url in probes.new
        request = self._settings.request(url, Purpose.PROBE, Kind.PAGE, Read.LISTED_TYPES)
        reply, session = await self._get(request), self.session_at(request.origin)
        if not isinstance(reply, Reply):
            return Outcome.UNCLEAR
        sign = signs.sign_of(reply, suspect)
        probes.signs.append(sign)
        if retry.has_failed(reply) and sign.kind is not ReplyKind.REFUSAL:
            is_throttled = sign.kind is streak.sign.kind is ReplyKind.THROTTLED
            return Outcome.REFUSED if is_throttled else Outcome.FAILED
        if session and await session.turns_away(request, reply):
            sign = replace(sign, kind=ReplyKind.NO_SESSION)
        is_refusal = sign.kind in (ReplyKind.REFUSAL, ReplyKind.NO_SESSION)
        is_alike = any(signs.are_alike(sign, other) for other in suspect)
        if request.is_for_robots or not (is_refusal or is_alike):
            return Outcome.UNCLEAR if is_new and sign.kind is not ReplyKind.PAGE else Outcome.SERVED
        return Outcome.UNCLEAR if is_new else await self._compare(reply, sign, health, streak)

    async def _compare(self, reply: Reply, sign: Sign, health: Health, streak: Streak) -> Outcome:
        """A good page that is like the suspects has failed only if it was not always so."""
        page = await self._store.call_quick(self._reader.page_at, reply.url)
        earlier = [tries.sign for tries in health.served if tries.request.url == reply.url]
        stored = page.link_info.sign if page else None
        if any(signs.is_as_before(sign, before) for before in (*earlier, stored)):
            return Outcome.SERVED
        if page and reply.body and page.record.digest == digest_of(reply.body):
            return Outcome.SERVED
        if page and sign.kind is ReplyKind.PAGE:
            # Pages that had one body, as an app's shell has, show nothing by having one now.
            held = (tries.request for tries in streak.held if tries.request.url != reply.url)
            digests = {request.digest for request in held if isinstance(request, QueuedRequest)}
            is_no_app = page.record.rendered and b"<script" not in (reply.body or b"")
            if page.record.digest in digests and not is_no_app:
                return Outcome.UNCLEAR
        return Outcome.TURNED_AWAY if sign.kind is ReplyKind.NO_SESSION else Outcome.REFUSED

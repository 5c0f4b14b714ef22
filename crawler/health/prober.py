"""Carries out what a check needs: probes of good pages, and logins."""

import asyncio

from msgspec.structs import replace

from crawler import urls
from crawler.frontier.store import Store
from crawler.health import signs
from crawler.health.login import Get, Session
from crawler.health.network import Network
from crawler.health.probes import Outcome, Patience, Probes
from crawler.health.state import Health, Phase
from crawler.health.suspects import Streak
from crawler.hosts.host import Host
from crawler.models import Kind, Purpose, Read, Reply, ReplyKind, Sign, digest_of
from crawler.policy import pace, refusals, retry
from crawler.workers.pool import Pool

_REASONS = {
    pace.NO_NETWORK: "no host answers, so the network seems to be down",
    pace.COOKIES: "it shows a login form in spite of the cookies; export them again, or pass them"
    " with --header 'Cookie: …' if they are not meant to log in",
}


class Prober:
    def __init__(self, get: Get, store: Store, pool: Pool) -> None:
        self._get, self._store, self._pool, self._reader = get, store, pool, store.frontier.reader
        self.now = store.frontier.db.now
        self._admission, self._files = store.frontier.admission, store.frontier.files
        self._settings = self._admission.settings
        self._sessions: dict[tuple[str, str], Session] = {}
        self.network = Network(get, store)

    def session_at(self, origin: str) -> Session | None:
        """Origins with the same login share one."""
        if not self._admission.access.has_credentials(origin):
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
        session, streak = self.session_at(origin), health.closed_by
        if reason := _REASONS.get(health.closed_as) or (session and session.failure):
            return reason
        assert streak
        if health.closed_as == pace.OUTAGE:
            return f"it has failed for longer than --patience allows: {streak.words}"
        advice = refusals.HOW_TO_RENEW if session else refusals.HOW_TO_ACCEPT
        if streak.sign.kind is ReplyKind.THROTTLED:
            advice = "try a longer --delay"
        return f"even pages that were good now get {streak.words}; {advice}"

    async def _probe(self, host: Host, health: Health, origin: str) -> None:
        check = health.check
        stored = await self._store.call_quick(self._reader.good_urls, host.name, origin)
        stored = [url for url in stored if not self._admission.excluded_by(url)]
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
        url = probes.urls[0]
        request = self._settings.request(url, Purpose.PROBE, Kind.PAGE, Read.LISTED_TYPES)
        reply, session = await self._get(request), self.session_at(request.origin)
        if not isinstance(reply, Reply):
            return Outcome.UNCLEAR
        suspect = [streak.sign, *probes.signs[-1:]]  # another block may have begun
        sign = signs.sign_of(reply, suspect)
        probes.signs.append(sign)
        if retry.has_failed(reply) and sign.kind is not ReplyKind.REFUSAL:
            is_throttled = sign.kind is streak.sign.kind is ReplyKind.THROTTLED
            return Outcome.REFUSED if is_throttled else Outcome.FAILED
        if request.is_for_robots:
            return Outcome.SERVED
        is_turned_away = session is not None and await session.turns_away(request, reply)
        is_alike = any(signs.are_alike(sign, other) for other in suspect)
        is_suspect = is_turned_away or is_alike or sign.kind is ReplyKind.REFUSAL
        if url in probes.new:
            is_served = sign.kind is ReplyKind.PAGE and not is_suspect
            return Outcome.SERVED if is_served else Outcome.UNCLEAR
        before = await self._earlier(url, health)
        if is_turned_away:
            had_form = before and before.kind is ReplyKind.NO_SESSION and reply.status == 200
            return Outcome.SERVED if had_form else Outcome.TURNED_AWAY
        if streak.sign.kind is ReplyKind.NO_SESSION and session and session.login:
            is_suspect |= signs.is_retitled(sign, before)  # a doubt costs only a login
        if not is_suspect or (before and signs.are_alike(sign, before)):
            return Outcome.SERVED
        if sign.kind is ReplyKind.PAGE and await self._had_twin(reply, before, health, streak):
            return Outcome.UNCLEAR
        return Outcome.REFUSED

    async def _had_twin(
        self, probe: Reply, before: Sign | None, health: Health, streak: Streak
    ) -> bool:
        """Pages that were alike before, as an app's shells are, show nothing by being alike now."""
        page = await self._store.call_quick(self._reader.page_at, probe.url)
        if not page or (page.record.rendered and b"<script" not in (probe.body or b"")):
            return False
        others = [t.request.url for t in streak.held if t.was_good and t.request.url != probe.url]
        if before is None:  # nothing tells, unless its very bytes or its title are the same
            title = (page.record.title or "").encode()
            is_same = page.record.digest == digest_of(probe.body or b"")
            return is_same or (bool(title) and b">%b</title" % title in (probe.body or b""))
        twin = await self._earlier(others[0], health) if others else None
        return twin is not None and signs.are_alike(before, twin)

    async def _earlier(self, url: str, health: Health) -> Sign | None:
        """Of a page's good reply. The archive comes first, since older crawls store no signs."""
        page = await self._store.call_quick(self._reader.page_at, url)
        stored = await asyncio.to_thread(self._files.body_of, page) if page else None
        if page and stored:
            reply = Reply(url, 0, status=200, media_type=page.record.content_type, body=stored[1])
            sign, session = signs.sign_of(reply, None), self.session_at(urls.origin_of(url))
            has_form = session is not None and await session.is_logged_out(reply)
            return replace(sign, kind=ReplyKind.NO_SESSION) if has_form else sign
        served = (tries.sign for tries in health.served if tries.request.url == url)
        return next(served, page.link_info.sign if page else None)

"""Holds back the replies that may come from a wall, until later ones or probes tell."""

from __future__ import annotations

import asyncio

from crawler import limits
from crawler.engine.budget import PageBudget
from crawler.engine.history import Held, History, Probe, Wake
from crawler.engine.host import Host
from crawler.engine.memory import Reservation
from crawler.engine.store import Store
from crawler.models import Kind, Read, Reply, Request
from crawler.policy import pace, retry, walls

_MOST_HELD_BYTES = 32 * limits.MIB
_MOST_HARMLESS_FORMS = 10
_BUDGET_POLL = 0.5


class Walls:
    def __init__(self, probe: Probe, store: Store, budget: PageBudget) -> None:
        self._probe, self._store, self._budget = probe, store, budget
        self._held_bytes = 0

    async def lets_pass(
        self, host: Host, request: Request, reply: Reply, room: Reservation
    ) -> bool:
        """False if the reply is not to be saved, so that its URL stays queued."""
        if request.kind > Kind.PAGE or retry.has_failed(reply):
            return True
        history = host.history_of(request.url)
        held_signs = {other.sign for other in history.refused}
        sign = walls.suspect_sign(
            request, reply, held_signs, has_session=self._has_session(history)
        )
        for other in history.refused:
            if other.sign != sign and other.since <= reply.sent_at:
                other.wake(Wake.ANSWERED)
        if sign is None:
            if reply.status in (200, 304) and request.is_plain:
                history.good_url = request.url
            return True

        has_cookie_file = self._store.frontier.admission.settings.cookies is not None
        if (
            sign == walls.LOGIN_FORM
            and has_cookie_file
            and walls.is_closed_seed(request, history.good_url)
        ):
            host.set_pace(pace.set_aside(host.pace, pace.WALL, walls.COOKIES_DO_NOT_WORK))
            return False

        held, size = Held(reply.sent_at + reply.elapsed, sign), len(reply.body or b"")
        history.refused.append(held)
        room.release()  # or held replies could keep out those that they wait for
        self._held_bytes += size
        try:
            if sign == walls.LOGIN_FORM and await self._has_session_ended(host, history, reply):
                return False
            is_result = await self._decide(host, history, request, held)
        finally:
            history.refused.remove(held)
            self._held_bytes -= size
        if is_result:
            await room.hold_body(size)
        return is_result

    async def _has_session_ended(self, host: Host, history: History, reply: Reply) -> bool:
        """Pages that stay open can break up every run, so one login form is worth a probe."""
        frontier = self._store.frontier
        can_log_in = frontier.admission.settings.login_at(history.origin) is not None
        if can_log_in or not walls.has_login_form(reply.body or b""):
            return False
        async with history.checking:
            if not host.is_closed and history.harmless_forms < _MOST_HARMLESS_FORMS:
                with host.waiting_for("a probe, which tells whether the session has ended"):
                    has_ended = await self._first_page_has_closed(host, history)
                if has_ended:
                    self._set_aside(host, history, walls.LOGIN_FORM)
                else:
                    history.harmless_forms += 1
        return host.pace.set_aside == pace.WALL

    async def _first_page_has_closed(self, host: Host, history: History) -> bool:
        reader = self._store.frontier.reader
        stored = await self._store.call_quick(reader.good_urls, host.name, history.origin)
        if not stored or await self._had_password_field(stored[-1]) is not False:
            return False
        probe = await self._probe(stored[-1], Read.LISTED_TYPES)
        return probe is not None and walls.has_password_field(probe.body or b"")

    async def _decide(self, host: Host, history: History, request: Request, held: Held) -> bool:
        run = [other for other in history.refused if other.sign == held.sign]
        for other in run:
            other.run_length = len(run)
        is_too_much = self._held_bytes > _MOST_HELD_BYTES and len(run) > 1
        is_long = walls.is_long_run(len(run), has_passed_check=history.passed_check_at > 0)
        if not (is_long or is_too_much):
            wake = await self._hold(host, held)
            if host.pace.set_aside == pace.WALL:
                return False
            # The next run tells, unless runs are so short that none would get past this page.
            if wake is Wake.CLOSED and request.digest and host.pace.successes > 1:
                return False
            if wake is Wake.ANSWERED or not walls.is_suspect(held.run_length):
                return True
        async with history.checking:
            if held.since > history.passed_check_at and not host.is_closed:
                with host.waiting_for("probes, which tell whether it refuses every page"):
                    await self._check(host, history, request, held.sign)
        return held.since <= history.passed_check_at

    async def _hold(self, host: Host, held: Held) -> Wake:
        holding = asyncio.ensure_future(host.hold(held.woken))
        try:
            # The host's next request may be waiting for the line that this one has taken.
            while self._budget.is_limited and not holding.done():
                if self._budget.is_spent:
                    held.wake(Wake.STALLED)
                await asyncio.wait([holding], timeout=_BUDGET_POLL)
            return await holding
        finally:
            holding.cancel()

    async def _check(self, host: Host, history: History, request: Request, sign: str) -> None:
        reader, probes = self._store.frontier.reader, walls.Probes()
        stored = await self._store.call_quick(reader.good_urls, host.name, history.origin)
        for url in history.good_urls(stored):
            if probes.are_enough or host.is_closed:
                break
            reply = await self._probe(url, Read.LISTED_TYPES)
            if reply and retry.has_failed(reply):
                reply = await self._probe(url, Read.LISTED_TYPES)
            if reply is None:
                continue
            if retry.has_failed(reply):
                probes.failed += 1
                continue
            is_refused = walls.sign_of(url, reply, has_session=self._has_session(history)) == sign
            was_always_so = is_refused and await self._was_always_so(history, request, reply, sign)
            if was_always_so is None:
                continue
            if is_refused and not was_always_so:
                probes.refused += 1
            else:
                probes.served += 1
        if probes.show_wall:
            self._set_aside(host, history, sign)
        elif not host.is_closed:
            history.passed_check_at = max(held.since for held in history.refused)
            for held in history.refused:
                held.wake(Wake.ANSWERED)

    async def _was_always_so(
        self, history: History, suspect: Request, probe: Reply, sign: str
    ) -> bool | None:
        """None if there is no telling."""
        if sign != walls.LOGIN_FORM:
            page = await self._store.call_quick(self._store.frontier.reader.page_at, probe.url)
            return walls.was_alike(suspect, page, probe)
        if probe.url == history.good_url:
            return False
        return await self._had_password_field(probe.url)  # as on every page of some sites

    async def _had_password_field(self, url: str) -> bool | None:
        """None if its body is not at hand."""
        frontier = self._store.frontier
        page = await self._store.call_quick(frontier.reader.page_at, url)
        stored = await asyncio.to_thread(frontier.files.body_of, page) if page else None
        return stored and walls.has_password_field(stored[1])

    def _set_aside(self, host: Host, history: History, sign: str) -> None:
        advice = walls.HOW_TO_RENEW if self._has_session(history) else walls.HOW_TO_ACCEPT
        detail = f"pages that it served before now get {sign}; {advice}"
        host.set_pace(pace.set_aside(host.pace, pace.WALL, detail))

    def _has_session(self, history: History) -> bool:
        return self._store.frontier.admission.access.has_credentials(history.origin)

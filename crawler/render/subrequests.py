"""Answers the requests of one page in the browser, from the archive or through the client."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from msgspec.structs import replace

from crawler import limits, urls
from crawler.fetch.client import Client
from crawler.hosts.permit import Permit
from crawler.models import (
    CrawlRequest,
    Fetched,
    Kind,
    Postponed,
    Purpose,
    Read,
    Refusal,
    Reply,
    request_key,
)
from crawler.policy import retry
from crawler.policy.admission import CAUSES, Admission
from crawler.policy.transitions import NO_ROBOTS
from crawler.render import request_rules
from crawler.render.outcome import Problems
from crawler.render.page_cookies import PageCookies
from crawler.render.polls import Polls, shape_of

if TYPE_CHECKING:
    from crawler.render.chromium.request import BrowserRequest
    from crawler.render.chromium.tab import Tab

_LONGEST_URL_SHOWN = 300
_START = 2000  # milliseconds by the page's clock


class SubRequests:
    def __init__(
        self,
        page: CrawlRequest,
        began: float,
        tab: Tab,
        cookies: PageCookies,
        client: Client,
        admission: Admission,
    ) -> None:
        """`began` is when the page was fetched, which is where its clock starts."""
        self._began = began
        self._page, self._tab, self._cookies, self._client = page, tab, cookies, client
        self._admission, self._settings = admission, admission.settings
        self.problems = Problems()
        self.responses: list[tuple[CrawlRequest, Reply]] | None = None  # kept if it is a list
        self._stale: set[str] = set()  # keys of replies that it has had, and that may have changed
        self._numbers: Counter[str] = Counter()  # of its requests, by key
        self._under_way: dict[BrowserRequest, tuple[CrawlRequest, Permit]] = {}
        self._late_polls: set[BrowserRequest] = set()
        self.requests = 0
        self.start_anew()

    def start_anew(self) -> None:
        self.polls = Polls()
        self._asked: Counter[str] = Counter()  # these two by key
        self._sent: Counter[str] = Counter()
        self._calls: Counter[str] = Counter()  # one after the other, by `shape_of`
        self._all_requests = self._bytes = 0

    @property
    def is_waiting_for_turn(self) -> bool:
        """A page that polls would wait for ever, so its waits count as its own time."""
        permits = [permit for _, permit in self._under_way.values()]
        return bool(permits) and not self._late_polls and not any(p.is_in_flight for p in permits)

    async def answer(self, asked: BrowserRequest) -> None:
        url, page = urls.resolve(asked.url), self._page.url
        assets = self._settings.assets
        if not url or not request_rules.is_wanted(
            asked.type, url, asked.headers, page, assets=assets
        ):
            return
        self._all_requests += 1
        if self._all_requests > limits.RENDER_REQUESTS:
            self._tab.cut_short(f"it makes more than {limits.RENDER_REQUESTS:,} requests")
            return
        is_third_party = self._admission.access.is_third_party(url, page)
        purpose = Purpose.THIRD_PARTY if is_third_party else Purpose.SUBREQUEST
        request = replace(
            self._settings.request(url, purpose, Kind.ASSET, Read.ANY_TYPE),
            method=asked.method,
            headers=request_rules.headers_to_send(asked.type, asked.headers),
            body=asked.body,
            is_replay=self._page.is_replay,
        )
        if asked.type in request_rules.BY_SCRIPT and (outcome := self.polls.stand_in_for(request)):
            self.problems.polled = f"it polls {_named(request)}, which was not sent again"
            await self._give(asked, outcome)
            return
        self.requests += 1
        if reason := self._why_refused(request, asked):
            self._note(asked, request, Refusal(request, "refused", reason))
            return
        permit = self._client.permit(Purpose.SUBREQUEST)
        self._under_way[asked] = request, permit
        try:
            with permit:
                outcome = await self._reply_to(request, asked, permit)
                self._note(asked, request, outcome)
                self._keep(asked, request, outcome)
                await self._give(asked, outcome)
        finally:
            del self._under_way[asked]
            self._late_polls.discard(asked)

    async def _give(self, asked: BrowserRequest, outcome: Fetched) -> None:
        if isinstance(outcome, Reply) and _is_whole(outcome) and self._has_room_for(outcome):
            await asked.answer(outcome)

    def _keep(self, asked: BrowserRequest, request: CrawlRequest, outcome: Fetched) -> None:
        is_data = asked.type in request_rules.BY_SCRIPT and request.method != "OPTIONS"
        has_body = isinstance(outcome, Reply) and outcome.body is not None and not outcome.redirect
        if self.responses is not None and is_data and has_body and isinstance(outcome, Reply):
            self.responses.append((request, outcome))

    def _why_refused(self, request: CrawlRequest, asked: BrowserRequest) -> str | None:
        method = request_rules.method_meant(request.method, asked.headers)
        if len(request.url) > limits.URL_LENGTH:
            return f"it is longer than {limits.URL_LENGTH:,} characters"
        if pattern := self._admission.excluded_by(request.url):
            return f"it matches exclude = {pattern!r}"
        if self._admission.is_unsafe(request.url):
            return CAUSES["unsafe"]
        if method in ("GET", "HEAD"):
            return None
        if method != "POST" or asked.type not in (*request_rules.BY_SCRIPT, "Preflight"):
            return "scripts may only GET, and POST by fetch or XHR"
        origin, access = urls.origin_of(request.url), self._admission.access
        if access.has_credentials(origin) and self._settings.at(origin).render != "always":
            return 'with credentials, a POST needs render = "always" for its host'
        return None

    async def _reply_to(
        self, request: CrawlRequest, asked: BrowserRequest, permit: Permit
    ) -> Fetched:
        key = request_rules.key_of(request, asked.type, self._page.url)
        self._asked[key] += 1
        timeless_key = key
        if asked.type in request_rules.BY_SCRIPT:
            timeless = request_rules.without_present_time(request, self._began)
            timeless_key = request_rules.key_of(timeless, asked.type, self._page.url)
        self._numbers[timeless_key] += 1
        own_key = request_rules.key_within(
            self._page.url, timeless_key, self._numbers[timeless_key]
        )
        # A page that asks again wants news. Later it gets the stored reply, which ends no page.
        wants_news = key in self._stale and self._asked[key] <= limits.RENDER_REPEATS
        stored = self._client.stored
        async with stored.lock_for(key):
            found = await stored.find(own_key, any_age=True) if request.is_replay else []
            if not wants_news:
                found += await stored.find(key, any_age=request.is_replay)
                if not found and key == request_key(request.url):
                    found = await stored.find_asset(request.url)
            outcome: Fetched | None = await stored.read(found, request.url, permit)
            if outcome is None:
                outcome = await self._send(request, asked, key, permit)
                if isinstance(outcome, Reply) and _is_worth_storing(outcome):
                    is_shared = request_rules.is_shared(request, asked.type, outcome)
                    is_shared &= key == timeless_key and not wants_news
                    await stored.save(key if is_shared else own_key, outcome, is_shared=is_shared)
        if isinstance(outcome, Reply) and request_rules.may_change(asked.type, outcome):
            self._stale.add(key)
        return outcome

    async def _send(
        self, request: CrawlRequest, asked: BrowserRequest, key: str, permit: Permit
    ) -> Fetched:
        if self._is_endless_polling(request, asked, key):
            return Refusal(request, "refused", "it repeats for ever")
        stored = self._client.stored
        await self._cookies.take_from_browser()
        request = replace(request, may_retry=key not in stored.failed)  # for another page
        fetched = await self._client.fetch_for_page(request, permit)
        stored.note_outcome(key, fetched)
        if isinstance(fetched, Reply) and fetched.response_head:
            await self._cookies.give_to_browser()
        return fetched

    def _is_endless_polling(self, request: CrawlRequest, asked: BrowserRequest, key: str) -> bool:
        self._sent[key] += 1
        if asked.type in request_rules.BY_SCRIPT:
            path = shape_of(request)
            others = (other for other, _ in self._under_way.values() if other is not request)
            if path not in map(shape_of, others):  # many at once are a list's items, and no polling
                self._calls[path] += 1
            if self._calls[path] > limits.RENDER_REPEATS:
                self._late_polls.add(asked)
        if self._sent[key] <= limits.RENDER_REPEATS:
            return False
        self._tab.cut_short(f"it asks for {_named(request)} again and again")
        return True

    def _has_room_for(self, reply: Reply) -> bool:
        self._bytes += len(reply.body or b"")
        if self._bytes > limits.RENDER_BYTES or len(reply.body or b"") > limits.RENDER_BODY:
            self._tab.cut_short("it loads more bytes than the browser is given")
            return False
        return True

    def _note(self, asked: BrowserRequest, request: CrawlRequest, reply: Fetched) -> None:
        if asked.type not in request_rules.NEEDED:
            return
        if asked.type in request_rules.BY_SCRIPT:
            self.polls.note(request, reply)
        problems, name = self.problems, _named(request)
        if reason := _refusal_in(reply):
            problems.refused = problems.refused or f"{name} was not sent: {reason}"
        elif not isinstance(reply, Reply) or retry.has_failed(reply):
            words = f"{name} failed: {reply.detail}"
            problems.failed = problems.failed or words
            if request.purpose is Purpose.SUBREQUEST and _may_come_back(reply):
                problems.failed_on_own_site = problems.failed_on_own_site or words
                problems.has_failed_at_start |= self.polls.clock < _START
        elif reply.error or (reply.status or 0) >= 400:
            words = f"{name} failed: {reply.detail or f'HTTP {reply.status}'}"
            problems.missing = problems.missing or words
            if reply.status in (401, 403):
                problems.turned_away.add(request.url.partition("?")[0][:_LONGEST_URL_SHOWN])
                if request.purpose is Purpose.SUBREQUEST:
                    problems.turned_away_on_own_site = problems.turned_away_on_own_site or words
            if asked.type == "Script":
                problems.missing_script = problems.missing_script or words


def _refusal_in(reply: Fetched) -> str | None:
    """Why our own settings stand against a request, if they do."""
    if isinstance(reply, Reply):
        return reply.detail if reply.error in ("private", "too-large") else None
    if isinstance(reply, Postponed):
        return None
    if reply.cause == "robots":
        return f"robots.txt disallows it ({reply.detail}); if the site is yours, pass --no-robots"
    return reply.detail if reply.cause in ("refused", "private") else None


def _may_come_back(reply: Fetched) -> bool:
    if isinstance(reply, Reply):
        return reply.error in retry.TRANSIENT_ERRORS
    return isinstance(reply, Postponed) or reply.error in (*retry.TRANSIENT_ERRORS, NO_ROBOTS)


def _is_whole(reply: Reply) -> bool:
    """It can be shown to the page, as a 404 or a 500 can."""
    is_shown = bool(reply.response_head) and reply.error != "blocked"
    return is_shown and (reply.body is not None or reply.redirect is not None)


def _is_worth_storing(reply: Reply) -> bool:
    """No page is given a stored failure, and in a replay tool it would hide a good reply."""
    return _is_whole(reply) and not retry.has_failed(reply)


def _named(request: CrawlRequest) -> str:
    return f"{request.method} {request.url[:_LONGEST_URL_SHOWN]}"

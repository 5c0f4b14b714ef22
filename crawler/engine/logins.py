"""Logs in before a site's first request, and again when its session has ended."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from itertools import count
from urllib.parse import urlencode

from msgspec.structs import replace

from crawler import limits, urls
from crawler.config import Login, Settings
from crawler.engine.memory import Memory, Reservation
from crawler.models import Kind, Read, Refusal, Reply, Request
from crawler.parse import forms
from crawler.policy import payloads, retry, sessions

Fetch = Callable[[Request, Reservation], Awaitable[Reply | Refusal]]

_CHECK = "check the user name and the password"
_DOWN = (502, 503, 504)  # the login was not looked at


class LoginError(Exception):
    """Its message holds no secret."""


class _DownError(LoginError):
    """The site is down, so the login is worth another try."""


class Logins:
    def __init__(self, fetch: Fetch, settings: Settings) -> None:
        self._fetch, self._settings = fetch, settings
        self._sessions: dict[tuple[str, str], Session] = {}

    def session_for(self, request: Request) -> Session | None:
        if request.is_robots or request.is_login or request.is_third_party:
            return None
        login = self._settings.login_at(urls.origin_of(request.url))
        if login is None:
            return None
        key = login.url, repr(login.form)
        if key not in self._sessions:
            self._sessions[key] = Session(login, self._fetch, self._settings)
        return self._sessions[key]


class Session:
    def __init__(self, login: Login, fetch: Fetch, settings: Settings) -> None:
        self._login, self._fetch, self._settings = login, fetch, settings
        self.number = 0  # of logins so far
        self._lock = asyncio.Lock()
        self._failure: str | None = None
        self._fields = list(login.form)  # those that the form shows
        self._has_forbidden_pages = False  # that are refused even right after a login
        self._good_url: str | None = None  # the latest page that was served
        self._guarded_url: str | None = None  # one that was served only after a new login
        self._memory = Memory()  # so that it never waits for the pages that wait for it

    @contextlib.asynccontextmanager
    async def renewing(self, ended: int) -> AsyncIterator[bool]:
        """Logs in, unless another request has since that session, and says whether it did.

        Other requests wait until the block ends, so what is sent in it meets a fresh session.
        """
        async with self._lock:
            if self._failure:
                raise LoginError(self._failure)
            try:
                is_due = self.number == ended
                if is_due:
                    await self._log_in_when_it_is_up()
                    self.number += 1
                yield is_due
            except LoginError as error:
                self._failure = f"the login at {_shown(self._login.url)} failed: {error}"
                raise LoginError(self._failure) from None

    def note(self, request: Request, reply: Reply, *, is_after_login: bool) -> bool:
        """Says whether the reply turns us away."""
        sign = self._sign_of(reply, request.method)
        is_page = request.is_queued and request.kind <= Kind.PAGE and request.is_plain
        if is_page and not sign and reply.status in (200, 304):
            if is_after_login and self.number > 1:
                self._guarded_url = request.url
            self._good_url = request.url
        if sign and is_after_login:
            if sign == sessions.LOGIN_PAGE and self.number == 1 and request.kind is Kind.SEED:
                raise LoginError(f"{_shown(request.url)} still leads to the login; {_CHECK}")
            self._has_forbidden_pages = True
        return sign is not None

    def has_moved_on(self, number: int) -> bool:
        """Has another login begun since that session's?"""
        return self.number != number or self._lock.locked()

    async def may_have_ended(self) -> bool:
        """Where some pages are forbidden, each of them must not cost a login."""
        url = self._guarded_url or self._good_url
        if not (self._has_forbidden_pages and url):
            return True
        with Reservation(self._memory) as room:
            reply = await self._fetch(self._request(url), room)
        return isinstance(reply, Refusal) or self._sign_of(reply, "GET") is not None

    def _sign_of(self, reply: Reply, method: str) -> str | None:
        return sessions.sign_of_no_session(reply, method, self._login.url, self._fields)

    async def _log_in_when_it_is_up(self) -> None:
        clock = asyncio.get_running_loop().time
        patience = retry.patience_for(
            self._settings.patience, has_answered_in_this_run=self.number > 0
        )
        deadline = clock() + patience
        for tries in count(1):
            try:
                await self._log_in()
                return
            except _DownError:
                if clock() >= deadline:
                    raise
            await asyncio.sleep(retry.probe_pause(tries))

    async def _log_in(self) -> None:
        page = (await self._follow(self._request(self._login.url)))[-1]
        if page.body is None or page.error:
            raise LoginError(f"{_shown(page.url)}: {page.detail or 'it gave no page'}")
        content_type, own = page.headers.get("content-type"), self._login.form
        start = page.body[: limits.LOGIN_PAGE]
        form = await asyncio.to_thread(forms.login_form, page.url, content_type, start, own)
        if form is None:
            if self.number or (page.status == 200 and self._settings.cookies):
                return  # a site may hide its form from those who are logged in
            raise LoginError(
                f"{_shown(page.url)} (HTTP {page.status}) has no form with a password field;"
                " if a script makes the form, log in with a browser and pass --cookies"
            )
        self._fields = [name for name in own if name in form.visible_fields]
        _check_answer(await self._follow(self._filled_in(form, page.url)), self._fields)

    def _filled_in(self, form: forms.LoginForm, page: str) -> Request:
        own = self._login.form
        known = {*form.visible_fields, *(name for name, _ in form.values)}
        is_mistaken = own.keys() - known and set(form.visible_fields) - own.keys()
        if form.password_field not in own or is_mistaken:
            raise LoginError(f"its form has the fields {', '.join(form.visible_fields[:20])}")
        if not form.action:
            raise LoginError(
                "its form is sent by a script; log in with a browser and pass --cookies"
            )
        values = [(name, value) for name, value in form.values if name not in own]
        encoding = "utf-8" if form.encoding.startswith("utf") else form.encoding
        body = urlencode([*values, *own.items()], encoding=encoding, errors="xmlcharrefreplace")
        request = self._request(form.action)
        request.method, request.body = "POST", body.encode()
        request.headers |= {
            "content-type": "application/x-www-form-urlencoded",
            "origin": urls.origin_of(page),
            "referer": page,
        }
        return request

    async def _follow(self, request: Request) -> list[Reply]:
        """The replies of its hops. A hop after the first that is refused is only left out."""
        replies: list[Reply] = []
        has_posted = bool(request.body)
        for _ in range(limits.REDIRECTS):
            if request.body and not sessions.may_get_password(request.url, self._login.url):
                raise LoginError(
                    f"the password would go to another origin, {urls.origin_of(request.url)};"
                    " if you trust that, make its login page the url"
                )
            with Reservation(self._memory) as room:
                reply = await self._fetch(request, room)
            if isinstance(reply, Refusal):
                if replies and not request.body:
                    return replies
                hint = "; if the site is yours, pass --no-robots" if reply.cause == "robots" else ""
                raise LoginError(f"{_shown(request.url)}: {reply.detail}{hint}")
            is_repeatable = retry.may_repeat(request.method, reply) or reply.status in _DOWN
            is_after_form = has_posted and not request.body
            if retry.may_be_outage(reply) and is_repeatable and not is_after_form:
                raise _DownError(f"{_shown(request.url)}: {reply.detail}")
            replies.append(reply)
            if not reply.redirect or (has_posted and sessions.may_do_harm(reply.redirect)):
                return replies
            next_hop = self._request(reply.redirect)
            if payloads.method_after(request.method, reply.status) == "POST":
                next_hop = replace(request, url=next_hop.url, host=next_hop.host)
            request = next_hop
        raise LoginError("its redirects never end")

    def _request(self, url: str) -> Request:
        return Request(
            url, self._settings.host_key(url), Kind.ASSET, Read.ANY_TYPE,
            headers={"accept": "text/html,*/*;q=0.8"}, is_login=True,
        )  # fmt: skip


def _check_answer(replies: list[Reply], fields: list[str]) -> None:
    """The page that it leads to may be missing or forbidden, though the login has worked."""
    first, last = replies[0], replies[-1]
    if sessions.shows_login_form(last, fields):
        raise LoginError(f"the site showed its form again; {_CHECK}")
    answer = next((each for each in replies if each.status not in (307, 308)), first)
    if answer.error or (answer.status or 0) >= 400:
        raise LoginError(f"the form got {answer.detail or f'HTTP {answer.status}'}")


def _shown(url: str) -> str:
    """Without what may be a session id."""
    return re.split("[?;]", url)[0]

"""Logs in before a site's first request, and again when its session has ended."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from math import inf
from urllib.parse import urlencode

from msgspec.structs import replace

from crawler import limits, urls
from crawler.config import Login, Settings
from crawler.engine.memory import Memory, Reservation
from crawler.models import Kind, Read, Refusal, Reply, Request
from crawler.parse import forms
from crawler.policy import payloads, sessions

Fetch = Callable[[Request, Reservation], Awaitable[Reply | Refusal]]

_STILL_FRESH = 60  # seconds in which a refusal that a login has not cured brings no other


class LoginError(Exception):
    """Its message holds no secret."""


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
        self._number = 0  # of logins so far
        self._lock = asyncio.Lock()
        self._failure: str | None = None
        self._fields = list(login.form)  # those that the form shows
        self._uncured_until: dict[str, float] = {}  # by sign
        self._memory = Memory()  # so that it never waits for the pages that wait for it

    async def ready(self) -> int:
        """Returns the session's number."""
        async with self.renewing(0):
            return self._number

    @contextlib.asynccontextmanager
    async def renewing(self, ended: int) -> AsyncIterator[bool]:
        """Logs in, unless another request has since that session, and says whether it did.

        Other requests wait until the block ends, so what is sent in it meets a fresh session.
        """
        async with self._lock:
            is_due = not self._failure and self._number == ended
            if is_due:
                try:
                    await self._log_in()
                    self._number += 1
                except LoginError as error:
                    self._failure = f"the login at {_shown(self._login.url)} failed: {error}"
            if self._failure:
                raise LoginError(self._failure)
            yield is_due

    def may_have_ended(self, reply: Reply) -> bool:
        sign = sessions.sign_of_no_session(reply, self._login.url, self._fields)
        return sign is not None and _now() > self._uncured_until.get(sign, -inf)

    def note_after_login(self, reply: Reply) -> None:
        if sign := sessions.sign_of_no_session(reply, self._login.url, self._fields):
            self._uncured_until[sign] = _now() + _STILL_FRESH

    async def _log_in(self) -> None:
        page = (await self._follow(self._request(self._login.url)))[-1]
        if page.body is None or page.error:
            raise LoginError(f"{_shown(page.url)}: {page.detail or 'it gave no page'}")
        content_type, own = page.headers.get("content-type"), self._login.form
        start = page.body[: limits.LOGIN_PAGE]
        form = await asyncio.to_thread(forms.login_form, page.url, content_type, start, own)
        if form is None:
            if self._number or (page.status == 200 and self._settings.cookies):
                return  # a site may hide its form from those who are logged in
            raise LoginError(
                f"{_shown(page.url)} (HTTP {page.status}) has no form with a password field;"
                " if a script makes the form, log in with a browser and pass --cookies"
            )
        self._fields = [name for name in own if name in form.visible_fields]
        _check_answer(await self._follow(self._filled_in(form, page.url)), self._fields)

    def _filled_in(self, form: forms.LoginForm, page: str) -> Request:
        own = self._login.form
        if form.password_field not in own:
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
                cause = "robots.txt disallows it, " if reply.cause == "robots" else ""
                raise LoginError(f"{_shown(request.url)}: {cause}{reply.detail}")
            replies.append(reply)
            if not reply.redirect or sessions.may_do_harm(reply.redirect):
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
        raise LoginError("the site showed its form again; check the user name and the password")
    answer = next((each for each in replies if each.status not in (307, 308)), first)
    if answer.error or (answer.status or 0) >= 400:
        raise LoginError(f"the form got {answer.detail or f'HTTP {answer.status}'}")


def _now() -> float:
    return asyncio.get_running_loop().time()


def _shown(url: str) -> str:
    return url.partition("?")[0]

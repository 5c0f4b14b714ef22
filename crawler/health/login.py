"""Logs in, and tells a reply that shows that the session has ended."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from crawler import limits, urls
from crawler.health.probes import Patience
from crawler.models import (
    HTML_TYPES,
    CrawlRequest,
    ExtractOptions,
    Fetched,
    Kind,
    Purpose,
    Read,
    Refusal,
    Reply,
)
from crawler.parse.forms.form import FormError, ScriptedFormError
from crawler.parse.forms.login import LoginForm, Outline, filled_in
from crawler.parse.parsed import Document
from crawler.policy import payloads, refusals, retry, sessions, unsafe
from crawler.settings.config import Login, Settings
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task

Get = Callable[[CrawlRequest], Awaitable[Fetched]]

_CHECK = "check the user name and the password, and logged_out if every page has that form"
_USE_COOKIES = "log in with a browser and pass --cookies"
_DOWN = (502, 503, 504)  # the login was not looked at
_PASSWORD = "input[type=password i]"
_HIDING = (
    "[hidden]", "dialog:not([open])", "[aria-hidden=true]", '[style*="display:none" i]',
    '[style*="display: none" i]', ".hidden", ".d-none", "[class*=modal i]", "[class*=popup i]",
    "[class*=dropdown i]",
)  # fmt: skip
_FORM_RULES = {
    "fields": [_PASSWORD],
    "hidden": [", ".join(f"{box} {_PASSWORD}" for box in _HIDING)],
    "exits": [", ".join(f"a[href*={word} i]" for word in ("logout", "signout", "sign_out"))],
}


class _LoginError(Exception):
    """Its message holds no secret."""


class _DownError(_LoginError):
    """The site is down, so the login is worth another try."""


class Session:
    """Without a `login`, the user's cookies or headers hold it, and it cannot be renewed."""

    def __init__(self, login: Login | None, get: Get, settings: Settings, pool: Pool) -> None:
        self.login, self._get, self._settings, self._pool = login, get, settings, pool
        self.logins = 0  # so far
        self.failure: str | None = None  # a login that has failed is not tried again
        self._lock = asyncio.Lock()
        self._outline = Outline(list(login.form) if login else [])
        self._has_worked = False
        self._has_form_inside = False  # the page after the login has one too

    async def log_in(self) -> None:
        """Unless another origin is doing so."""
        assert self.login
        clock, logins = asyncio.get_running_loop().time, self.logins
        patience = Patience(self._settings.patience, clock(), has_answered=logins > 0)
        async with self._lock:
            while self.logins == logins and not self.failure:
                try:
                    await self._log_in(self.login)
                    self.logins += 1
                except _LoginError as error:
                    pause = patience.next_pause(clock()) if isinstance(error, _DownError) else None
                    if pause is None:
                        self.failure = f"the login at {_shown(self.login.url)} failed: {error}"
                    await asyncio.sleep(pause or 0)

    async def turns_away(self, request: CrawlRequest, reply: Reply) -> bool:
        """Where we cannot log in, only a login form counts. A refusal there is any refusal."""
        if reply.error or not self.login:
            return request.method == "GET" and await self.is_logged_out(reply)
        if reply.status in (401, 403):
            return True
        if reply.redirect and sessions.is_address(reply.redirect, self.login.url):
            is_out = True
        elif request.method != "GET" or sessions.is_address(reply.url, self.login.url):
            return False  # a POST would be repeated, so no guess will do
        elif reply.redirect:
            is_out = refusals.is_login(reply.url, reply.redirect, reply.status)
        else:
            is_out = await self.is_logged_out(reply)
        if is_out and request.kind is Kind.SEED and self.logins == 1 and not self._has_worked:
            self.failure = f"the login failed: {_shown(request.url)} still leads to it; {_CHECK}"
        self._has_worked |= not is_out
        return is_out

    async def is_logged_out(self, reply: Reply) -> bool:
        """Every page of a session is looked at, so one that has no login form is not parsed."""
        if self.login and self.login.logged_out:
            if (await self._select(reply, {"matches": [self.login.logged_out]})).get("matches"):
                return True
            if self._has_form_inside:
                return False
        if not self._outline.is_in(reply.body or b""):
            return False
        found = await self._select(reply, _FORM_RULES)
        return len(found.get("fields", ())) > len(found.get("hidden", ())) and not found["exits"]

    async def _select(self, reply: Reply, rules: dict[str, list[str]]) -> dict[str, list[str]]:
        if reply.error or reply.media_type not in HTML_TYPES or not reply.body:
            return {}
        content_type, options = reply.headers.get("content-type"), ExtractOptions(extract=rules)
        document = Document(reply.url, reply.media_type, content_type, reply.body, options)
        return (await self._pool.submit(Task(document))).parsed.data or {}

    async def _log_in(self, login: Login) -> None:
        page = (await self._follow(self._request(login.url), login))[-1]
        form = await _form_of(page, login)
        if form is None:
            if self.logins or (page.status == 200 and self._settings.cookies):
                return  # a site may hide its form from those who are logged in
            raise _LoginError(
                f"{_shown(page.url)} (HTTP {page.status}) has no form with a password field;"
                f" if a script makes the form, {_USE_COOKIES}"
            )
        self._outline = form.outline
        replies = await self._follow(self._post(form, page.url), login)
        # The page that it leads to may be missing or forbidden, though the login has worked.
        self._has_form_inside = self._outline.is_in(replies[-1].body or b"")
        if await self.is_logged_out(replies[-1]):
            sign = (
                "logged_out matches its answer" if login.logged_out else "it showed its form again"
            )
            raise _LoginError(f"{sign}; {_CHECK}")
        answer = next((each for each in replies if each.status not in (307, 308)), replies[0])
        if answer.error or (answer.status or 0) >= 400:
            raise _LoginError(f"the form got {answer.detail or f'HTTP {answer.status}'}")

    def _post(self, form: LoginForm, page: str) -> CrawlRequest:
        url, headers, body = form.submission.encoded(page)
        request = self._request(url)
        return replace(request, method="POST", headers=request.headers | headers, body=body)

    async def _follow(self, request: CrawlRequest, login: Login) -> list[Reply]:
        """The replies of its hops. A hop after the first that is refused is only left out."""
        replies: list[Reply] = []
        has_posted = bool(request.body)
        for _ in range(limits.REDIRECTS):
            if request.body and not sessions.may_get_password(request.url, login.url):
                raise _LoginError(
                    f"the password would go to another origin, {urls.origin_of(request.url)};"
                    " if you trust that, make its login page the url"
                )
            reply = await self._get(request)
            if not isinstance(reply, Reply):
                if replies and not request.body:
                    return replies
                is_forbidden = isinstance(reply, Refusal) and reply.cause == "robots"
                hint = "; if the site is yours, pass --no-robots" if is_forbidden else ""
                raise _LoginError(f"{_shown(request.url)}: {reply.detail}{hint}")
            is_repeatable = retry.may_repeat(request.method, reply) or reply.status in _DOWN
            is_after_form = has_posted and not request.body
            if retry.may_be_outage(reply) and is_repeatable and not is_after_form:
                raise _DownError(f"{_shown(request.url)}: {reply.detail}")
            replies.append(reply)
            if not reply.redirect or (has_posted and unsafe.may_do_harm(reply.redirect)):
                return replies
            request = payloads.next_hop(request, reply, self._request(reply.redirect))
        raise _LoginError("its redirects never end")

    def _request(self, url: str) -> CrawlRequest:
        request = self._settings.request(url, Purpose.LOGIN, Kind.ASSET, Read.ANY_TYPE)
        return replace(request, headers={"accept": "text/html,*/*;q=0.8"})


async def _form_of(page: Reply, login: Login) -> LoginForm | None:
    if page.body is None or page.error:
        raise _LoginError(f"{_shown(page.url)}: {page.detail or 'it gave no page'}")
    content_type, start = page.headers.get("content-type"), page.body[: limits.LOGIN_PAGE]
    try:
        return await asyncio.to_thread(filled_in, page.url, content_type, start, login.form)
    except ScriptedFormError as error:
        raise _LoginError(f"{error}; {_USE_COOKIES}") from None
    except FormError as error:
        raise _LoginError(str(error)) from None


def _shown(url: str) -> str:
    """Without what may be a session id."""
    return re.split("[?;]", url)[0]

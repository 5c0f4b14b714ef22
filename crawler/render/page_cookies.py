"""Keeps `document.cookie` of one page in step with the crawl's cookies, which are the ones sent."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from crawler import urls
from crawler.http.cookies import CookieJar

if TYPE_CHECKING:
    from crawler.render.chromium.tab import Tab


class PageCookies:
    def __init__(self, jar: CookieJar, tab: Tab, url: str) -> None:
        self._jar, self._tab, self._url = jar, tab, url
        self._in_browser: dict[tuple[str, str, str], str] = {}  # by name, domain and path
        self._lock = asyncio.Lock()
        self.were_set_by_script = self.were_added_by_script = False

    async def give_to_browser(self) -> None:
        async with self._lock:
            for cookie in self._jar.seen_by_scripts(self._url, time.time()):
                domain = cookie.domain if cookie.host_only else f".{cookie.domain}"
                if self._in_browser.get((cookie.name, domain, cookie.path)) == cookie.value:
                    continue
                is_taken = await self._tab.set_cookie({
                    "name": cookie.name, "value": cookie.value, "domain": domain,
                    "path": cookie.path, "secure": cookie.secure,
                })  # fmt: skip
                if is_taken:
                    self._in_browser[cookie.name, domain, cookie.path] = cookie.value

    async def take_from_browser(self) -> None:
        """What differs from the last time is a script's doing."""
        async with self._lock:
            earlier, self._in_browser = self._in_browser, {}
            for cookie in await self._tab.cookies():
                key = cookie["name"], cookie["domain"], cookie["path"]
                self._in_browser[key] = cookie["value"]
                self.were_added_by_script |= key not in earlier and self._is_own(cookie["domain"])
                if earlier.pop(key, None) != cookie["value"]:
                    self._receive(*key, cookie["value"] + ("; Secure" if cookie["secure"] else ""))
            for key in earlier:
                self._receive(*key, "; Max-Age=0")

    def _receive(self, name: str, domain: str, path: str, rest: str) -> None:
        if not self._is_own(domain):
            return
        line = f"{name}={rest}; Path={path}"
        if domain.startswith("."):
            line += f"; Domain={domain}"
        self._jar.receive_from_script(self._url, line, time.time())
        self.were_set_by_script = True

    def _is_own(self, domain: str) -> bool:
        """Not a frame's."""
        return domain.startswith(".") or domain == urls.address_of(urls.origin_of(self._url))[0]

"""Keeps `document.cookie` of one page in step with the crawl's cookies, which are the ones sent."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from crawler import urls

if TYPE_CHECKING:
    from crawler.browser.tab import Tab
    from crawler.fetch.cookies import CookieJar


class PageCookies:
    def __init__(self, jar: CookieJar, tab: Tab, url: str) -> None:
        self._jar, self._tab, self._url = jar, tab, url
        # The values that each has had, by name, domain and path. Any other is a script's.
        self._known: dict[tuple[str, str, str], list[str]] = {}
        self.were_set_by_script = False

    async def give_to_browser(self) -> None:
        for cookie in self._jar.seen_by_scripts(self._url, time.time()):
            domain = cookie.domain if cookie.host_only else f".{cookie.domain}"
            values = self._known.setdefault((cookie.name, domain, cookie.path), [])
            if cookie.value not in values[-1:]:
                values.append(cookie.value)
                await self._tab.set_cookie({
                    "name": cookie.name, "value": cookie.value, "domain": domain,
                    "path": cookie.path, "secure": cookie.secure,
                })  # fmt: skip

    async def take_from_browser(self) -> None:
        host = urls.address_of(urls.origin_of(self._url))[0]
        for cookie in await self._tab.cookies():
            name, value, domain, path = (cookie[k] for k in ("name", "value", "domain", "path"))
            values = self._known.setdefault((name, domain, path), [])
            is_host_only = not domain.startswith(".")
            if value in values or (is_host_only and domain != host):
                continue
            values.append(value)
            line = f"{name}={value}; Path={path}"
            if not is_host_only:
                line += f"; Domain={domain}"
            if cookie["secure"]:
                line += "; Secure"
            self._jar.receive_from_script(self._url, line, time.time())
            self.were_set_by_script = True

"""Cookies as a browser keeps them, in memory only."""

import re
from collections.abc import Sequence
from http.cookies import Morsel

import aiohttp
from yarl import URL

from crawler import urls

_DOMAIN = re.compile(r";\s*domain\s*=\s*\"?\.?([^;\s\"]*)", re.IGNORECASE)
_SENDABLE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")


class CookieJar(aiohttp.CookieJar):
    """aiohttp's jar bounds the number and size of cookies, but takes one for `.co.uk`."""

    def __init__(self) -> None:
        super().__init__(unsafe=True, quote_cookie=False)  # "unsafe" admits IP hosts

    def update_cookies_from_headers(self, headers: Sequence[str], response_url: URL) -> None:
        host, accepted = response_url.raw_host or "", []
        for header in filter(_SENDABLE.fullmatch, headers):
            domains = {domain.lower() for domain in _DOMAIN.findall(header)} - {""}
            if urls.is_ip_address(host) or any(map(urls.is_public_suffix, domains)):
                if domains - {host}:
                    continue
                header = _DOMAIN.sub("", header)  # for that very host, and none below it
            accepted.append(header)
        super().update_cookies_from_headers(accepted, response_url)

    def _build_morsel(self, cookie: Morsel[str]) -> Morsel[str]:
        """A value goes back as it came, quotes and all."""
        morsel = super()._build_morsel(cookie)
        morsel.set(cookie.key, cookie.value, cookie.coded_value)
        return morsel

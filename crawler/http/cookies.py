"""Cookies as a browser keeps them (RFC 6265bis), in memory only.

Names and values are opaque, and go back exactly as they came. SameSite is not looked at, since a
page's requests to other sites get no cookies at all.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf

from crawler import limits, urls
from crawler.policy.retry import seconds_of

# Control characters, and bytes that are not UTF-8, which aiohttp cannot write.
_UNSENDABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_MAX_AGE = re.compile(r"-?[0-9]+")
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.[0-9]+){3}|\[::1\]")
_LONGEST_ATTRIBUTE = 1024
_SPACE = " \t"


@dataclass(frozen=True, slots=True)
class Cookie:
    name: str
    value: str
    domain: str
    host_only: bool
    path: str
    secure: bool
    expires: float  # seconds since 1970; infinite for a session cookie
    http_only: bool = False

    @property
    def key(self) -> tuple[str, str, bool, str]:
        return self.name, self.domain, self.host_only, self.path

    @property
    def pair(self) -> str:
        return f"{self.name}={self.value}" if self.name else self.value

    def matches(self, host: str, path: str, is_secure: bool) -> bool:
        if self.secure and not is_secure:
            return False
        if self.host_only and host != self.domain:
            return False
        return _domain_matches(host, self.domain) and _path_matches(path, self.path)


class CookieJar:
    def __init__(self) -> None:
        # By registered domain, the least recently used first. In each, the oldest cookie is first.
        self._domains: dict[str, dict[tuple[str, str, bool, str], Cookie]] = {}
        self._count = 0

    def receive(self, url: str, set_cookie: str, now: float) -> None:
        cookie = parse(set_cookie, url, now)
        if cookie and (_is_secure(url) or not self._shadows_secure(cookie, url, now)):
            self.add(cookie, now)

    def receive_from_script(self, url: str, set_cookie: str, now: float) -> None:
        cookie = parse(set_cookie, url, now)
        if cookie and not any(old.http_only and old.name == cookie.name for old in self._of(url)):
            self.receive(url, set_cookie, now)

    def seen_by_scripts(self, url: str, now: float) -> list[Cookie]:
        host, is_secure = urls.address_of(urls.origin_of(url))[0], _is_secure(url)
        visible = (each for each in self._of(url) if each.expires > now and not each.http_only)
        return [cookie for cookie in visible if cookie.matches(host, cookie.path, is_secure)]

    def add(self, cookie: Cookie, now: float) -> None:
        """It replaces one with the same key. One that has expired only removes that."""
        domain = urls.domain_of(f"http://{cookie.domain}")
        cookies = self._domains.pop(domain, {})
        self._count -= len(cookies)
        cookies[cookie.key] = cookie
        alive = [each for each in cookies.values() if each.expires > now]
        if alive := alive[-limits.COOKIES_PER_DOMAIN :]:
            self._domains[domain] = {each.key: each for each in alive}
            self._count += len(alive)
        while self._count > limits.COOKIES:
            self._count -= len(self._domains.pop(next(iter(self._domains))))

    def header_for(self, url: str, now: float, own: str = "") -> str:
        """The user's `own` Cookie header as it is, then the jar's cookies with other names."""
        if not self._domains:
            return own
        origin = urls.origin_of(url)
        domain = urls.domain_of(origin)
        if domain not in self._domains:
            return own
        cookies = self._domains[domain] = self._domains.pop(domain)
        host, path = urls.address_of(origin)[0], urls.path_of(url)
        is_secure = _is_secure(url)
        own_names = {pair.partition("=")[0].strip() for pair in own.split(";") if pair}
        pairs = [own] if own else []
        size = len(own)
        for cookie in sorted(cookies.values(), key=lambda cookie: -len(cookie.path)):
            if cookie.expires <= now or cookie.name in own_names:
                continue
            needed = len(cookie.pair.encode()) + len("; ")
            if cookie.matches(host, path, is_secure) and size + needed <= limits.COOKIE_HEADER:
                pairs.append(cookie.pair)
                size += needed
        return "; ".join(pairs)

    def _shadows_secure(self, new: Cookie, url: str, now: float) -> bool:
        """A reply over http may not replace, or hide, a Secure cookie."""
        return any(
            old.secure
            and old.name == new.name
            and old.expires > now
            and (_domain_matches(old.domain, new.domain) or _domain_matches(new.domain, old.domain))
            and _path_matches(new.path, old.path)
            for old in self._of(url)
        )

    def _of(self, url: str) -> Iterable[Cookie]:
        return self._domains.get(urls.domain_of(urls.origin_of(url)), {}).values()


def parse(set_cookie: str, url: str, now: float) -> Cookie | None:
    """The cookie of a Set-Cookie header, or None if a browser would ignore it."""
    if _UNSENDABLE.search(set_cookie):
        return None
    pair, *rest = set_cookie.split(";")
    name, equals, value = (part.strip(_SPACE) for part in pair.partition("="))
    if not equals:
        name, value = "", name
    if not 0 < len((name + value).encode()) <= limits.COOKIE_BYTES:
        return None
    attributes = _attributes(rest)

    origin = urls.origin_of(url)
    host = urls.address_of(origin)[0]
    domain = attributes.get("domain", "").removeprefix(".").lower()
    if domain and (urls.is_ip_address(host) or urls.is_public_suffix(domain)):
        if domain != host:
            return None
        domain = ""  # for that very host, and none below it
    if domain and not _domain_matches(host, domain):
        return None
    if domain and urls.domain_of(f"http://{domain}") != urls.domain_of(origin):
        return None  # a public suffix lies between the two

    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = urls.path_of(url).rpartition("/")[0] or "/"
    secure = "secure" in attributes
    if secure and not _is_secure(url):
        return None
    prefixed = (name or value).lower()
    if prefixed.startswith(("__secure-", "__host-")) and not (name and secure):
        return None
    if prefixed.startswith("__host-") and (domain or attributes.get("path") != "/"):
        return None
    expires, http_only = _expiry(attributes, now), "httponly" in attributes
    return Cookie(name, value, domain or host, not domain, path, secure, expires, http_only)


def _is_secure(url: str) -> bool:
    """What goes to this machine crosses no network."""
    if url.startswith("https:"):
        return True
    return _LOOPBACK.fullmatch(urls.address_of(urls.origin_of(url))[0]) is not None


def _attributes(parts: list[str]) -> dict[str, str]:
    """The last of each name counts."""
    attributes = {}
    for part in parts:
        name, _, value = (piece.strip(_SPACE) for piece in part.partition("="))
        if len(value) <= _LONGEST_ATTRIBUTE:
            attributes[name.lower()] = value
    return attributes


def _expiry(attributes: dict[str, str], now: float) -> float:
    if _MAX_AGE.fullmatch(attributes.get("max-age", "")):
        return now + float(attributes["max-age"])
    date = seconds_of(attributes.get("expires", ""))
    return inf if date is None else date


def _domain_matches(host: str, domain: str) -> bool:
    return host == domain or host.endswith(f".{domain}")


def _path_matches(path: str, cookie_path: str) -> bool:
    return path == cookie_path or path.startswith(cookie_path.removesuffix("/") + "/")

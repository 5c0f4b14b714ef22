"""URLs as a browser reads them (WHATWG), and the names that limits and scopes are keyed on.

Outside this module a URL is a string in one form: absolute, http(s), ASCII, and without
credentials. It has no fragment, unless that is a route: a page of a JavaScript site, as `#/guide`.
yarl's `join` is not used, since it differs from browsers and respells escapes.
"""

import fnmatch
import ipaddress
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from upa_url import URL

_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_SURROGATES = re.compile("[\ud800-\udfff]")
_CREDENTIALS = re.compile(r"^(\W*\w+://)?+(?:[^/]*:.*|[^/]*)@", re.DOTALL)
_LONGEST_NAME = 253
# Each runs as far as its password may, since a user need not have escaped it.
_PASSWORD_IN_QUERY = re.compile(r"(?<=[?&])(\w*password=)[^&]+", re.IGNORECASE)
_PASSWORD_KEYWORD = re.compile(
    r"(password\s*=\s*+)(?!\*\*\*(?:&|$))(?:'(?:\\.|[^'\\])*+'?)?(?:\\.|.)*?(?=\s\w++\s*+=|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_PASSWORD_BEFORE_HOST = re.compile(r":(?!//).+", re.DOTALL)
_HOST_AND_PORT = re.compile(r"https?://(localhost|[\w-]+\.[\w.-]+|\[[\w:]+\])(:\d+)?[/?#]")

SESSION_IDS = "&session ids"  # no parameter can have this name
_SESSION = r"(?:phpsessid|jsessionid|aspsessionid[a-z]{0,8}|oscsid|zenid|cftoken)=[\w.,:!%+-]{16,}"
_SESSION_IN_PATH = re.compile(
    rf";(?:{_SESSION}|(?:sid|sessid|session_?id)=\w{{16,}})(?=[/;?]|$)", re.IGNORECASE | re.ASCII
)
_SESSION_IN_QUERY = re.compile(_SESSION, re.IGNORECASE | re.ASCII)


def resolver(base: str | None, encoding: str = "utf-8") -> Callable[[str], str | None]:
    """Resolve the links of one page. A link that is broken, or not http(s), gives None."""
    parsed_base = URL.parse(base) if base else None
    is_legacy_encoding = not encoding.startswith(("utf", "replacement", "x-user"))

    def resolve(link: str) -> str | None:
        if not link.isascii():
            link = _SURROGATES.sub("\ufffd", link)
            if is_legacy_encoding:
                link = _encode_query(link, encoding)
        url = URL.parse(link, parsed_base)
        if url is None:
            return None
        href: str = url.href
        if not href.startswith(("https:", "http:")):
            return None
        if "@" in href:
            url.username = url.password = ""
            href = url.href
        return href.partition("#")[0]

    return resolve


def resolve(link: str, base: str | None = None) -> str | None:
    return resolver(base)(link)


def resolve_page(link: str, base: str | None = None) -> str | None:
    """As `resolve`, but with its route."""
    url = resolve(link, base)
    return url + route_in(link) if url else None


def route_in(link: str) -> str:
    """Its fragment, if that is a route. The front page needs none, and an anchor is cut off."""
    fragment = link.partition("#")[2].partition("#")[0].strip()
    if not fragment.startswith(("/", "!")) or not fragment.lstrip("!/"):
        return ""
    route: str = URL("http://host/#" + _SURROGATES.sub("\ufffd", fragment)).hash
    return route


def is_route(url: str) -> bool:
    return "#" in url


def without_route(url: str) -> str:
    return url.partition("#")[0]


def without_queries(url: str) -> str:
    """A route may have one too."""
    address, mark, route = url.partition("#")
    return address.partition("?")[0] + mark + route.partition("?")[0]


def _encode_query(link: str, encoding: str) -> str:
    """A browser sends the path as UTF-8, but the query in the page's own encoding."""
    path, mark, query = link.partition("#")[0].partition("?")

    def encode(run: re.Match[str]) -> str:
        parts = re.split(rb"(&#\d+;)", run[0].encode(encoding, "xmlcharrefreplace"))
        pieces = (
            quote(piece, safe="" if piece.startswith(b"&#") else "@[\\]^`{|}") for piece in parts
        )
        return "".join(pieces)

    return path + mark + _NON_ASCII.sub(encode, query)


def credentials_of(text: str) -> tuple[str, str] | None:
    """The user name and password in a URL, still percent-encoded."""
    url = URL.parse(text)
    return (url.username, url.password) if url and (url.username or url.password) else None


def without_credentials(text: str) -> str:
    """For messages about text that may be a URL, or a broken one."""
    before, at, after = without_passwords(text).rpartition("@")
    return _CREDENTIALS.sub(r"\1", before + at, count=1) + after


def without_passwords(text: str) -> str:
    """With `***` for each password in a URL, or in a libpq string: `host=db password=...`."""
    return _hide_passwords(text)[0]


def passwords_in(text: str) -> dict[str, str]:
    """Each password with the marks around it, and what to show in place of that."""
    return _hide_passwords(text)[1]


def _hide_passwords(text: str) -> tuple[str, dict[str, str]]:
    hidden = {}

    def hide(found: re.Match[str]) -> str:
        hidden[found[0]] = f"{found[1]}***"
        return hidden[found[0]]

    text = _PASSWORD_KEYWORD.sub(hide, _PASSWORD_IN_QUERY.sub(hide, text))
    before, _, after = text.rpartition("@")
    if not _HOST_AND_PORT.match(text) and (found := _PASSWORD_BEFORE_HOST.search(before)):
        hidden[f"{found[0]}@"] = ":***@"
        text = f"{before[: found.start()]}:***@{after}"
    return text, hidden


def drop_params(url: str, names: tuple[str, ...]) -> str:
    """Among the names, SESSION_IDS stands for the known ones whose value looks like a token."""
    if "#" in url:
        address, mark, route = url.partition("#")
        return drop_params(address, names) + mark + route
    drops_sessions = SESSION_IDS in names
    if drops_sessions and ";" in url:
        url = _SESSION_IN_PATH.sub("", url)
    if "?" not in url or not names:
        return url
    address, _, query = url.partition("?")
    dropped = _glob(names).match
    params = query.split("&")
    kept = [param for param in params if not dropped(param.partition("=")[0])]
    if drops_sessions:
        kept = [param for param in kept if not _SESSION_IN_QUERY.fullmatch(param)]
    if len(kept) == len(params):
        return url
    return f"{address}?{'&'.join(kept)}" if kept else address


@cache
def _glob(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))


def origin_of(url: str) -> str:
    """`https://example.org:8443`"""
    return url[: url.index("/", 8)]


def target_of(url: str) -> str:
    """The path and the query."""
    return url[url.index("/", 8) :].partition("#")[0]


def path_of(url: str) -> str:
    return target_of(url).partition("?")[0]


def extends(url: str, other: str) -> bool:
    """It is the other URL with more folders or more parameters."""
    address, _, query = url.partition("?")
    other_address, _, other_query = other.partition("?")
    is_within = f"{address}/".startswith(other_address.rstrip("/") + "/")
    return is_within and set(filter(None, other_query.split("&"))) <= set(query.split("&"))


def is_same_origin(url: str, other: str) -> bool:
    return origin_of(url) == origin_of(other)


def is_same_host(url: str, other: str) -> bool:
    return host_of(origin_of(url)) == host_of(origin_of(other))


def is_same_domain(url: str, other: str) -> bool:
    return domain_of(origin_of(url)) == domain_of(origin_of(other))


@lru_cache(maxsize=4096)
def address_of(origin: str) -> tuple[str, str]:
    """An origin's host name, and `:port` unless the port is the scheme's own."""
    authority = origin.partition("//")[2]
    name, colon, port = authority.rpartition(":")
    if not colon or "]" in port:
        name, colon, port = authority, "", ""
    return name.removesuffix(".")[:_LONGEST_NAME], colon + port


@lru_cache(maxsize=4096)
def host_of(origin: str) -> str:
    """One name for a host with or without `www.`, on any port."""
    return address_of(origin)[0].removeprefix("www.")


@lru_cache(maxsize=4096)
def site_of(origin: str) -> str:
    """One name for a host and port, with or without `www.`, over http or https."""
    return host_of(origin) + address_of(origin)[1]


@lru_cache(maxsize=4096)
def domain_of(origin: str) -> str:
    """The registered domain, or the host itself where there is none."""
    host = host_of(origin)
    if is_ip_address(host):
        return host
    return _suffixes().privatesuffix(host) or host


@lru_cache(maxsize=4096)
def is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


def has_public_suffix(name: str) -> bool:
    if "." not in name or is_ip_address(name):
        return False
    return _suffixes().publicsuffix(name, accept_unknown=False) is not None


def is_public_suffix(name: str) -> bool:
    return bool(_suffixes().is_public(name))


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # loading the list is slow, and often needless

    return PublicSuffixList()

"""Reads a cookies.txt file. The standard library's reader quotes cookies in its errors."""

import logging
import re
from math import inf

from w3lib.encoding import html_to_unicode

from crawler import limits, urls
from crawler.errors import ConfigError
from crawler.http.cookies import Cookie
from crawler.settings.paths import user_path

log = logging.getLogger(__name__)

_MOST_NAMED = 10
_HTTP_ONLY = "#HttpOnly_"
_LINE = re.compile(
    r"(\S+)\s+(TRUE|FALSE)\s+(/.*?)\s+(TRUE|FALSE)\s+(-?\d+(?:\.\d*)?|)"
    r"[ \t]([^\x00-\x1f\x7f=;]*?)(?:[ \t]+([^\x00-\x1f\x7f]*))?",
    re.IGNORECASE,
)


def read(name: str) -> list[Cookie]:
    try:
        with user_path(name).open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cookies: {error.strerror}; it takes the path of a file") from None
    if len(content) > limits.CONFIG_BYTES:
        raise ConfigError(f"cookies: the file may have {limits.CONFIG_BYTES:,} bytes")
    cookies, malformed = [], []
    for number, line in enumerate(re.split(r"\r\n?|\n", html_to_unicode(None, content)[1]), 1):
        line = line.strip()
        if not line or (line.startswith("#") and not line.startswith(_HTTP_ONLY)):
            continue
        if cookie := _cookie(line):
            cookies.append(cookie)
        else:
            malformed.append(f"line {number}")
    if malformed:
        lines = ", ".join(malformed[:_MOST_NAMED])
        if len(malformed) > _MOST_NAMED:
            lines += f" and {len(malformed) - _MOST_NAMED:,} more"
        problem = f"cookies: {name}, {lines}: not a cookie in the Netscape format"
        if not cookies:
            raise ConfigError(f"{problem}; export it as cookies.txt")
        log.warning("%s, so skipped", problem)
    return cookies


def _cookie(line: str) -> Cookie | None:
    fields = _LINE.fullmatch(line.removeprefix(_HTTP_ONLY))
    url = urls.resolve(f"http://{fields[1].lstrip('.')}/") if fields else None
    if not (fields and url):
        return None
    _, has_subdomains, path, secure, expires, name, value = fields.groups("")
    seconds = float(expires or 0)
    return Cookie(
        name,
        value,
        domain=urls.address_of(urls.origin_of(url))[0],
        host_only=has_subdomains.upper() == "FALSE",
        path=path,
        secure=secure.upper() == "TRUE",
        expires=seconds if seconds > 0 else inf,
        http_only=line.startswith(_HTTP_ONLY),
    )

"""Reads a cookies.txt file. The standard library's reader quotes cookies in its errors."""

import re
from math import inf

from w3lib.encoding import html_to_unicode

from crawler import limits, urls
from crawler.errors import ConfigError
from crawler.http.cookies import Cookie
from crawler.settings.paths import user_path

_HTTP_ONLY = "#HttpOnly_"
_LINE = re.compile(
    r"(\S+)\s+(TRUE|FALSE)\s+(/.*?)\s+(TRUE|FALSE)\s+(-?[\d.]*)"
    r"[ \t]([^\t=;]*?)(?:[ \t]+([^\x00-\x1f]*))?",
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
    cookies = []
    for number, line in enumerate(html_to_unicode(None, content)[1].splitlines(), 1):
        line = line.strip()
        if line and (line.startswith(_HTTP_ONLY) or not line.startswith("#")):
            cookies.append(_cookie(line, f"{name}, line {number}"))
    return cookies


def _cookie(line: str, where: str) -> Cookie:
    fields = _LINE.fullmatch(line.removeprefix(_HTTP_ONLY))
    url = urls.resolve(f"http://{fields[1].lstrip('.')}/") if fields else None
    if not (fields and url):
        raise ConfigError(
            f"cookies: {where} is not a cookie in the Netscape format; export it as cookies.txt"
        )
    _, has_subdomains, path, secure, expires, name, value = fields.groups("")
    seconds = int(expires.partition(".")[0] or 0)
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

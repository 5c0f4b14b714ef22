"""What a reply's headers say of where it leads, whether or not its body is read.

HTML has tags that say the same in the same syntax.
"""

import re
from collections.abc import Callable, Iterator

from crawler import urls
from crawler.models import Reply
from crawler.parse import directives
from crawler.parse.parsed import Parsed

LINK_RELS = {"next", "prev", "previous"}
REFRESH = re.compile(
    r"\s*[\d.]+\s*[;,\s]\s*+(?:url\s*=\s*)?+(?:'([^']*)|\"([^\"]*)|(.+))", re.I | re.S
)
_AT_ONCE = re.compile(r"\s*0*[01](?!\d)")
_LINK = re.compile(r'<([^<>]*+)>((?:[^,"<\n]|"(?:[^"\\\n]|\\.)*+"?)*+)')
_PARAMETER = re.compile(r';\s*+([\w*-]++)\s*+=\s*+("(?:[^"\\]|\\.)*+"?|[^;]*+)')


def add_to(parsed: Parsed, reply: Reply, agent: str, drop_params: tuple[str, ...]) -> None:
    """Add X-Robots-Tag, Refresh and Link to what the body gave."""
    headers = reply.headers
    if "x-robots-tag" in headers:
        for value in headers["x-robots-tag"].split("\n"):
            directives.obey(parsed, value, agent)
        if parsed.is_sitemap:  # sites send this to keep the file itself out of search results
            parsed.link_info.nofollow = False
    # An error page leads nowhere, by its headers as by its body.
    is_page = 200 <= (reply.status or 0) < 300 and reply.error != "blocked"
    if is_page and ("refresh" in headers or "link" in headers):
        refresh, resolve = headers.get("refresh", "").partition("\n")[0], urls.resolver(reply.url)
        note_move(parsed, refresh, resolve)
        targets = [refresh_target(refresh), *_neighbours(headers.get("link", ""))]
        resolved = filter(None, map(resolve, filter(None, targets)))
        links = [urls.drop_params(url, drop_params) for url in resolved]
        parsed.links = list(dict.fromkeys([*parsed.links, *links]))


def refresh_target(value: str | None) -> str | None:
    match = REFRESH.match(value or "")
    if not match:
        return None
    return match[1] or match[2] or match[3]


def note_move(parsed: Parsed, refresh: str, resolve: Callable[[str], str | None]) -> None:
    """A refresh within a second stands for a redirect, where a site cannot send one."""
    if _AT_ONCE.match(refresh) and (target := refresh_target(refresh)):
        parsed.link_info.moves_to = parsed.link_info.moves_to or resolve(target)


def _neighbours(header: str) -> Iterator[str]:
    """The first next and the first previous page that a Link header names (RFC 8288)."""
    wanted = set(LINK_RELS)
    for target, parameters in _LINK.findall(header):
        values = (value for name, value in _PARAMETER.findall(parameters) if name.lower() == "rel")
        if rels := wanted.intersection(next(values, "").strip('"').lower().split()):
            wanted -= rels
            yield target

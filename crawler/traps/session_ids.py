"""Parameters such as `sid`, which hold a session on one site and name a story on another."""

import re
from collections import defaultdict

from crawler import urls

# The value is hex, or mixes digits in throughout.
_MAY_BE_SESSION = re.compile(
    r"[?&](sid|sessid|session_?id)="
    r"((?=\d*[a-f])[a-f\d]{16,}|(?=(?:[a-z]*+\d++){4})[a-z\d]{20,})(?![^&])",
    re.IGNORECASE | re.ASCII,
)
_MOST_VALUES = 2  # a session may be renewed while its page is made


def names_in(links: list[str], url: str) -> tuple[str, ...]:
    """A session id is the same in most of a page's links within its site."""
    values: dict[str, dict[str, str]] = defaultdict(dict)  # by name, then by link
    for link in links:
        if "?" in link and (found := _MAY_BE_SESSION.search(link)):
            values[found[1]][link] = found[2]
    if not values:
        return ()
    own_links = {link for link in links if urls.is_same_host(link, url)}
    own_id = _MAY_BE_SESSION.search(url)
    for name in list(values):
        is_about_itself = own_id is not None and own_id[2] in values[name].values()
        if is_about_itself and not own_links <= values[name].keys():
            del values[name]  # as a story's links to its comments and its next page are
    return tuple(name for name in values if _is_session(name, values[name], len(own_links)))


def _is_session(name: str, values: dict[str, str], all_links: int) -> bool:
    if len(values) < 2 or 2 * len(values) <= all_links:
        return False
    tells_links_apart = len({urls.drop_params(link, (name,)) for link in values}) < len(values)
    return len(set(values.values())) <= _MOST_VALUES and not tells_links_apart

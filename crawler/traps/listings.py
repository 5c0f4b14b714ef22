"""What a page lists. One that says nothing new itself may still lead to things that are."""

import re
from collections import Counter
from urllib.parse import parse_qsl, unquote

from crawler import urls
from crawler.traps import patterns

_TOKEN = re.compile(r"(?<![a-z\d])(?=[a-z]*+\d)[a-z\d]{16,}", re.IGNORECASE)
_NUMBER = re.compile(r"\d{1,20}")
_FILE = re.compile(r"\.(?!html?$|php$|aspx?$|jsp$|ics$)[a-z]\w{1,4}$", re.IGNORECASE)
_MOST_LINKS = 1000
_PAGES_AHEAD = 10  # that a pager may show


def of_page(url: str, labels: dict[str, list[str]]) -> dict[str, list[int]]:
    """For each link within its host, hashes of what it names."""
    links = [link for link in labels if urls.is_same_host(link, url)][:_MOST_LINKS]
    # A label that several links share, such as "more", names none of them.
    names = {link: {_NUMBER.sub("", label) for label in labels[link]} for link in links}
    uses = Counter(name for link in links for name in names[link])
    addresses = _addresses_of(links, url)
    listed = {}
    for link in links:
        things = [addresses[link]] if link in addresses else []
        if not patterns.has_date(link):  # or each month's name would be new
            things += [name for name in names[link] if uses[name] == 1]
        listed[link] = [patterns.hash_of("", thing) for thing in things]
    return listed


def next_page(url: str, links: list[str]) -> str | None:
    """The link that has the same address, but for the next higher numbers."""
    own = _numbers(url)
    later = [link for link in links if _is_sibling(link, url) and _numbers(link) > own]
    return min(later, key=_numbers, default=None)


def may_go_last(link: str, url: str) -> bool:
    """Many sites number all their pages, so such a path is doubted only as the next of a row."""
    if not patterns.is_numbered_page(link):
        return True
    return _is_sibling(link, url) and 0 < _numbers(link)[-1] - _numbers(url)[-1] <= _PAGES_AHEAD


def _addresses_of(links: list[str], url: str) -> dict[str, str]:
    """Of those that lead to another kind of page, less what differs on each page of a trap.

    That is the page's own address, a date and a token. But where two links differ only in their
    tokens, those are ids.
    """
    own_patterns, is_calendar = set(patterns.patterns_of(url)), patterns.has_date(url)
    shapes = Counter(map(_shape_of, links))
    plain = {}
    for link in links:
        is_in_a_row = shapes[_shape_of(link)] > 1
        if own_patterns.isdisjoint(patterns.patterns_of(link)) or (
            is_in_a_row and _is_other_view(link, url)
        ):
            address = _without_own_address(link, url)
            is_dated_file = is_in_a_row and not is_calendar and _FILE.search(urls.path_of(link))
            plain[link] = address if is_dated_file else patterns.without_dates(address)
    uses = Counter(_TOKEN.sub("", address) for address in set(plain.values()))
    without_tokens = {link: _TOKEN.sub("", address) for link, address in plain.items()}
    return {link: plain[link] if uses[bare] > 1 else bare for link, bare in without_tokens.items()}


def _is_other_view(link: str, url: str) -> bool:
    """Of one script, as `?view=item&id=3` is beside `?view=list&page=2`. A filter is none."""
    ours, theirs = (dict(parse_qsl(each.partition("?")[2])) for each in (url, link))
    shared = ours.keys() & theirs.keys()
    has_other_word = any(ours[name] != theirs[name] and ours[name].isalpha() for name in shared)
    return has_other_word and ours.keys() > shared < theirs.keys()


def _shape_of(link: str) -> str:
    return _NUMBER.sub("", _TOKEN.sub("", link))


def _without_own_address(link: str, url: str) -> str:
    path, _, query = unquote(urls.target_of(url)).partition("?")
    address = unquote(unquote(urls.target_of(link)))
    for part in filter(None, [path.rstrip("/"), *query.split("&")]):
        address = re.sub(rf"{re.escape(part)}(?![^\W_])&?", "", address)
    return address


def _is_sibling(link: str, url: str) -> bool:
    return _NUMBER.split(link) == _NUMBER.split(url)


def _numbers(url: str) -> list[int]:
    return [int(number) for number in _NUMBER.findall(url)]

"""What a page lists. One that says nothing new itself may still lead to things that are."""

import re
from collections import Counter
from urllib.parse import unquote

from crawler import urls
from crawler.traps import patterns

_TOKEN = re.compile(r"(?<![a-z\d])(?=[a-z]*+\d)[a-z\d]{16,}", re.IGNORECASE)
_NUMBER = re.compile(r"\d{1,20}")
_MOST_LINKS = 1000
_PAGES_AHEAD = 10  # that a pager may show


def of_page(url: str, labels: dict[str, list[str]]) -> dict[str, list[int]]:
    """For each link within its host, hashes of what it names."""
    own_patterns = set(patterns.patterns_of(url))
    links = [link for link in labels if urls.is_same_host(link, url)][:_MOST_LINKS]
    # A label that several links share, such as "more", names none of them.
    names = {link: {_NUMBER.sub("", label) for label in labels[link]} for link in links}
    uses = Counter(name for link in links for name in names[link])
    listed = {}
    for link in links:
        things = []
        if not patterns.has_date(link):  # or each month's name would be new
            things += [name for name in names[link] if uses[name] == 1]
        if own_patterns.isdisjoint(patterns.patterns_of(link)):
            things.append(_address_of(link, url))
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


def _address_of(link: str, url: str) -> str:
    """Less what differs on each page of a trap: a date, a token, and the page's own address."""
    path, _, query = unquote(urls.target_of(url)).partition("?")
    address = unquote(unquote(urls.target_of(link)))
    for part in filter(None, [path.rstrip("/"), *query.split("&")]):
        address = re.sub(rf"{re.escape(part)}(?![^\W_])&?", "", address)
    return _TOKEN.sub("", patterns.without_dates(address))


def _is_sibling(link: str, url: str) -> bool:
    return _NUMBER.split(link) == _NUMBER.split(url)


def _numbers(url: str) -> list[int]:
    return [int(number) for number in _NUMBER.findall(url)]

"""Tells a page that its site has retired, as an advert that has run out, from one that is lost."""

from __future__ import annotations

import functools
from collections.abc import Container
from typing import NamedTuple

from crawler import urls
from crawler.frontier.history import pending, versions
from crawler.frontier.reader import Reader
from crawler.models import LinkInfo, Record, State, StoredPage, request_key
from crawler.policy.transitions import Row
from crawler.traps import patterns

_MOST_STEPS = 100  # from a page up to the one that lists it
_LISTINGS_AT_HAND = 64

Links = dict[str, str]  # URLs by key


class _Listing(NamedTuple):
    links: Links
    keeps_some: bool  # of its earlier links
    new_kinds: set[str]


class Expiry:
    def __init__(self, reader: Reader, lost: Container[int]) -> None:
        """`lost` has the rows whose pending reply is not their page any more."""
        self._reader, self._lost = reader, lost
        self._listing = functools.lru_cache(_LISTINGS_AT_HAND)(self._read_listing)

    def has_expired(self, row: Row, page: StoredPage) -> bool:
        """The nearest good page on the way to it has dropped that way, and is still a listing."""
        last_good_run = max(row.checked_in, page.run)
        for _ in range(_MOST_STEPS):
            referrer = self._reader.referrer_of(row)
            if referrer is None:
                break
            if listing := self._listing(referrer.id, last_good_run):
                is_alive = listing.keeps_some or patterns.name_of(row.url) in listing.new_kinds
                return is_alive and row.key not in listing.links
            row = referrer
        return False

    def _read_listing(self, row_id: int, run: int) -> _Listing | None:
        """As it is now, beside what it was in that run. None unless it is a good page."""
        page = self._reader.page_of(row_id)
        if page is None or row_id in self._lost or page.record.redirect or not page.record.ok:
            return None
        links = links_of(page.record, page.link_info)
        earlier_page = versions.as_of(self._reader.db, page, run)
        earlier = links_of(earlier_page.record, earlier_page.link_info) if earlier_page else {}
        if self._reader.rows_by_id([row_id])[row_id].state is State.PENDING:
            (result,) = pending.read(self._reader.db, [row_id])
            links = links_of(result.record, result.link_info)
        url = page.record.url
        kept = (links[key] for key in links.keys() & earlier.keys())
        keeps_some = any(link != url and urls.is_same_host(link, url) for link in kept)
        return _Listing(links, keeps_some, new_kinds(earlier, links))


def links_of(record: Record, info: LinkInfo) -> Links:
    links = {request_key(url): url for url in [*record.links, *info.assets]}
    return links | requests_of(info)


def requests_of(info: LinkInfo) -> Links:
    return {wanted.key: wanted.url for wanted in info.requests}


def new_kinds(earlier: Links, now: Links) -> set[str]:
    return {patterns.name_of(now[key]) for key in now.keys() - earlier.keys()}

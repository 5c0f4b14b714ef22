"""Tells a page that its site has retired, as an advert that has run out, from one that is lost."""

from __future__ import annotations

import functools
from collections.abc import Container, Iterable
from typing import NamedTuple

from crawler import urls
from crawler.frontier.database import chunks
from crawler.frontier.history import pending, versions
from crawler.frontier.reader import Reader
from crawler.frontier.schema import IS_OK
from crawler.models import Kind, Result, State, StoredPage, request_key
from crawler.policy.transitions import Row
from crawler.traps import patterns

_MOST_STEPS = 100  # from a page up to the one that lists it
_LISTINGS_AT_HAND = 64
_PAGES_AT_ONCE = 50

Links = dict[str, str]  # URLs by key


class _Listing(NamedTuple):
    links: Links
    keeps_some: bool  # of its earlier links to good pages
    new_kinds: set[str]


class Expiry:
    def __init__(self, reader: Reader, lost: Container[int]) -> None:
        """`lost` has the rows whose pending reply is not their page any more."""
        self._reader, self._lost = reader, lost
        self._listing = functools.lru_cache(_LISTINGS_AT_HAND)(self._read_listing)

    def dropped_way_to(self, row: Row, page: StoredPage) -> list[str]:
        """The keys on the way from the nearest good page, if that is alive and has dropped it."""
        last_good_run, way = max(row.checked_in, page.run), []
        for _ in range(_MOST_STEPS):
            way.append(row.key)
            referrer = self._reader.referrer_of(row)
            if referrer is None:
                break
            if listing := self._listing(referrer.id, last_good_run):
                is_alive = listing.keeps_some or patterns.name_of(row.url) in listing.new_kinds
                return way if is_alive and row.key not in listing.links else []
            row = referrer
        return []

    def still_linked(self, keys: set[str], host: str, first_run: int) -> set[str]:
        """By a good page that this refresh has seen, such as the next page of their listing."""
        found: set[str] = set()
        for rows in self._reader.scan(f"host = ? AND {IS_OK}", host):
            for some in chunks(filter(self._is_good, rows), _PAGES_AT_ONCE):
                pages = self._reader.pages_of([row.id for row in some])
                for row, page in zip(some, pages, strict=True):
                    is_seen = row.state is State.PENDING or row.checked_in >= first_run
                    if page and (is_seen or page.run >= first_run):
                        found |= keys & self._links_now(row, page).keys()
        return found

    def _read_listing(self, row_id: int, run: int) -> _Listing | None:
        """As it is now, beside what it was in that run. None unless it is a good page."""
        row, page = self._reader.rows_by_id([row_id])[row_id], self._reader.page_of(row_id)
        if page is None or not self._is_good(row):
            return None
        links, earlier_page = self._links_now(row, page), versions.as_of(self._reader.db, page, run)
        earlier = _links_of(earlier_page) if earlier_page else {}
        kept = (key for key in links.keys() & earlier.keys() - {row.key})
        keeps_some = self._has_good_page(k for k in kept if urls.is_same_host(links[k], row.url))
        new_kinds = {patterns.name_of(links[key]) for key in links.keys() - earlier.keys()}
        return _Listing(links, keeps_some, new_kinds)

    def _has_good_page(self, keys: Iterable[str]) -> bool:
        for some in chunks(keys):
            rows = self._reader.rows_by_key(some).values()
            targets = [request_key(row.redirect) for row in rows if row.redirect]
            for row in [*rows, *self._reader.rows_by_key(targets).values()]:
                if row.kind <= Kind.PAGE and self._is_good(row):
                    return True
        return False

    def _is_good(self, row: Row) -> bool:
        return bool(row.is_ok) and not row.redirect and row.id not in self._lost

    def _links_now(self, row: Row, page: StoredPage) -> Links:
        if row.state is State.PENDING:
            return _links_of(pending.read(self._reader.db, [row.id])[0])
        return _links_of(page)


def _links_of(page: StoredPage | Result) -> Links:
    links = {request_key(url): url for url in [*page.record.links, *page.link_info.assets]}
    return links | {wanted.key: wanted.url for wanted in page.link_info.requests}

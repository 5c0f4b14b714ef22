"""Learns from each page whether it brought anything new. All that is learnt is kept on disk.

A page is barren if it says nothing that is new on its host, or if it says noindex on a site that
does not say so everywhere. Menus, footers and the date in its own URL do not count. URLs that only
barren pages lead to are fetched last.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import astuple, replace

from crawler import urls
from crawler.frontier.database import Database, chunks
from crawler.models import Kind, QueuedRequest, Record, Result
from crawler.policy.transitions import Row
from crawler.traps import listings
from crawler.traps.patterns import (
    Tally,
    has_date,
    hash_of,
    is_numbered_page,
    lies_in_trap,
    may_be_trap,
    name_of,
    patterns_of,
)

_MOST_PATTERNS = 8  # of one page, under which what it lists is stored

# Facts about a host, stored among its content.
_HAS_INDEXED_PAGE = "\0has a page that is not noindex"
_HAS_NOINDEX_SEED = "\0has a seed that is noindex"


class Novelty:
    """What one batch of results shows. Make it before a transaction, and `write` it inside."""

    def __init__(self, db: Database, results: list[tuple[Row, Result]]) -> None:
        self._db = db
        results = [(row, result) for row, result in results if _may_be_new(row, result)]
        self._new_hashes: set[int] = set()
        self._barren: Counter[str] = Counter()  # by host
        hashes = {each for row, result in results for each in _hashes_of(row, result)}
        hosts = {row.host for row, _ in results}
        self._has_indexed_page = {host: hash_of(host, _HAS_INDEXED_PAGE) for host in hosts}
        self._has_noindex_seed = {host: hash_of(host, _HAS_NOINDEX_SEED) for host in hosts}
        hashes.update(self._has_indexed_page.values(), self._has_noindex_seed.values())
        self._seen = _stored(db, hashes)
        named = {url for row, result in results for url in (row.url, result.request.referrer)}
        self._suspects = {url for url in named if url and may_be_trap(url)}
        self._tallies = _tallies(db, _patterns(self._suspects))
        self._changed: set[str] = set()  # patterns
        for row, result in results:
            self._learn(row, result)

    def write(self) -> None:
        new_hashes = [(each,) for each in sorted(self._new_hashes)]
        self._db.many("INSERT INTO content VALUES (?) ON CONFLICT DO NOTHING", new_hashes)
        self._db.many(
            "INSERT INTO patterns VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE"
            " SET fruitful = excluded.fruitful, barren = excluded.barren, streak = excluded.streak",
            [(name, *astuple(self._tallies[name])) for name in sorted(self._changed)],
        )
        sql = "UPDATE hosts SET barren = barren + ? WHERE name = ?"
        self._db.many(sql, [(count, host) for host, count in self._barren.items()])

    def _learn(self, row: Row, result: Result) -> None:
        record, is_suspect = result.record, row.url in self._suspects
        if result.has_failed or record.error or record.redirect:
            return
        if is_suspect and record.ok and record.digest is None:
            return  # its body was not read
        if record.ok and self._is_fruitful(row, result):
            self._credit(row, row.url)
            referrer = result.request.referrer
            # A pager or an index earns its keep by where it leads. Feeds and exports do not count.
            if referrer and row.goes_last and (record.is_html or not is_suspect):
                self._credit(row, referrer)
            return
        result.link_info.is_barren = record.is_html and row.kind is Kind.PAGE
        if self._lists_news(result):
            for tally in self._tallies_of(row.url) if is_suspect else ():
                tally.note_listing()
        elif row.goes_last and is_suspect and not row.has_line:  # a revisit makes no trap
            for tally in self._tallies_of(row.url):
                tally.barren += 1
                tally.streak += 1
            self._barren[row.host] += 1

    def _lists_news(self, result: Result) -> bool:
        """What no page of its patterns has listed does not go last, though the page is barren."""
        listed = result.fingerprint.links if result.fingerprint else {}
        marks = [hash_of(name, "") for name in patterns_of(result.record.url)[:_MOST_PATTERNS]]
        hashes = {thing ^ mark for things in listed.values() for thing in things for mark in marks}
        self._seen |= _stored(self._db, hashes - self._seen)

        def is_new(thing: int) -> bool:
            return self._seen.isdisjoint(thing ^ mark for mark in marks)

        news = [link for link, things in listed.items() if any(map(is_new, things))]
        self._add(hashes)
        if not news:
            return False
        if following := listings.next_page(result.record.url, result.record.links):
            news.append(following)
        result.link_info.listed_first = news
        return True

    def _is_fruitful(self, row: Row, result: Result) -> bool:
        record = result.record
        if not record.noindex:
            self._add({self._has_indexed_page[row.host]})
        elif row.kind is Kind.SEED:
            self._add({self._has_noindex_seed[row.host]})
        elif record.is_html and self._noindex_tells(row):
            return False
        if result.fingerprint is None and not _has_other_body(record):
            return True  # no trap is near it
        return self._add(set(_hashes_of(row, result)))

    def _noindex_tells(self, row: Row) -> bool:
        """Not on a site that says it of every page, as a staging site does.

        Nor of a page with a number or a date, which is no revision or view of another page.
        """
        if is_numbered_page(row.url) or has_date(row.url):
            return False
        has_indexed_page = self._has_indexed_page[row.host] in self._seen
        return has_indexed_page and self._has_noindex_seed[row.host] not in self._seen

    def _add(self, hashes: set[int]) -> bool:
        new = hashes - self._seen
        self._seen |= new
        self._new_hashes |= new
        return bool(new)

    def _credit(self, row: Row, url: str) -> None:
        if url in self._suspects and urls.is_same_origin(url, row.url):
            for tally in self._tallies_of(url):
                tally.note_content()

    def _tallies_of(self, url: str) -> list[Tally]:
        names = patterns_of(url)
        self._changed.update(names)
        return [self._tallies.setdefault(name, Tally()) for name in names]


def mark_trapped(db: Database, heads: list[list[QueuedRequest]]) -> list[list[QueuedRequest]]:
    """Give the requests that lie in a trap its name."""
    last = (each for head in heads for each in head if each.goes_last and each.kind is Kind.PAGE)
    found = trapped(db, {request.url: request.host for request in last})
    if not found:
        return heads
    return [
        [replace(each, trap=name_of(each.url)) if each.url in found else each for each in head]
        for head in heads
    ]


def trapped(db: Database, hosts: dict[str, str]) -> set[str]:
    """Those that lie in a trap. `hosts` has the host of each URL."""
    suspects = list(filter(may_be_trap, hosts))
    if not suspects:
        return set()
    tallies = _tallies(db, _patterns(suspects))
    sql = "SELECT name, barren FROM hosts WHERE name IN (?*)"
    barren = dict(db.rows(sql, list(set(hosts.values()))))
    found = set()
    for url in suspects:
        own = [tallies.get(name, Tally()) for name in patterns_of(url)]
        if lies_in_trap(url, own, barren.get(hosts[url], 0)):
            found.add(url)
    return found


def fruitful_pages(db: Database) -> int:
    """It grows whenever a pattern may have ceased to be a trap."""
    return int(db.rows("SELECT coalesce(sum(fruitful), 0) FROM patterns")[0][0])


def _stored(db: Database, hashes: set[int]) -> set[int]:
    sql = "SELECT hash FROM content WHERE hash IN (?*)"
    return {found for some in chunks(hashes) for (found,) in db.rows(sql, some)}


def _patterns(some_urls: Iterable[str]) -> set[str]:
    return {pattern for url in some_urls for pattern in patterns_of(url)}


def _tallies(db: Database, names: set[str]) -> dict[str, Tally]:
    sql = "SELECT name, fruitful, barren, streak FROM patterns WHERE name IN (?*)"
    return {name: Tally(*tally) for some in chunks(names) for name, *tally in db.rows(sql, some)}


def _may_be_new(row: Row, result: Result) -> bool:
    is_same = result.record.status == 304 or result.record.digest == result.request.digest
    return row.kind <= Kind.PAGE and not (is_same and row.has_line)


def _hashes_of(row: Row, result: Result) -> list[int]:
    if _has_other_body(result.record):
        return [hash_of(row.host, str(result.record.digest))]
    return result.fingerprint.content if result.fingerprint else []


def _has_other_body(record: Record) -> bool:
    return record.digest is not None and not record.is_html

"""Judges a host's pending results together: are their losses so many that they must be held?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from crawler.frontier import notes
from crawler.frontier.changes import Changes
from crawler.frontier.database import chunks
from crawler.frontier.frontier import Frontier
from crawler.frontier.history import expiry, pending, versions
from crawler.frontier.reader import Reader
from crawler.frontier.schema import IS_OK, QUEUED, SET_ASIDE
from crawler.models import Kind, Result, State, StoredPage
from crawler.policy import links, losses, transitions
from crawler.policy.transitions import Row
from crawler.traps import patterns

_PAGES_AT_ONCE = 50
_PENDING = f"{SET_ASIDE} AND state = {State.PENDING:d} AND host = ?"
_PAGE_KINDS = Kind.SEED, Kind.PAGE


def judge(frontier: Frontier, host: str) -> list[int]:
    """Once the host has no page left to revisit. Returns the rows whose results are to be saved."""
    reader = frontier.reader
    row_ids = [row.id for rows in reader.scan(_PENDING, host) for row in rows]
    if not row_ids or not frontier.holds_losses:
        return row_ids
    if reader.select(f"host = ? AND {QUEUED} AND state <= {State.RETRY:d} LIMIT 1", host):
        return []
    found = _Losses(reader, host, row_ids)
    held = found.reasons if found.has_many_pages() or found.has_many_items() else {}
    for some in chunks(held):
        _hold(frontier, {row.key: held[row.id] for row in reader.rows_by_id(some).values()})
    return [row_id for row_id in row_ids if row_id not in held]


def _hold(frontier: Frontier, reasons: dict[str, str]) -> None:
    def change(changes: Changes, had_conflict: bool) -> None:
        changes.load(reasons)
        for key, reason in reasons.items():
            changes[key] = transitions.held(changes[key], reason)

    frontier.commit(change)


class _Losses:
    def __init__(self, reader: Reader, host: str, row_ids: list[int]) -> None:
        self._reader, self._host, self._row_ids = reader, host, row_ids
        self._first_run = notes.REFRESH_RUN.read(reader.db)
        self.reasons: dict[int, str] = {}  # these two by row
        self._lost_items: dict[int, int] = {}
        self._lost_pages = self._new_items = 0
        bad, notices = self._bad_replies_and_notices()
        lost = bad | notices
        expired = expiry.Expiry(reader, lost)
        for row, old, result in self._pending():
            self._new_items += max(0, result.item_count - old.item_count)
            lost_items = self._items_lost_with(old, result)
            if (row.id in lost or lost_items) and not expired.has_expired(row, old):
                self.reasons[row.id] = losses.in_words(old, result, is_notice=row.id in notices)
                self._lost_pages += row.id in lost and row.kind in _PAGE_KINDS
                for row_id, count in lost_items.items():
                    self._lost_items[row_id] = max(count, self._lost_items.get(row_id, 0))

    def has_many_pages(self) -> bool:
        """Assets and sitemaps share the fate of the pages, but do not count."""
        sql = f"""SELECT count(*), count(CASE WHEN checked_in >= ? OR {SET_ASIDE} THEN 1 END)
            FROM requests WHERE host = ? AND {IS_OK} AND kind IN (?*)"""
        kinds = list(map(int, _PAGE_KINDS))
        good, checked = self._reader.db.rows(sql, self._first_run, self._host, kinds)[0]
        return losses.are_many(self._lost_pages, checked) or losses.are_all(self._lost_pages, good)

    def has_many_items(self) -> bool:
        """Items that have moved to another page of the host, as in a listing, are not lost."""
        fall, checked = sum(self._lost_items.values()) - self._new_items, 0
        if not losses.are_many(fall, 0):
            return False
        for rows in self._reader.scan(f"host = ? AND {IS_OK}", self._host):
            for row, page in self._with_pages(rows):
                before = versions.as_of(self._reader.db, page, self._first_run - 1)
                count_before = before.item_count if before else 0
                fall -= max(0, page.item_count - count_before)
                if row.checked_in >= self._first_run or row.state >= State.PENDING:
                    checked += count_before
        return losses.are_many(fall, checked)

    def _bad_replies_and_notices(self) -> tuple[set[int], set[int]]:
        bad: set[int] = set()
        alike: dict[int, dict[int, object]] = defaultdict(dict)  # by what they say, then by row
        for row, old, result in self._pending():
            if not result.record.ok:
                bad.add(row.id)
            elif result.says is not None:
                alike[result.says][row.id] = losses.identity_of(old)
        groups = (each for each in alike.values() if losses.were_different(list(each.values())))
        return bad, {row_id for group in groups for row_id in group}

    def _items_lost_with(self, old: StoredPage, result: Result) -> dict[int, int]:
        """By row: its own, and those of the pages that its handler would no longer lead to."""
        lost = {old.row_id: old.item_count - result.item_count}
        earlier, now = map(expiry.requests_of, (old.link_info, result.link_info))
        if losses.has_dropped_all_requests(old.link_info, result.link_info):
            kinds = set(map(patterns.name_of, earlier.values()))
            if kinds.isdisjoint(expiry.new_kinds(earlier, now)):
                lost = {page.row_id: page.item_count for page in self._behind(old)} | lost
        return {row_id: count for row_id, count in lost.items() if count > 0}

    def _behind(self, listing: StoredPage) -> Iterator[StoredPage]:
        keys = set(expiry.requests_of(listing.link_info))
        seen = {listing.record.key, *keys}
        while keys:
            rows = self._reader.rows_by_key(keys).values()
            keys = set()
            for row, page in self._with_pages([r for r in rows if r.each_role() == [Kind.REQUEST]]):
                yield page
                keys.update(expiry.requests_of(page.link_info))
                if page.record.redirect:
                    keys.add(links.redirected(row, page.record).key)
            keys -= seen
            seen |= keys

    def _pending(self) -> Iterator[tuple[Row, StoredPage, Result]]:
        for some in chunks(self._row_ids, _PAGES_AT_ONCE):
            results = {each.request.id: each for each in pending.read(self._reader.db, some)}
            for row, page in self._with_pages(list(self._reader.rows_by_id(some).values())):
                yield row, page, results[row.id]

    def _with_pages(self, rows: list[Row]) -> Iterator[tuple[Row, StoredPage]]:
        for some in chunks(rows, _PAGES_AT_ONCE):
            pages = self._reader.pages_of([row.id for row in some])
            yield from ((row, page) for row, page in zip(some, pages, strict=True) if page)

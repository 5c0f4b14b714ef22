"""Judges a host's pending results together: are their losses so many that they must be held?"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from crawler.frontier import notes
from crawler.frontier.changes import Changes
from crawler.frontier.database import chunks
from crawler.frontier.frontier import Frontier
from crawler.frontier.history import pending, versions
from crawler.frontier.history.expiry import Expiry
from crawler.frontier.reader import Reader
from crawler.frontier.refresh import following
from crawler.frontier.schema import IS_OK, PENDING_OR_HELD, REVISITS
from crawler.models import Kind, Result, State, StoredPage
from crawler.policy import links, losses, transitions
from crawler.policy.transitions import Row

_PAGES_AT_ONCE = 50
_PENDING = f"{PENDING_OR_HELD} AND state = {State.PENDING:d} AND host = ?"
_HELD = f"{PENDING_OR_HELD} AND state = {State.HELD:d}"
_SAMPLE = 8
_PAGE_KINDS = Kind.SEED, Kind.PAGE


def judge(frontier: Frontier, host: str) -> list[int]:
    """Once the host has no page left to revisit. Returns the rows whose results are to be saved."""
    reader = frontier.reader
    row_ids = [row.id for rows in reader.scan(_PENDING, host) for row in rows]
    if not (row_ids and frontier.refresh.losses):
        return row_ids
    if reader.select(f"host = ? AND {REVISITS} LIMIT 1", host):
        return []
    if _asks_again(frontier, frontier.refresh.losses.samples, host, row_ids):
        return []
    found = _Losses(reader, host, row_ids)
    found.leave_out_expired()
    if frontier.refresh.plan.max_age and following.check_more(
        frontier, host, found.more_to_check()
    ):
        return []
    held = found.reasons if found.are_many() else {}
    for some in chunks(held):
        _hold(frontier, {row.key: held[row.id] for row in reader.rows_by_id(some).values()})
    return [row_id for row_id in row_ids if row_id not in held]


def judge_again(frontier: Frontier) -> bool:
    """Once all hosts are done, since a listing on another may show that they have only expired."""
    losses, reader = frontier.refresh.losses, frontier.reader
    if not losses or losses.were_judged_again or not reader.counts().get("held"):
        return False
    losses.were_judged_again = True
    hosts = reader.db.rows(
        f"""SELECT DISTINCT host FROM requests AS lost WHERE {_HELD}
            AND host <> (SELECT host FROM requests WHERE id = lost.referrer)"""
    )
    for (host,) in hosts:
        for rows in reader.scan(f"{_HELD} AND host = ?", host):
            frontier.judge_again(rows, transitions.pending_again)
    return bool(hosts)


def _asks_again(
    frontier: Frontier, samples: dict[str, list[int]], host: str, row_ids: list[int]
) -> bool:
    """For what an earlier run has left pending, since the site may be back by now.

    That ends once a whole sample is still lost. If all were asked for, short runs would never
    get through them.
    """
    old = pending.from_before(frontier.db, row_ids, frontier.run)
    if not old or (host in samples and set(samples[host]) <= set(row_ids)):
        return False
    samples[host] = old[:: math.ceil(len(old) / _SAMPLE)]
    frontier.judge_again(frontier.reader.rows_by_id(samples[host]).values(), transitions.refreshed)
    return True


def _hold(frontier: Frontier, reasons: dict[str, str]) -> None:
    def change(changes: Changes, had_conflict: bool) -> None:
        changes.load(reasons)
        for key, reason in reasons.items():
            changes[key] = transitions.held(changes[key], reason)

    frontier.commit(change)


class _Loss(NamedTuple):
    reason: str
    is_page: bool  # of one that counts, and not only of items
    items: dict[int, int]  # how many, by row
    dropped_way: list[str]  # see `Expiry.dropped_way_to`


class _Losses:
    def __init__(self, reader: Reader, host: str, row_ids: list[int]) -> None:
        self._reader, self._host, self._row_ids = reader, host, row_ids
        self._first_run = notes.REFRESH_RUN.read(reader.db)
        self._losses: dict[int, _Loss] = {}  # by row
        self._new_items = 0
        bad, notices = self._bad_replies_and_notices()
        lost = bad | notices
        self._expiry = Expiry(reader, lost)
        for row, old, result in self._pending():
            self._new_items += max(0, result.item_count - old.item_count)
            items = self._items_lost_with(old, result)
            if row.id in lost or items:
                self._losses[row.id] = _Loss(
                    losses.in_words(old, result, is_notice=row.id in notices),
                    row.id in lost and row.kind in _PAGE_KINDS,
                    items,
                    self._expiry.dropped_way_to(row, old),
                )

    @property
    def reasons(self) -> dict[int, str]:
        return {row_id: loss.reason for row_id, loss in self._losses.items()}

    def leave_out_expired(self) -> None:
        dropped = {key for loss in self._losses.values() for key in loss.dropped_way}
        if not dropped:
            return
        linked: set[str] = set()
        if self.are_many():  # or else it is not worth reading all of the host
            linked = self._expiry.still_linked(dropped, self._host, self._first_run)
        for row_id, loss in list(self._losses.items()):
            if loss.dropped_way and linked.isdisjoint(loss.dropped_way):
                del self._losses[row_id]

    def are_many(self) -> bool:
        return self._has_many_pages() or self._has_many_items()

    def more_to_check(self) -> int:
        return losses.more_to_check(*self._pages())

    def _has_many_pages(self) -> bool:
        lost, checked, good = self._pages()
        return losses.are_many(lost, checked) or losses.are_all(lost, good)

    def _pages(self) -> tuple[int, int, int]:
        """Lost, checked and in all. Assets and sitemaps share the pages' fate, but do not count."""
        sql = f"""SELECT count(*), count(CASE WHEN checked_in >= ? OR {PENDING_OR_HELD} THEN 1 END)
            FROM requests WHERE host = ? AND {IS_OK} AND kind IN (?*)"""
        kinds = list(map(int, _PAGE_KINDS))
        good, checked = self._reader.db.rows(sql, self._first_run, self._host, kinds)[0]
        return sum(loss.is_page for loss in self._losses.values()), checked, good

    def _has_many_items(self) -> bool:
        """Items that have moved to another page of the host, as in a listing, are not lost."""
        lost: Counter[int] = Counter()
        for loss in self._losses.values():
            for row_id, count in loss.items.items():
                lost[row_id] = max(lost[row_id], count)
        fall, checked = lost.total() - self._new_items, 0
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
        shrunk: set[int] = set()
        alike: dict[int, dict[int, str]] = defaultdict(dict)  # by what they say, then by row
        for row, old, result in self._pending():
            if losses.has_gone_bad(old.record, result.record):
                bad.add(row.id)
            elif result.edit:
                alike[result.edit.says][row.id] = result.edit.said
                if losses.has_lost_most(result):
                    shrunk.add(row.id)
        _, checked, _ = self._pages()
        if losses.are_many(len(shrunk), checked):  # a few may be listings whose pages have expired
            bad |= shrunk
        groups = (each for each in alike.values() if losses.were_different(list(each.values())))
        return bad, {row_id for group in groups for row_id in group}

    def _items_lost_with(self, old: StoredPage, result: Result) -> dict[int, int]:
        """By row: its own, and those of the pages that its handler would no longer lead to."""
        behind = self._behind(set(losses.lost_requests(old.link_info, result.link_info)))
        lost = {page.row_id: page.item_count for page in behind}
        lost[old.row_id] = old.item_count - result.item_count
        return {row_id: count for row_id, count in lost.items() if count > 0}

    def _behind(self, keys: set[str]) -> Iterator[StoredPage]:
        seen = set(keys)
        while keys:
            rows = self._reader.rows_by_key(keys).values()
            keys = set()
            for row, page in self._with_pages([row for row in rows if row.is_only_requested]):
                yield page
                keys.update(links.asked_for_by(row, page))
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

"""Takes the items from pages that no handler asks for any more, so none is there twice.

That happens when a listing changes, a selector is mended, or a POST has a new token. Such a page
keeps its line and its reply, and is handled again if it is asked for again. One that other pages
still ask for gets its meta from those.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from crawler.frontier.database import chunks
from crawler.frontier.frontier import WITHDRAWALS_DUE, Frontier
from crawler.models import StoredPage
from crawler.policy import links, transitions
from crawler.policy.transitions import Row

_PAGES_AT_ONCE = 200


class _Requests:
    """Which pages ask for which, by their keys."""

    def __init__(self, frontier: Frontier) -> None:
        self.asked_for: dict[str, set[str]] = {}
        self.ids: dict[str, int] = {}  # of those that ask
        self.unwanted: set[str] = set()  # no chain of requests leads there from a link or a seed
        self.referrers: dict[str, int] = {}  # of the other requests: the page before in that chain
        for row, page in _pages(frontier):
            if keys := links.asked_for_by(row, page):
                self.asked_for[row.key], self.ids[row.key] = set(keys), row.id
            if row.is_only_requested:
                self.unwanted.add(row.key)
        reached = deque(key for key in self.asked_for if key not in self.unwanted)
        while reached:
            source = reached.popleft()
            for key in self.unwanted & self.asked_for.get(source, set()):
                self.unwanted.remove(key)
                self.referrers[key] = self.ids[source]
                reached.append(key)

    def has_outdated_meta(self, row: Row) -> bool:
        source = row.payload.source if row.payload and row.payload.for_handler else ""
        is_given = source not in self.unwanted and row.key in self.asked_for.get(source, ())
        return bool(source) and not is_given

    def pages_that_ask_for(self, keys: set[str]) -> list[int]:
        wanted = self.asked_for.keys() - self.unwanted
        return [self.ids[key] for key in wanted if not keys.isdisjoint(self.asked_for[key])]


def settle(frontier: Frontier) -> bool:
    """Once the queues are empty. False if there was nothing to look at."""
    due = frontier.reader.counts().get(WITHDRAWALS_DUE)
    if not due:
        return False
    requests, wanted_again, outdated = _Requests(frontier), list[Row](), list[Row]()
    for pages in chunks(_pages(frontier), _PAGES_AT_ONCE):
        with frontier.transaction() as changes:
            for row, page in pages:
                if row.key in requests.unwanted:
                    if not page.link_info.is_withdrawn:
                        changes.replace_page(page, _withdrawn(page), is_new_version=True)
                    continue
                if page.link_info.is_withdrawn:
                    wanted_again.append(row)
                if requests.has_outdated_meta(row):
                    outdated.append(row)
                if requests.referrers.get(row.key, row.referrer) != row.referrer:
                    changes.load([row.key])  # a refresh finds a request's page by it
                    changes[row.key] = replace(
                        changes[row.key], referrer=requests.referrers[row.key]
                    )
    for rows in chunks(outdated):
        frontier.judge_again(rows, lambda row, _: transitions.meta_outdated(row))
    for row_ids in chunks(requests.pages_that_ask_for({row.key for row in outdated})):
        sources = frontier.reader.rows_of(row_ids)
        frontier.judge_again(sources, lambda row, _: transitions.links_changed(row))
    for rows in chunks(wanted_again):  # last, since other workers then start on them
        frontier.judge_again(rows, transitions.replayed)
    with frontier.transaction() as changes:
        changes.count(WITHDRAWALS_DUE, -due)
    return True


def _withdrawn(page: StoredPage) -> StoredPage:
    without = replace(page, link_info=replace(page.link_info, is_withdrawn=True), items=None)
    if page.record.change is not UNSET:
        without.record, without.is_not_due = replace(page.record, change="gone"), False
    return without


def _pages(frontier: Frontier) -> Iterator[tuple[Row, StoredPage]]:
    for pages in chunks(frontier.reader.all_pages(), _PAGES_AT_ONCE):
        rows = frontier.reader.rows_of([page.row_id for page in pages])
        yield from zip(rows, pages, strict=True)

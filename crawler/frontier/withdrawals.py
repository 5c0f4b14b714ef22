"""Takes the items from pages that no handler asks for any more, so none is there twice.

That happens when a listing changes, a selector is mended, or a POST has a new token. Such a page
keeps its line and its reply, and is handled again if it is asked for again.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from crawler.frontier.database import chunks
from crawler.frontier.frontier import WITHDRAWALS_DUE, Frontier
from crawler.models import Kind, StoredPage
from crawler.policy import links, transitions
from crawler.policy.transitions import Row

_PAGES_AT_ONCE = 200


def settle(frontier: Frontier) -> bool:
    """Once the queues are empty. False if there was nothing to look at."""
    due = frontier.reader.counts().get(WITHDRAWALS_DUE)
    if not due:
        return False
    unwanted, wanted_again = _unwanted(frontier), []
    for pages in chunks(_pages(frontier), _PAGES_AT_ONCE):
        back = [
            row for row, page in pages if page.link_info.is_withdrawn and row.key not in unwanted
        ]
        wanted_again += back
        gone = [
            page for row, page in pages if row.key in unwanted and not page.link_info.is_withdrawn
        ]
        with frontier.transaction() as changes:
            for page in gone:
                info = replace(page.link_info, is_withdrawn=True)
                without = replace(page, link_info=info, items=None)
                changes.replace_page(page, without, is_new_version=bool(page.items))
    for rows in chunks(wanted_again):  # last, since other workers then start on them
        frontier.judge_again(rows, transitions.replayed)
    with frontier.transaction() as changes:
        changes.count(WITHDRAWALS_DUE, -due)
    return True


def _unwanted(frontier: Frontier) -> set[str]:
    """The keys of the requests to which no chain of requests leads from another kind of page."""
    leads_to: dict[str, list[str]] = {}
    reached = []
    for row, page in _pages(frontier):
        keys = [wanted.key for wanted in page.link_info.requests]
        if page.record.redirect:
            keys.append(links.redirected(row, page.record).key)
        if row.each_role() == [Kind.REQUEST]:
            leads_to[row.key] = keys
        else:
            reached += keys
    while reached:
        reached += leads_to.pop(reached.pop(), ())
    return set(leads_to)


def _pages(frontier: Frontier) -> Iterator[tuple[Row, StoredPage]]:
    for pages in chunks(frontier.reader.all_pages(), _PAGES_AT_ONCE):
        rows = frontier.reader.rows_by_id(page.row_id for page in pages)
        yield from ((rows[page.row_id], page) for page in pages)

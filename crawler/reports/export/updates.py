"""What a reader that has an export as of one run needs, to have the present one.

It is not the net change: the reader may have exported while a later run was under way, and so may
have any version since.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from crawler.frontier.history import versions
from crawler.models import Change, Record, StoredPage
from crawler.policy import revisit
from crawler.reports.export.selection import Selection


def change_of(selection: Selection, page: StoredPage) -> Change:
    assert selection.since is not None
    if revisit.is_gone(page):
        return "gone"
    return "changed" if versions.as_of(selection.source.db, page, selection.since) else "new"


def removed_lines(
    selection: Selection, was_exported: Callable[[StoredPage], object] = lambda page: True
) -> Iterator[Record]:
    """The last line of each URL that has none any more."""
    assert selection.since is not None
    pages = versions.of_removed_lines(selection.source.db, selection.since)
    lines = {page.row_id: page.record for page in pages if was_exported(page)}
    return (record for record in lines.values() if selection.has(record.url))


def had_items(selection: Selection, page: StoredPage) -> bool:
    assert selection.since is not None
    earlier = versions.since(selection.source.db, page.row_id, selection.since)
    return any(version.items for version in earlier)


def name_of(record: Record) -> dict[str, object]:
    """Several POSTs may have one URL."""
    return {"url": record.url} | ({"request": record.request} if record.request else {})


def gone(record: Record) -> dict[str, object]:
    return name_of(record) | {"change": "gone"}

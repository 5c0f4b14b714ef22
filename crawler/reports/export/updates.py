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
    source, since = selection.source, selection.since
    was_allowed = selection.allows(source.signals.refuses(page.record.url, since))
    return "changed" if was_allowed and versions.as_of(source.db, page, since) else "new"


def is_news(selection: Selection, page: StoredPage) -> bool:
    """For a form without `refuses`: it has a new version, or its site has lifted a refusal."""
    assert selection.since is not None
    return page.run > selection.since or not all(
        map(selection.allows, selection.earlier_refuses(page))
    )


def newly_refused(selection: Selection) -> Iterator[StoredPage]:
    pages = selection.refused_pages()
    return (page for page in pages if any(map(selection.allows, selection.earlier_refuses(page))))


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

"""What the last refresh has changed."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from crawler.errors import ConfigError
from crawler.frontier import notes, versions
from crawler.models import Change, Record, StoredPage
from crawler.policy.revisit import NEWS
from crawler.reports.changes.contents import content_of
from crawler.reports.explain import find_row
from crawler.reports.source import Source

_MOST_LINES = 20_000  # comparing more can take minutes


@dataclass(frozen=True)
class Difference:
    url: str
    change: Change
    lines: list[str]  # of a changed page: a unified diff, or a sentence where there can be none


def differences(source: Source, url: str | None) -> Iterator[Difference]:
    if not notes.REFRESH.read(source.db):
        raise ConfigError("this crawl has not been refreshed; run its command with --refresh")
    pages = source.pages()
    if url is not None:
        row = find_row(source, url)
        if not (page := source.page(row) if row else None):
            raise ConfigError("the crawl has no page at that URL; explain says why")
        pages = iter([page])
    for page in pages:
        if (change := page.record.change) and change in NEWS:
            lines = _compare(source, page) if change == "changed" else []
            yield Difference(page.record.url, change, lines)


def _compare(source: Source, new: StoredPage) -> list[str]:
    old = versions.latest(source.db, new.row_id)
    if old is None:
        return ["Its earlier version was not kept."]
    sizes = f"{old.record.size or 0:,} bytes before, {new.record.size or 0:,} now."
    contents = [content_of(source, page) for page in (old, new)]
    if any(content and len(content) > _MOST_LINES for content in contents):
        return [f"It is too long to compare: {sizes}"]
    if None in contents:
        contents = [[], []]
    before, after = (
        _facts(page.record) + (content or [])
        for page, content in zip((old, new), contents, strict=True)
    )
    dates = old.record.fetched_at, new.record.fetched_at
    lines = list(difflib.unified_diff(before, after, "before", "after", *dates, lineterm=""))
    if lines:
        return lines
    if old.record.has_body and not (source.document(old) and source.document(new)):
        return [f"The archive does not have both versions: {sizes}"]
    return [f"Its bytes differ: {sizes}"]


def _facts(record: Record) -> list[str]:
    facts = {"status": record.status, "redirect": record.redirect, "title": record.title}
    return [f"{name}: {value}" for name, value in facts.items() if value]

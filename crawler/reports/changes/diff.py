"""The net change of a crawl's pages and items since one of its runs."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from crawler.errors import ConfigError
from crawler.frontier import notes
from crawler.frontier.history import versions
from crawler.models import Change, Kind, Record, StoredPage
from crawler.policy import revisit
from crawler.reports.changes.contents import content_of
from crawler.reports.changes.past import checked_run
from crawler.reports.explain import find_row
from crawler.reports.source import Source
from crawler.settings.config import check_pattern

_MOST_LINES = 20_000  # comparing more can take minutes


@dataclass(frozen=True)
class Difference:
    url: str
    change: Change
    lines: list[str]  # a unified diff, or a sentence where there can be none


def differences(
    source: Source, url: str | None, since: int | None, match: str | None
) -> Iterator[Difference]:
    """Without `since`, from the start of the last refresh."""
    if since is not None:
        run = checked_run(source, since, "since")
    elif notes.REFRESH.read(source.db):
        run = notes.NEWS_RUN.read(source.db) - 1
    else:
        raise ConfigError("this crawl has not been refreshed; run its command with --refresh")
    pattern = check_pattern(match) if match else re.compile("")
    comparison = _Comparison(source, run, shows_feeds=url is not None or bool(match))
    for page in source.pages_since(run) if url is None else [_page_at(source, url)]:
        if page.run > run and pattern.search(page.record.url):
            yield from filter(None, [comparison.of(page)])


def _page_at(source: Source, url: str) -> StoredPage:
    row = find_row(source, url)
    if not (page := source.page(row) if row else None):
        raise ConfigError("the crawl has no page at that URL; explain says why")
    return page


class _Comparison:
    def __init__(self, source: Source, run: int, *, shows_feeds: bool) -> None:
        self._source, self._run, self._shows_feeds = source, run, shows_feeds
        self._migrated_run = notes.MIGRATED_RUN.read(source.db)

    def of(self, new: StoredPage) -> Difference | None:
        old = versions.as_of(self._source.db, new, self._run)
        if not self._shows_feeds and (
            new.is_feed or (old and old.is_feed)
        ):  # they change with any page
            return None
        if not (self._shows_feeds or new.record.ok) and self._is_guessed_sitemap(new):
            return None
        if old is None:
            return self._without_earlier_version(new)
        if old.run < self._migrated_run == new.run:
            old.items = new.items  # those of old versions were not kept
        change = revisit.change_between(old, new, is_same=False)
        if change == "gone" and new.link_info.is_withdrawn:
            return Difference(new.record.url, change, [f"-{line}" for line in _items(old)])
        if change != "changed":
            return None if change == "same" else Difference(new.record.url, change, [])
        lines = self._lines(old, new)
        return Difference(new.record.url, change, lines) if lines else None

    def _is_guessed_sitemap(self, page: StoredPage) -> bool:
        return self._source.rows_by_id([page.row_id])[page.row_id].kind is Kind.SITEMAP

    def _without_earlier_version(self, page: StoredPage) -> Difference | None:
        url, change, is_gone = page.record.url, page.record.change, revisit.is_gone(page)
        if self._run and page.run == self._migrated_run and change != "new":
            if is_gone:
                return Difference(url, "gone", [])
            if change == "changed":
                return Difference(url, change, ["Its earlier version was not kept."])
        earlier = versions.since(self._source.db, page.row_id, self._run)
        if is_gone and any(each.record.ok for each in earlier):
            return None  # it has come and gone
        return Difference(url, "new", [])

    def _lines(self, old: StoredPage, new: StoredPage) -> list[str]:
        """Empty if the two say the same."""
        contents, remark = self._contents(old, new)
        before, after = (
            [*_facts(page.record), *content, *_items(page)]
            for page, content in zip((old, new), contents, strict=True)
        )
        sizes = f"{old.record.size or 0:,} bytes before, {new.record.size or 0:,} now."
        if before != after and max(len(before), len(after)) > _MOST_LINES:
            return [f"It is too long to compare: {sizes}"]
        dates = old.record.fetched_at, new.record.fetched_at
        lines = list(difflib.unified_diff(before, after, "before", "after", *dates, lineterm=""))
        return [*lines, f"{remark}: {sizes}"] if remark else lines

    def _contents(self, old: StoredPage, new: StoredPage) -> tuple[list[list[str]], str | None]:
        """With a remark, if they differ in a way that cannot be shown."""
        is_same_body = (old.record.digest, old.record.size) == (new.record.digest, new.record.size)
        if is_same_body and not (old.rendering or new.rendering):
            return [[], []], None
        before, after = content_of(self._source, old), content_of(self._source, new)
        if before is None or after is None:
            digest = old.link_info.content_digest
            is_same = digest is not None and digest == new.link_info.content_digest
            return [[], []], None if is_same else "The archive does not have both versions"
        is_unread = old.record.ok and new.record.ok and not new.record.digest
        return [before, after], "Its body was not read" if is_unread else None


def _facts(record: Record) -> list[str]:
    facts = {"status": record.status, "redirect": record.redirect, "error": record.error}
    return [f"{name}: {value}" for name, value in facts.items() if value]


def _items(page: StoredPage) -> list[str]:
    return [f"item: {line.decode()}" for line in (page.items or b"").splitlines()]

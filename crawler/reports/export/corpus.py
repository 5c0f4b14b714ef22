"""Which pages a Markdown export keeps. They wait in a temporary database, so memory stays flat."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator

from crawler import urls
from crawler.models import Record, StoredPage, digest_of
from crawler.policy import redirects
from crawler.reports.links.graph import MARKDOWN_LINK_TARGET, is_sitemap
from crawler.reports.source import Source

# Why a page is left out, as it stands after a number of pages.
NOINDEX = "marked noindex"
CANONICAL = "whose canonical page holds the same text"
DUPLICATE = "with the same Markdown as another"
MOVED = "leading straight to another"
UNREADABLE = "whose content could not be read"

_MOST = 2 / 3  # of a page's text


class Corpus:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._noindex_sites: set[str] = set()
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            "CREATE TABLE listed (url PRIMARY KEY);"
            "CREATE TABLE pages (url PRIMARY KEY, name, head, markdown, digest, canonical, site,"
            " is_noindex, moves_to, rank, reason, detail);"
        )

    def survey(self, page: StoredPage) -> None:
        """For every page of the crawl, whether or not it is exported."""
        record = page.record
        if record.noindex and record.is_html and self._source.is_seed(record.url):
            self._noindex_sites.add(urls.site_of(urls.origin_of(record.url)))
        if is_sitemap(page, self._source):
            ends = (redirects.end_of(url, self._source.redirect_of) for url in record.links)
            self._db.executemany("INSERT OR IGNORE INTO listed VALUES (?)", zip(ends))

    def add(self, page: StoredPage, record: Record, name: str, head: str) -> None:
        """`record` has its Markdown, and `head` is its front matter."""
        url, markdown, info = record.unique_url, record.markdown or "", page.link_info
        canonical = record.canonical and redirects.end_of(
            record.canonical, self._source.redirect_of
        )
        if canonical in (record.url, urls.without_route(record.url)):  # routes share one <head>
            canonical = None
        own_anchors = markdown.replace(f"({urls.without_route(record.url)}#", "(#")
        content = own_anchors or record.title or ""  # a title may be all that a page has
        rank = f"{canonical is not None:d}{'?' in url:d}{len(url):05}"  # the least is preferred
        self._db.execute(
            "INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
            (
                url, name, head, markdown, digest_of(content.encode()), canonical,
                urls.site_of(urls.origin_of(url)), record.noindex and not info.was_indexable,
                info.moves_to if len(markdown) < 500 else None, rank,
            ),
        )  # fmt: skip

    def thin_out(self) -> None:
        self._leave_out_noindex()
        self._leave_out_moved()
        self._leave_out_copies_of_canonicals()
        self._leave_out_duplicates()

    def kept(self) -> Iterator[tuple[str, str, str]]:
        """Each file's name, front matter and Markdown."""
        return self._db.execute("SELECT name, head, markdown FROM pages WHERE reason IS NULL")

    def left_out(self) -> Iterator[tuple[str, str, str | None]]:
        """Each URL with the reason, and the page that stands for it."""
        return self._db.execute("SELECT url, reason, detail FROM pages WHERE reason IS NOT NULL")

    def close(self) -> None:
        self._db.close()

    def _leave_out_noindex(self) -> None:
        sql = "SELECT url, site FROM pages WHERE is_noindex AND url NOT IN listed"
        for url, site in self._db.execute(sql).fetchall():
            if site not in self._noindex_sites:
                self._leave_out(url, NOINDEX, None)

    def _leave_out_moved(self) -> None:
        sql = "SELECT url, moves_to FROM pages WHERE moves_to <> url AND reason IS NULL"
        for url, target in self._db.execute(sql).fetchall():
            if self._source.page_at(target):
                self._leave_out(url, MOVED, target)

    def _leave_out_copies_of_canonicals(self) -> None:
        """Many sites name their front page as canonical everywhere, so the texts are compared."""
        sql = "SELECT url, canonical FROM pages WHERE canonical IS NOT NULL AND reason IS NULL"
        for url, canonical in self._db.execute(sql).fetchall():
            own, theirs = self._phrases_of(url), self._phrases_of(canonical)
            if own and len(own & theirs) > _MOST * len(own):
                self._leave_out(url, CANONICAL, canonical)

    def _leave_out_duplicates(self) -> None:
        sql = (
            "SELECT url, first_value(url) OVER (PARTITION BY digest ORDER BY rank, rowid) AS first"
            " FROM pages WHERE reason IS NULL"
        )
        for url, first in self._db.execute(f"SELECT * FROM ({sql}) WHERE url <> first").fetchall():
            self._leave_out(url, DUPLICATE, first)

    def _phrases_of(self, url: str) -> set[tuple[str, ...]]:
        """Each three words in a row. Nothing, if the page is not kept."""
        sql = "SELECT markdown FROM pages WHERE url = ? AND reason IS NULL"
        found = self._db.execute(sql, (url,)).fetchone()
        words = re.findall(r"\w+", MARKDOWN_LINK_TARGET.sub("", found[0])) if found else []
        return set(zip(words, words[1:], words[2:], strict=False))

    def _leave_out(self, url: str, reason: str, detail: str | None) -> None:
        sql = "UPDATE pages SET reason = ?, detail = ? WHERE url = ?"
        self._db.execute(sql, (reason, detail, url))

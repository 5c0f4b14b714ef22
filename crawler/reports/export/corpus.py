"""Which pages a Markdown export keeps. They wait in a temporary database, so memory stays flat."""

from __future__ import annotations

import functools
import json
import sqlite3
from collections.abc import Iterator
from itertools import starmap

from crawler import urls
from crawler.models import Record, StoredPage, digest_of
from crawler.policy import redirects
from crawler.reports.export import lists
from crawler.reports.export.texts import Text, is_copy
from crawler.reports.links.graph import is_sitemap
from crawler.reports.source import Source

# Why a page is left out, as it stands after a number of pages.
NOINDEX = "marked noindex"
CANONICAL = "whose canonical page holds the same text"
DUPLICATE = "with the same Markdown as another"
LIST = "listing only excerpts of other pages"
MOVED = "leading straight to another"
WITHDRAWN = "that no handler asks for any more"
UNREADABLE = "whose content could not be read"

_LONGEST_NOTICE = 500  # characters of a page that says that it has moved
_TEXTS_AT_HAND = 16
_WITH_CANONICAL = (
    "JOIN pages AS original ON original.url = copy.canonical"
    " WHERE copy.title IN ('', original.title)"
    " AND (copy.description IS NULL OR copy.description = original.description)"
)


class Corpus:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._noindex_sites: set[str] = set()
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            "CREATE TABLE listed (url PRIMARY KEY);"
            "CREATE TABLE pages (url PRIMARY KEY, title, description, names, digest, canonical,"
            " site, is_noindex, moves_to, rank);"
            "CREATE TABLE texts (url PRIMARY KEY, markdown);"
            "CREATE TABLE may_be_copies (url PRIMARY KEY, says);"  # and their originals
            "CREATE TABLE left_out (url PRIMARY KEY, reason, stand_in);"
            "CREATE TABLE quoted (url PRIMARY KEY, date);"  # by a list that is left out
            "CREATE VIEW kept AS SELECT rowid AS id, * FROM pages"
            " WHERE url NOT IN (SELECT url FROM left_out);"
        )

    def survey(self, page: StoredPage) -> None:
        """For every page of the crawl, whether or not it is exported."""
        record = page.record
        if record.noindex and record.is_html and self._source.is_seed(record.url):
            self._noindex_sites.add(urls.site_of(urls.origin_of(record.url)))
        if is_sitemap(page, self._source):
            ends = map(self._end_of, record.links)
            self._db.executemany("INSERT OR IGNORE INTO listed VALUES (?)", zip(ends))

    def add(self, page: StoredPage, record: Record) -> None:
        """`record` has its Markdown."""
        url, markdown, info = record.unique_url, record.markdown or "", page.link_info
        canonical = record.canonical and self._end_of(record.canonical)
        if canonical in (record.url, urls.without_route(record.url)):  # routes share one <head>
            canonical = None
        title, description = record.title or "", record.description
        own_anchors = markdown.replace(f"({urls.without_route(record.url)}#", "(#")
        digest = digest_of(json.dumps([title, description, own_anchors]).encode())
        rank = f"{canonical is not None:d}{'?' in url:d}{len(url):05}"  # the least is preferred
        moves_to = info.moves_to if len(markdown) < _LONGEST_NOTICE else None
        self._db.execute(
            "INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                url, title, description, "\n".join(Text(url, title, markdown).names), digest,
                canonical, urls.site_of(urls.origin_of(url)),
                record.noindex and not info.was_indexable, moves_to and self._end_of(moves_to),
                rank,
            ),
        )  # fmt: skip
        self._db.execute("INSERT INTO texts VALUES (?, ?)", (url, markdown))
        if info.is_withdrawn:
            self._leave_out(url, WITHDRAWN, None)

    def find_possible_copies(self) -> None:
        """Once all are added. These are worth a closer look, which takes another parse."""
        self._db.execute(
            "INSERT INTO may_be_copies (url)"
            " SELECT url FROM pages WHERE digest IN"
            " (SELECT digest FROM pages GROUP BY digest HAVING count(*) > 1)"
            f" UNION SELECT copy.url FROM pages AS copy {_WITH_CANONICAL}"
            f" UNION SELECT original.url FROM pages AS copy {_WITH_CANONICAL}"
        )

    def may_be_copy(self, url: str) -> bool:
        return self._value("SELECT url FROM may_be_copies WHERE url = ?", url) is not None

    def note_all_it_says(self, url: str, lines: list[str]) -> None:
        self._db.execute("UPDATE may_be_copies SET says = ? WHERE url = ?", ("\n".join(lines), url))

    def thin_out(self) -> None:
        """A page goes only in favour of pages that are still kept, so no two go for each other."""
        self._leave_out_noindex()
        self._leave_out_moved()
        self._leave_out_lists()
        self._leave_out_copies_of_canonicals()
        self._leave_out_duplicates()

    def has(self, url: str) -> bool:
        return self._value("SELECT url FROM kept WHERE url = ?", url) is not None

    def markdown_of(self, url: str) -> str | None:
        """None, if the page is not kept."""
        sql = "SELECT markdown FROM texts WHERE url = ? AND url NOT IN (SELECT url FROM left_out)"
        return self._value(sql, url)

    def date_of(self, url: str) -> str | None:
        """As a list that is left out gave it."""
        return self._value("SELECT date FROM quoted WHERE url = ?", url)

    def left_out(self) -> Iterator[tuple[str, str, str | None]]:
        """Each URL with the reason, and the page that stands for it."""
        sql = (
            "SELECT url, reason, stand_in FROM pages JOIN left_out USING (url) ORDER BY pages.rowid"
        )
        for url, reason, stand_in in self._db.execute(sql):
            yield url, reason, stand_in and self._standing_for(stand_in)

    def close(self) -> None:
        self._db.close()

    def _leave_out_noindex(self) -> None:
        """Not if its site's seed says so too, a sitemap lists it, or it once did not say so."""
        sql = "SELECT url, site FROM pages WHERE is_noindex AND url NOT IN listed"
        for url, site in self._db.execute(sql):
            if site not in self._noindex_sites:
                self._leave_out(url, NOINDEX, None)

    def _leave_out_moved(self) -> None:
        sql = "SELECT url, moves_to FROM kept WHERE moves_to IS NOT NULL"
        for url, target in self._db.execute(sql):
            page = self._source.page_at(target)
            if page and page.record.ok and self._standing_for(target) != url:
                self._leave_out(url, MOVED, target)

    def _leave_out_lists(self) -> None:
        # Many lists quote the same few pages.
        text_at = functools.lru_cache(_TEXTS_AT_HAND)(self._linked_text)
        for (url,) in self._db.execute("SELECT url FROM kept"):
            page = self._text(url)
            if not page or self._value("SELECT url FROM quoted WHERE url = ?", url):
                continue
            dates = lists.quoted_pages(page, text_at, self._linked_names)
            if dates and url not in dates and all(starmap(self._can_stand, dates.items())):
                self._leave_out(url, LIST, None)
                for quoted, date in dates.items():
                    self._note_quoted(quoted, date)

    def _leave_out_copies_of_canonicals(self) -> None:
        """Many sites name their front page as canonical everywhere, so the texts are compared."""
        sql = f"SELECT copy.url, original.url FROM kept AS copy {_WITH_CANONICAL}"
        for url, canonical in self._db.execute(sql):
            page, original = self._text(url), self._text(self._standing_for(canonical))
            if not (page and original) or original.url == url:
                continue
            if is_copy(page, original) and not self._says_more(url, original.url):
                self._leave_out(url, CANONICAL, original.url)

    def _leave_out_duplicates(self) -> None:
        """A page that says more than the first with its Markdown may have copies of its own."""
        for alike in ("digest", "digest, says"):
            sql = (
                f"SELECT url, first_value(url) OVER (PARTITION BY {alike} ORDER BY rank, id)"
                " AS first FROM kept JOIN may_be_copies USING (url)"
            )
            for url, first in self._db.execute(f"SELECT * FROM ({sql}) WHERE url <> first"):
                if not self._says_more(url, first):
                    self._leave_out(url, DUPLICATE, first)

    def _says_more(self, url: str, original: str) -> bool:
        """Beside its Markdown. That is all there is of a PDF, or of a page without its body."""
        sql = "SELECT says FROM may_be_copies WHERE url = ?"
        own, theirs = self._value(sql, url), self._value(sql, original)
        if own is None or theirs is None:
            return False
        return not set(own.splitlines()) <= set(theirs.splitlines())

    def _leave_out(self, url: str, reason: str, stand_in: str | None) -> None:
        if stand_in and (date := self.date_of(url)):
            if not self._can_stand(stand_in, date):
                return
            self._note_quoted(stand_in, date)
        self._db.execute("INSERT INTO left_out VALUES (?, ?, ?)", (url, reason, stand_in))

    def _can_stand(self, url: str, date: str | None) -> bool:
        """A file has room for one date."""
        return self.has(url) and (not date or self.date_of(url) in (None, date))

    def _note_quoted(self, url: str, date: str | None) -> None:
        sql = "INSERT OR REPLACE INTO quoted VALUES (?, ?)"
        self._db.execute(sql, (url, date or self.date_of(url)))

    def _standing_for(self, url: str) -> str:
        """Itself, unless it is left out in favour of another."""
        while stand_in := self._value("SELECT stand_in FROM left_out WHERE url = ?", url):
            url = stand_in
        return url

    def _text(self, url: str) -> Text | None:
        markdown = self.markdown_of(url)
        if markdown is None:
            return None
        return Text(url, self._value("SELECT title FROM pages WHERE url = ?", url) or "", markdown)

    def _linked_text(self, link: str) -> Text | None:
        return self._text(self._end_of(link))

    def _linked_names(self, link: str) -> set[str]:
        names = self._value("SELECT names FROM pages WHERE url = ?", self._end_of(link))
        return set(names.split("\n")) if names else set()

    def _end_of(self, url: str) -> str:
        return redirects.end_of(url, self._source.redirect_of)

    def _value(self, sql: str, url: str) -> str | None:
        found = self._db.execute(sql, (url,)).fetchone()
        return found[0] if found else None

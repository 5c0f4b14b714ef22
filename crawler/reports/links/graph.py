"""Every URL of a crawl and the links between them, in memory. A URL's number is its index."""

from __future__ import annotations

import hashlib
import re
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec import UNSET

from crawler import limits, urls
from crawler.models import Kind, Record, StoredPage
from crawler.policy.robots import Robots
from crawler.policy.transitions import Row
from crawler.reports.source import Source

MARKDOWN_LINK_TARGET = re.compile(r"\]\([^\s)]*\)")


@dataclass(slots=True)
class Node:
    row: Row
    record: Record | None = None  # without its links and content; None if it was not fetched
    links: array[int] = field(default_factory=lambda: array("I"))  # in order, and not to itself
    redirect: int | None = None
    is_sitemap: bool = False
    is_absent_sitemap: bool = False  # the crawl only guessed that one might be here
    is_refresh: bool = False  # its <meta> refresh is as good as a redirect
    content_hash: bytes | None = None
    depth: int | None = None  # None if no path of links leads to it from a seed
    links_in: int = 0  # from pages, not from sitemaps

    @property
    def is_page(self) -> bool:
        """It is a good HTML page within the scope."""
        if not self.record or self.row.kind is Kind.OUTSIDE:
            return False
        if self.is_sitemap or self.is_absent_sitemap:
            return False
        return self.record.ok and self.record.is_html

    @property
    def has_failed(self) -> bool:
        return bool(self.record and (self.record.error or (self.record.status or 0) >= 400))


class Graph:
    """The URLs that were fetched come first."""

    def __init__(self, source: Source) -> None:
        rows = sorted(source.all_rows(), key=lambda row: not row.has_line)
        self.nodes = [Node(row) for row in rows]
        self._by_url = {row.url: n for n, row in enumerate(rows) if row.method == "GET"}
        self._by_key = {row.key: n for n, row in enumerate(rows) if row.payload}
        by_id = {row.id: n for n, row in enumerate(rows)}
        for page in source.all_pages():
            if page.row_id in by_id:  # a running crawl may have added it since
                self._add_page(by_id[page.row_id], page, source)
        self._count_links_in()
        self._mark_absent_sitemaps(source)
        seeds = [n for n, node in enumerate(self.nodes) if node.row.kind is Kind.SEED]
        for number, depth in self.depths_from(seeds).items():
            self.nodes[number].depth = depth

    def number_of(self, url: str | None) -> int | None:
        return self._by_url.get(url or "")

    def redirects_from(self, number: int) -> list[int]:
        """Where a URL leads, hop by hop. A loop ends with the first URL that comes round again."""
        path = [number]
        while (target := self.nodes[path[-1]].redirect) is not None:
            is_loop = target in path
            path.append(target)
            if is_loop or len(path) > limits.REDIRECTS + 1:
                break
        return path[1:]

    def end_of(self, number: int) -> int:
        hops = self.redirects_from(number)
        return hops[-1] if hops else number

    def depths_from(self, starts: Iterable[int]) -> dict[int, int]:
        """Of all that links lead to. The crawl's own depths put all that a sitemap lists at 1."""
        depths: dict[int, int] = {}
        queue: deque[int] = deque()

        def reach(number: int, depth: int) -> None:
            for each in (number, *self.redirects_from(number)):  # a redirect is not a link
                if each not in depths:
                    depths[each] = depth
                    queue.append(each)

        for number in starts:
            reach(number, 0)
        while queue:
            number = queue.popleft()
            if not self.nodes[number].is_sitemap:
                for target in self.nodes[number].links:
                    if target not in depths:
                        reach(target, depths[number] + 1)
        return depths

    def _add_page(self, number: int, page: StoredPage, source: Source) -> None:
        node, record, info = self.nodes[number], page.record, page.link_info
        targets = set(map(self._by_url.get, [*_links_of(page), *info.assets]))
        targets.update(
            self._by_key.get(request.key, self._by_url.get(request.url))
            for request in info.requests
        )
        node.links.extend(sorted(n for n in targets if n is not None and n != number))
        node.record = record
        node.redirect = self.number_of(record.redirect)
        node.is_sitemap = is_sitemap(page, source)
        node.is_refresh = info.moves_to not in (None, record.url)
        if node.is_page:
            node.content_hash = _content_hash(page, source)
        record.links = []
        record.text = record.markdown = record.data = record.structured = UNSET

    def _count_links_in(self) -> None:
        counts = [0] * len(self.nodes)
        for node in self.nodes:
            if not node.is_sitemap:
                for target in node.links:
                    counts[target] += 1
        for node, count in zip(self.nodes, counts, strict=True):
            node.links_in = count

    def _mark_absent_sitemaps(self, source: Source) -> None:
        """Where robots.txt names no sitemap, /sitemap.xml is tried. A site need not have it."""
        for number, node in enumerate(self.nodes):
            if not _is_only_a_sitemap(node) or node.row.referrer or node.row.hops:
                continue
            file = source.robots_file(urls.origin_of(node.row.url))
            if file and any(Robots(file.text, source.settings["user_agent"]).sitemaps):
                continue
            way = [self.nodes[each] for each in (number, *self.redirects_from(number))]
            status = way[-1].record.status if way[-1].record else None
            if status and status < 500 and status != 429 and not way[-1].is_sitemap:
                for each in filter(_is_only_a_sitemap, way):
                    each.is_absent_sitemap = True


def _is_only_a_sitemap(node: Node) -> bool:
    return node.row.roles == 1 << Kind.SITEMAP


def targets_of(page: StoredPage) -> Iterator[str]:
    """The URLs of its links, its assets and its handler's requests."""
    yield from _links_of(page)
    yield from page.link_info.assets
    yield from (request.url for request in page.link_info.requests)


def is_sitemap(page: StoredPage, source: Source) -> bool:
    if page.link_info.is_sitemap:
        return True
    # Format 1 did not mark sitemaps. Many sites answer /sitemap.xml with an ordinary page.
    if page.record.is_html or not page.record.links:
        return False
    row = source.row(page.record.url)
    return row is not None and row.kind is Kind.SITEMAP


def _links_of(page: StoredPage) -> list[str]:
    only_named = set(page.link_info.only_named)
    return [link for link in page.record.links if link not in only_named]


def _content_hash(page: StoredPage, source: Source) -> bytes | None:
    """Equal for two pages with the same content. None if there is nothing to compare by."""
    record = page.record
    # A copy at another address has other targets for its relative links.
    text = record.text or MARKDOWN_LINK_TARGET.sub("]", record.markdown or "")
    if any(map(str.isalnum, text)):
        content = text.encode()
    elif record.rendered:  # its digest is that of the shell, which all such pages share
        rendered = source.rendered(page)
        content = rendered[1] if rendered else b""
    else:
        content = (record.digest or "").encode()
    return hashlib.sha256(content).digest() if content else None

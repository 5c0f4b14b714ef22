"""What a site's owner may want to fix, apart from broken links."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from crawler import urls
from crawler.models import Kind, Record, State
from crawler.reports.links.graph import Graph, Node
from crawler.reports.plain import count
from crawler.traps.nesting import NESTING

Entry = tuple[int, str]  # a URL's number, and a note on it

_NO_SITEMAP = "No sitemap was read. To compare the site with its sitemap, crawl with `--sitemaps`."
_NOTE_LENGTH = 300


@dataclass
class Check:
    name: str
    title: str
    about: str
    entries: list[Entry]
    is_grouped: bool = False  # entries with the same note belong together
    not_run: str | None = None  # why not


def audit(graph: Graph, settings: dict[str, Any]) -> list[Check]:
    site = _Site(graph)
    no_sitemap = None if site.listed else site.why_no_sitemap(settings)
    no_orphans = no_sitemap or site.why_orphans_are_unknown()
    no_unlisted = no_sitemap or site.why_unlisted_are_unknown()
    return [
        Check(
            "canonicals",
            "Canonicals that lead to an error or a redirect",
            "A canonical URL should answer 200 itself." + site.canonicals_not_fetched(),
            _sorted_into_groups(site.bad_canonicals()),
            is_grouped=True,
        ),
        Check(
            "chains",
            "Redirect chains and loops",
            "Each of these takes two or more redirects, or never arrives.",
            list(site.redirect_chains()),
        ),
        Check(
            "no-title",
            "Pages without a title",
            "These HTML pages have no <title>, or an empty one.",
            [(n, "") for n, record in site.own_pages() if not record.title],
        ),
        Check(
            "same-title",
            "Pages with a duplicate title",
            "A page that names another of its group as canonical is not counted.",
            site.duplicate_titles(),
            is_grouped=True,
        ),
        Check(
            "same-content",
            "Pages with duplicate content",
            "They have the same text, where the crawl stored it, or else the same bytes."
            " A page that names another of its group as canonical is not counted.",
            site.duplicate_content(),
            is_grouped=True,
        ),
        Check(
            "noindex",
            "Pages marked noindex",
            "They ask search engines not to list them.",
            [(n, "") for n, record in site.pages.items() if record.noindex],
        ),
        Check(
            "orphans",
            "Sitemap pages that no path of links leads to",
            "A sitemap lists them, but a reader cannot get to them by following links."
            + site.pages_not_read(),
            [] if no_orphans else site.orphans(),
            not_run=no_orphans,
        ),
        Check(
            "unlisted",
            "Linked pages that the sitemap lacks",
            "No sitemap that was read lists them."
            " Pages that say noindex or name another canonical are not counted.",
            [] if no_unlisted else site.unlisted(),
            not_run=no_unlisted,
        ),
        Check(
            "bad-listed",
            "Sitemap URLs that fail, redirect or say noindex",
            "A sitemap should list only pages that can be indexed.",
            _sorted_into_groups(site.badly_listed()),
            is_grouped=True,
            not_run=no_sitemap,
        ),
        Check(
            "traps",
            "URLs skipped as traps",
            "Their patterns lead to ever more URLs with no new content.",
            _sorted_into_groups(site.traps()),
            is_grouped=True,
        ),
    ]


class _Site:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._nodes = graph, graph.nodes
        self.pages = {
            n: node.record for n, node in enumerate(graph.nodes) if node.record and node.is_page
        }
        listed = {n for node in graph.nodes if node.is_sitemap for n in node.links}
        self.listed = {n for n in listed if graph.nodes[n].row.kind is not Kind.SITEMAP}
        self._listed_ends = set(map(graph.end_of, self.listed))
        self._linked_ends = {
            graph.end_of(n)
            for n, node in enumerate(graph.nodes)
            if node.links_in or node.row.kind is Kind.SEED
        }
        starts = [n for n in self.pages if graph.nodes[n].depth == 0]
        if not starts:  # the seeds are sitemaps
            starts = [n for n, record in self.pages.items() if urls.target_of(record.url) == "/"]
        self._reached = graph.depths_from(starts)
        self._unread_sitemaps = dict(_unread_sitemaps(graph))
        # In a crawl of many sites, only some have a sitemap that was read whole.
        sites = {_site_of(graph.nodes[n].row.url) for n in self._listed_ends}
        self._mapped_sites = sites - self._unread_sitemaps.keys()

    def why_no_sitemap(self, settings: dict[str, Any]) -> str:
        if not settings.get("sitemaps"):
            return _NO_SITEMAP
        if self._unread_sitemaps:
            return next(iter(self._unread_sitemaps.values()))
        if any(node.is_sitemap for node in self._nodes):
            return "The sitemap lists no page."
        if any(node.is_absent_sitemap for node in self._nodes):
            return "No sitemap was found: robots.txt names none, and /sitemap.xml gives none."
        return "No sitemap was found."

    def why_unlisted_are_unknown(self) -> str | None:
        return None if self._mapped_sites else next(iter(self._unread_sitemaps.values()), None)

    def why_orphans_are_unknown(self) -> str | None:
        """Any page that the crawl has not got to might link to them."""
        rows = [self._nodes[number].row for number in self._reached]
        pages = [row for row in rows if row.kind <= Kind.PAGE]
        if not pages:
            cause = "the crawl has no page to start from"
        elif any(row.state in (State.WAITING, State.DEFERRED) for row in pages):
            cause = "the crawl is not finished"
        elif any(row.cause == "depth" for row in pages):
            cause = "the crawl stopped at max_depth"
        else:
            return None
        return f"The report cannot tell which sitemap pages are orphans, since {cause}."

    def pages_not_read(self) -> str:
        unread = sum(_hides_links(self._nodes[number]) for number in self._reached)
        return f" Not read, so a path may lead through: {count(unread, 'page')}." if unread else ""

    def own_pages(self) -> Iterator[tuple[int, Record]]:
        """Those that were read, and do more than lead on to another."""
        for number, record in self.pages.items():
            was_read = record.has_body and record.rendered is not False
            if was_read and not self._nodes[number].is_refresh:
                yield number, record

    def bad_canonicals(self) -> Iterator[Entry]:
        for number, record in self.pages.items():
            target = self._graph.number_of(record.canonical)
            if target is not None and (fault := _fault_of(self._nodes[target])):
                yield number, f"The canonical {record.canonical} {fault}"

    def canonicals_not_fetched(self) -> str:
        canonicals = {record.canonical for record in self.pages.values() if record.canonical}
        numbers = map(self._graph.number_of, canonicals)
        missing = sum(n is None or not self._nodes[n].record for n in numbers)
        return f" Not fetched, so not checked: {count(missing, 'canonical')}." if missing else ""

    def redirect_chains(self) -> Iterator[Entry]:
        """A chain is listed where it starts, and again wherever a link enters it."""
        targets = {node.redirect for node in self._nodes}
        for number, node in enumerate(self._nodes):
            hops = self._graph.redirects_from(number)
            is_start = node.links_in or node.row.referrer is None or number not in targets
            if is_start and (len(hops) > 1 or number in hops):
                yield number, " ".join(f"→ {self._nodes[hop].row.url}" for hop in hops)

    def duplicate_titles(self) -> list[Entry]:
        groups = self._duplicates(lambda number: self.pages[number].title)
        titles = ((self.pages[group[0]].title or "")[:_NOTE_LENGTH] for group in groups)
        return [
            (number, f"{len(group):,} pages have the title “{title}”")
            for group, title in zip(groups, titles, strict=True)
            for number in group
        ]

    def duplicate_content(self) -> list[Entry]:
        return [
            (number, f"{len(group):,} pages have the content of {self.pages[group[0]].url}")
            for group in self._duplicates(lambda number: self._nodes[number].content_hash)
            for number in group
        ]

    def orphans(self) -> list[Entry]:
        return [
            (n, "Only other such pages link to it" if n in self._linked_ends else "")
            for n in sorted(self._listed_ends - self._reached.keys())
            if (record := self._nodes[n].record) and record.ok
        ]

    def unlisted(self) -> list[Entry]:
        return [
            (number, "")
            for number, record in self.own_pages()
            if number in self._linked_ends
            and number not in self._listed_ends
            and _site_of(record.url) in self._mapped_sites
            and record.canonical in (None, record.url)
            and not (record.noindex or record.method or urls.is_route(record.url))
        ]

    def badly_listed(self) -> Iterator[Entry]:
        for number in sorted(self.listed):
            node = self._nodes[number]
            if fault := _fault_of(node):
                yield number, f"It {fault}"
            elif node.record and node.record.noindex:
                yield number, "It says noindex"

    def traps(self) -> Iterator[Entry]:
        for number, node in enumerate(self._nodes):
            if node.row.cause == "trap":
                yield number, f"Trap: {node.row.detail or NESTING}"

    def _duplicates(self, key_of: Callable[[int], Hashable]) -> list[list[int]]:
        """The largest group first."""
        by_key: dict[Hashable, set[int]] = defaultdict(set)
        for number, record in self.own_pages():
            if not record.method and (key := key_of(number)):
                by_key[key].add(number)
        groups = [
            sorted(n for n in group if self._other_canonical(n) not in group)
            for group in by_key.values()
            if len(group) > 1
        ]
        return sorted((group for group in groups if len(group) > 1), key=len, reverse=True)

    def _other_canonical(self, number: int) -> int | None:
        record = self.pages[number]
        target = self._graph.number_of(record.canonical)
        if target is None or urls.is_route(record.url):  # routes share one <head>
            return None
        end = self._graph.end_of(target)
        return None if end == number else end


def _fault_of(node: Node) -> str | None:
    record = node.record
    if not record or record.has_body:
        return None
    if (record.status or 0) >= 400:
        return f"answers {record.status}"
    if record.redirect:
        return "redirects"
    return f"fails ({record.error})" if record.error else None


def _unread_sitemaps(graph: Graph) -> Iterator[tuple[str, str]]:
    """The site of each, and a sentence on it."""
    for node in graph.nodes:
        if node.row.kind is Kind.SITEMAP and node.redirect is None and not node.is_absent_sitemap:
            url, fault = node.row.url, _fault_of(node) if node.record else "was not fetched"
            if fault:
                yield _site_of(url), f"The sitemap {url} {fault}, so what it lists is not known."


def _hides_links(node: Node) -> bool:
    """It is a page of the site, and what it links to is not known."""
    if node.row.kind > Kind.PAGE:
        return False
    if not node.record:
        return node.row.cause not in ("scope", "drop_params")
    return bool(node.record.error) or node.record.rendered is False


def _site_of(url: str) -> str:
    return urls.site_of(urls.origin_of(url))


def _sorted_into_groups(entries: Iterable[Entry]) -> list[Entry]:
    """By their notes, the largest group first."""
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry[1]].append(entry)
    return [entry for group in sorted(groups.values(), key=len, reverse=True) for entry in group]

"""What the report holds, and what it leaves out of a very large crawl."""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_left
from operator import sub
from typing import Any

from crawler import urls
from crawler.models import Kind, Summary
from crawler.reports.html import politeness, url_table
from crawler.reports.html.ending import ending_of
from crawler.reports.links.audit import audit
from crawler.reports.links.graph import Graph
from crawler.reports.links.links import LinkReport, check_links
from crawler.reports.plain import count
from crawler.reports.source import Source

MOST_URLS = 200_000
MOST_LINKS = 6_000_000
MOST_FINDING_PAGES = 500_000  # over all of the link check's findings


def collect(source: Source) -> tuple[dict[str, Any], bytes]:
    """All that goes in as JSON, and the links between the URLs."""
    summary, graph, checked = source.summary(), Graph(source), check_links(source)
    left_out = []
    if len(graph.nodes) > MOST_URLS:
        left_out.append(
            f"The report lists and counts the first {MOST_URLS:,} of {len(graph.nodes):,} URLs,"
            " the fetched ones first. `mannerly export CRAWL --to pages.csv` gives all that were"
            " fetched, `mannerly status CRAWL` the totals, and `mannerly explain CRAWL URL`"
            " any one."
        )
    links_to_each = _most_of_each([node.links_in for node in graph.nodes[:MOST_URLS]], MOST_LINKS)
    if links_to_each:
        left_out.append(
            f"The crawl has more than {MOST_LINKS:,} links, so the report keeps at most"
            f" {links_to_each:,} to each URL. `mannerly explain CRAWL URL` gives all of them."
        )
    pages_of_each = _most_of_each([len(f.pages) for f in checked.findings], MOST_FINDING_PAGES)
    if pages_of_each:
        left_out.append(
            f"For each broken, untested or redirected link, the report keeps at most"
            f" {count(pages_of_each, 'page')} of those that hold it."
            " `mannerly links CRAWL --format csv` gives all of them."
        )
    link_counts, links = _pack_links(graph, links_to_each)
    checks = audit(graph, source.settings)
    for check in checks:
        check.entries = [entry for entry in check.entries if entry[0] < MOST_URLS]
    records = [node.record for node in graph.nodes if node.record]
    read = (each for each in records if each.digest and not urls.is_route(each.url))
    data = {
        "name": source.name,
        "ending": ending_of(source, summary, graph),
        "origin": _only_origin(graph),
        "latest": max((record.fetched_at for record in records), default=""),
        "bytes": sum(record.size or 0 for record in read),
        "leftOut": left_out,
        "notChecked": _not_checked(summary, checked),
        "urls": url_table.columns(graph, MOST_URLS),
        "linkCounts": link_counts,
        "findings": _findings(graph, checked, pages_of_each),
        "checks": checks,
        "hosts": politeness.charts(source),
    }
    return data, links


def _most_of_each(lengths: list[int], total: int) -> int | None:
    """How long each list may be for all to fit in `total`, but at least 1. None if they fit."""
    if sum(lengths) <= total:
        return None

    def is_too_long(most: int) -> bool:
        return sum(min(length, most) for length in lengths) > total

    return max(1, bisect_left(range(max(lengths) + 1), True, key=is_too_long) - 1)


def _pack_links(graph: Graph, most_to_each: int | None) -> tuple[list[int], bytes]:
    """How many links are kept of each URL, and their targets.

    A target is stored as its distance from the one before, in four bytes. All the lowest bytes
    come first, then all the second ones, and so on, which puts the many zeros together.
    """
    counts, steps = [], array("I")
    kept_to = [0] * len(graph.nodes)
    for node in graph.nodes[:MOST_URLS]:
        targets = list(node.links[: bisect_left(node.links, MOST_URLS)])
        if most_to_each and not node.is_sitemap:
            targets = [target for target in targets if kept_to[target] < most_to_each]
            for target in targets:
                kept_to[target] += 1
        counts.append(len(targets))
        steps.extend(map(sub, targets, [0, *targets]))
    if sys.byteorder == "big":
        steps.byteswap()
    packed = steps.tobytes()
    return counts, b"".join(packed[place::4] for place in range(4))


def _findings(graph: Graph, checked: LinkReport, most_pages: int | None) -> list[dict[str, Any]]:
    return [
        {
            "verdict": finding.verdict,
            "url": finding.url,
            "reason": finding.reason,
            "chain": finding.chain,
            "pageCount": len(finding.pages),
            "pages": [
                url_table.reference(graph, page, MOST_URLS) for page in finding.pages[:most_pages]
            ],
            "texts": finding.texts[:most_pages],
        }
        for finding in checked.findings
    ]


def _only_origin(graph: Graph) -> str | None:
    """If the pages are all of one site, the report can show their paths alone."""
    seeds = (node for node in graph.nodes if node.row.kind is Kind.SEED and node.redirect is None)
    origins = {urls.origin_of(node.row.url) for node in seeds}
    return origins.pop() if len(origins) == 1 else None


def _not_checked(summary: Summary, checked: LinkReport) -> list[str]:
    notes = [checked.problem]
    notes += [each.removeprefix("Not checked: ") for each in checked.not_checked]  # the heading
    if summary.why_unrendered:
        notes.append(f"Pages were left without a browser: {summary.why_unrendered}")
    notes += [f"An earlier copy is kept of {page}" for page in summary.kept]
    return [f"{note[0].upper()}{note[1:].removesuffix('.')}." for note in notes if note]

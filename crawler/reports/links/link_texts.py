"""The text of each link that the link check has found fault with."""

from __future__ import annotations

from collections import defaultdict

from crawler.frontier import notes
from crawler.models import ExtractOptions
from crawler.parse.parsed import unpack_anchors
from crawler.reports.links.finding import Finding
from crawler.reports.source import Source
from crawler.workers import on_demand
from crawler.workers.tasks import task_for

MOST_PARSED = 2000  # pages, if the crawl has not kept their links' texts


def fill(source: Source, findings: list[Finding]) -> None:
    """The first findings go first."""
    places: dict[str, list[tuple[Finding, int]]] = defaultdict(list)
    for finding in findings:
        finding.texts = [""] * len(finding.pages)
        for number, holder in enumerate(finding.pages):
            places[holder].append((finding, number))
    dropped = (notes.EXTRACT_OPTIONS.read(source.db) or ExtractOptions()).drop_params
    options, parsed = ExtractOptions(drop_params=dropped, checks_links=True), 0
    for holder, its_places in places.items():
        page = source.page_at(holder)
        if not (page and page.anchors):
            continue
        texts = unpack_anchors(page.anchors).texts
        if not texts and parsed < MOST_PARSED and (stored := source.document(page)):
            parsed += 1
            anchors = on_demand.parse(task_for(page, *stored, options)).anchors
            texts = unpack_anchors(anchors).texts if anchors else {}
        for finding, number in its_places:
            finding.texts[number] = texts.get(finding.url, "")

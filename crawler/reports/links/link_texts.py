"""The text of each link that the link check has found fault with."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache

from crawler.frontier import notes
from crawler.models import ExtractOptions
from crawler.parse.parsed import unpack_anchors
from crawler.reports.links.finding import Finding
from crawler.reports.source import Source
from crawler.workers import on_demand
from crawler.workers.tasks import task_for

MOST_PARSED = 2000  # pages, if the crawl has not kept their links' texts


class LinkTexts:
    def __init__(self, source: Source) -> None:
        self._source, self._parsed = source, 0
        dropped = (notes.EXTRACT_OPTIONS.read(source.db) or ExtractOptions()).drop_params
        self._options = ExtractOptions(drop_params=dropped, checks_links=True)
        self.on = lru_cache(maxsize=64)(self._read)

    def fill(self, findings: list[Finding]) -> None:
        """The first findings go first."""
        places: dict[str, list[tuple[Finding, int]]] = defaultdict(list)
        for finding in findings:
            finding.texts = [""] * len(finding.pages)
            for number, holder in enumerate(finding.pages):
                places[holder].append((finding, number))
        for holder, its_places in places.items():
            texts = self.on(holder)
            for finding, number in its_places:
                finding.texts[number] = texts.get(finding.url, "")

    def _read(self, holder: str) -> dict[str, str]:
        """Those of one page, by their links."""
        page = self._source.page_at(holder)
        if not (page and page.anchors):
            return {}
        texts = unpack_anchors(page.anchors).texts
        if not texts and self._parsed < MOST_PARSED and (stored := self._source.document(page)):
            self._parsed += 1
            anchors = on_demand.parse(task_for(page, *stored, self._options)).anchors
            texts = unpack_anchors(anchors).texts if anchors else {}
        return texts

"""The link check: what is broken, what could not be tested, and which pages hold it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from crawler import urls
from crawler.models import Anchors, Kind, Record, State, StoredPage, Summary
from crawler.parse.parsed import unpack_anchors
from crawler.policy import redirects
from crawler.policy.admission import CAUSES
from crawler.policy.transitions import Row
from crawler.render.rules import is_render_error
from crawler.reports.links.finding import FAULTS, VERDICTS, Finding, Verdict
from crawler.reports.links.link_texts import LinkTexts
from crawler.reports.links.soft_404 import Soft404s
from crawler.reports.plain import count
from crawler.reports.source import Source

_NOT_THE_LINKS_FAULT = ("rate-limited", "disallowed", "robots-unavailable", "private", "proxy")
_OUR_OWN_LIMITS = (
    "too-large",
    "too-many-links",
    "parse-limit",
    "bad-sitemap",
    "handler",
    "pdf-locked",
    "pdf-scanned",
)
# The server answered, and a browser, which forgives more, may well show the page.
_UNREADABLE = ("bad-reply", "bad-headers", "bad-encoding", "truncated", "internal-error", "bad-pdf")
_TURNS_ROBOTS_AWAY = (401, 403, 999)
_UNTESTED_CAUSES = ("robots", "robots-unavailable", "untested", "private", "unsafe", "nofollow")
# The links that the settings leave out are only counted.
_LEFT_OUT = {
    "scope": "to other sites or folders; pass --check-external to test them",
    "exclude": "that exclude leaves out",
    "include": "that include leaves out",
    "depth": "beyond max_depth",
    "follow": "that the follow function declined",
    "trap": "in traps; pass --no-skip-traps to test them",
    "feed": "to the feeds of single pages; pass --no-skip-traps to test them",
    "too-long": "too long to request",
}
_LINKS_NOT_READ = ("too-large", "too-many-links", "parse-limit", "bad-sitemap", "internal-error")


@dataclass(frozen=True)
class LinkReport:
    findings: list[Finding]
    problem: str | None  # why the check cannot vouch for the site
    not_checked: list[str] = field(default_factory=list)  # sentences on what it did not look at

    def of(self, verdict: Verdict) -> list[Finding]:
        if verdict not in VERDICTS:
            raise ValueError(f"{verdict!r} is not one of {', '.join(VERDICTS)}")
        return [finding for finding in self.findings if finding.verdict == verdict]

    @property
    def ok(self) -> bool:
        return not (self.problem or any(map(self.of, FAULTS)))


def check_links(source: Source) -> LinkReport:
    return _Check(source).run()


class _Check:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._anchors_at = lru_cache(maxsize=512)(self._read_anchors)
        self._link_texts = LinkTexts(source)
        self._soft_404s = Soft404s(source, self._link_texts)

    def run(self) -> LinkReport:
        suspects = {
            row.url: (row, found) for row in self._suspects() if (found := self._judge(row))
        }
        lost = {url for url, (_, found) in suspects.items() if found.verdict == "soft-404"}
        without_row: dict[str, Finding] = {}
        for page in self._source.pages():
            holder = page.record.url
            for link in dict.fromkeys([*page.record.links, *page.link_info.assets]):
                if link in suspects:
                    suspects[link][1].pages.append(holder)
            for finding in self._faults_of(page, lost):
                without_row.setdefault(finding.url, finding).pages.append(holder)
        findings = [
            finding
            for row, finding in suspects.values()
            if finding.pages or (row.referrer is None and row.kind is Kind.SEED)
        ]
        findings += without_row.values()
        findings.sort(key=lambda finding: (VERDICTS.index(finding.verdict), finding.url))
        self._link_texts.fill(findings)
        summary = self._source.summary()
        return LinkReport(findings, _problem(summary), _not_checked(summary, self._source.settings))

    def _suspects(self) -> Iterator[Row]:
        for page in self._source.pages():
            record = page.record
            is_plainly_good = record.ok and not (record.detail or record.redirect)
            is_suspect = not is_plainly_good or self._soft_404s.verdict_on(page)
            if is_suspect and not record.method and (row := self._source.row(record.url)):
                yield row
        yield from self._source.rows_not_fetched([*_UNTESTED_CAUSES, "unreachable"])

    def _judge(self, start: Row) -> Finding | None:
        chain = redirects.chain(start.url, self._redirect_of)
        row = self._source.row(chain[-1]) if chain else start
        page = self._source.page(row) if row else None
        verdict: tuple[Verdict, str] | None = None
        if row and page and page.record.redirect and not page.record.error:
            verdict = "broken", "its redirects never end"
        elif row and page:
            verdict = self._verdict_on(page, row) or self._soft_404s.verdict_on(page, start)
        elif row:
            verdict = self._verdict_without_line(row)
        if not verdict and chain:
            verdict = "redirect", count(len(chain), "redirect")
        return Finding(verdict[0], start.url, verdict[1], chain) if verdict else None

    def _redirect_of(self, url: str) -> str | None:
        page = self._source.page_at(url)
        return page.record.redirect if page and not page.record.error else None

    def _verdict_on(self, page: StoredPage, row: Row) -> tuple[Verdict, str] | None:
        record, status = page.record, page.record.status or 0
        is_bare_shell = record.rendered is False and record.detail
        is_unchecked = (page.link_info.is_kept or is_bare_shell) and not record.error
        if record.error in _NOT_THE_LINKS_FAULT or is_unchecked:
            return "untested", record.detail or ""
        if status in _TURNS_ROBOTS_AWAY and self._is_outside(row, record):
            return "untested", f"HTTP {status}"
        if status >= 400:
            return "broken", f"HTTP {status}"
        if record.error in _UNREADABLE or is_render_error(record.error):
            return "untested", f"{record.error}: {record.detail}"
        if record.error and record.error not in _OUR_OWN_LIMITS:
            return "broken", f"{record.error}: {record.detail}"
        return None

    def _verdict_without_line(self, row: Row) -> tuple[Verdict, str] | None:
        error = str(row.detail).partition(":")[0]  # that of its robots.txt
        if row.cause == "unreachable" and error not in ("proxy", *_UNREADABLE):
            return "broken", row.detail or ""
        if row.cause in (*_UNTESTED_CAUSES, "unreachable"):
            return "untested", row.detail or CAUSES[str(row.cause)]
        if row.state is State.WAITING:
            return "untested", self._source.host(row.host).pace.detail or "it is still waiting"
        return None

    @staticmethod
    def _is_outside(row: Row, record: Record) -> bool:
        if row.kind is Kind.ASSET and record.referrer:
            return (
                len({urls.site_of(urls.origin_of(url)) for url in (row.url, record.referrer)}) > 1
            )
        return row.kind is Kind.OUTSIDE

    def _faults_of(self, page: StoredPage, lost: set[str]) -> Iterator[Finding]:
        """A page that is `lost` is reported itself, and not again for each of its anchors."""
        if page.anchors:
            anchors = unpack_anchors(page.anchors)
            for href in dict.fromkeys(anchors.malformed):
                yield Finding("broken", href, "it is not a valid URL")
            for url in self._missing_anchors(anchors, lost):
                yield Finding("missing-anchor", url, "the page has no such id or name")

    def _missing_anchors(self, anchors: Anchors, lost: set[str]) -> Iterator[str]:
        for url, fragments in anchors.fragments.items():
            if url not in lost and (names := self._anchors_at(url)) is not None:
                for fragment in dict.fromkeys(f.rstrip().partition(":~:")[0] for f in fragments):
                    # A browser knows "top" by itself, and "#!" and "#/" are for scripts.
                    is_special = fragment.lower() in ("", "top") or fragment[0] in "!/"
                    if not (is_special or fragment in names or unquote(fragment) in names):
                        yield f"{url}#{fragment}"

    def _read_anchors(self, url: str) -> set[str] | None:
        """None if the page at the end of its redirects was not read as HTML."""
        page = self._source.page_at(redirects.end_of(url, self._source.redirect_of))
        return set(unpack_anchors(page.anchors).names) if page and page.anchors else None


def has_page(summary: Summary) -> bool:
    return bool(summary.fetched) and any(200 <= status < 300 for status in summary.statuses)


def _problem(summary: Summary) -> str | None:
    if not has_page(summary):
        return "the crawl fetched no page"
    if summary.outcome != "finished":
        waiting = f" ({summary.waiting:,} URLs are waiting)" if summary.waiting else ""
        return f"the crawl is not finished{waiting}"
    if summary.advice and "nofollow" in summary.skipped:
        return "the site says nofollow, so hardly a link was tested; crawl with --no-robots-meta"
    return None


def _not_checked(summary: Summary, settings: dict[str, Any]) -> list[str]:
    parts = [
        f"{count(summary.skipped[cause], 'link')} {words}"
        for cause, words in _LEFT_OUT.items()
        if cause in summary.skipped
    ]
    if summary.waiting:
        parts.append(f"{count(summary.waiting, 'URL')} that the crawl has not reached")
    if unread := sum(summary.errors.get(code, 0) for code in _LINKS_NOT_READ):
        parts.append(f"the links on {count(unread, 'page')} that could not be read whole")
    if summary.unrendered:
        parts.append(f"what scripts would add to {count(summary.unrendered, 'page')}")
    if not settings.get("assets"):
        parts.append("images, scripts and styles; pass --assets to test them")
    if not settings.get("check_external"):
        parts.append("canonical and hreflang URLs; pass --check-external to test them")
    return [f"Not checked: {part}." for part in parts]

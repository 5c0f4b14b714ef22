"""The link check's findings on about one screen."""

from collections import Counter
from collections.abc import Iterator

from crawler.reports.links.finding import VERDICTS, Finding
from crawler.reports.links.links import LinkReport
from crawler.reports.plain import count

_SECTIONS = {
    "broken": ("Broken links", 20),
    "soft-404": ("Pages that answer 200, but seem not to exist (soft-404)", 10),
    "missing-anchor": ("Missing anchors", 10),
    "untested": ("Could not be tested", 5),
    "redirect": ("Redirects", 5),
}  # with the most that each shows
_PAGES_SHOWN = 2


def as_text(report: LinkReport) -> Iterator[str]:
    is_cut = False
    for verdict in VERDICTS:
        findings, (heading, most) = report.of(verdict), _SECTIONS[verdict]
        if not findings:
            continue
        yield heading
        for each in sorted(findings, key=lambda each: -len(each.pages))[:most]:
            yield from _lines(each)
            is_cut |= len(each.pages) > _PAGES_SHOWN
        if len(findings) > most:
            yield f"  and {len(findings) - most:,} more{_where_most_are(findings)}"
            is_cut = True
        yield ""
    yield _totals(report)
    yield from report.not_checked
    if is_cut:
        yield "--format csv or --format json lists all of them, with every page."


def _totals(report: LinkReport) -> str:
    broken, soft, anchors, untested, redirects = (len(report.of(each)) for each in VERDICTS)
    of_them_soft = f" ({soft:,} soft-404)" if soft else ""
    return (
        f"{count(broken + soft, 'broken link')}{of_them_soft}, {count(anchors, 'missing anchor')}, "
        f"{untested:,} untested, {count(redirects, 'redirect')}."
    )


def _lines(finding: Finding) -> Iterator[str]:
    yield f"  {' -> '.join([finding.url, *finding.chain])}  ({finding.reason})"
    for page, text in zip(finding.pages[:_PAGES_SHOWN], finding.texts, strict=False):
        yield f"      on {page}" + (f'  "{text[:60]}"' if text else "")
    if len(finding.pages) > _PAGES_SHOWN:
        yield f"      and on {count(len(finding.pages) - _PAGES_SHOWN, 'more page')}"


def _where_most_are(findings: list[Finding]) -> str:
    holders = Counter(page for finding in findings for page in finding.pages)
    for page, held in holders.most_common(1):
        if 2 * held > len(findings):
            return f"; {held:,} of all {len(findings):,} are on {page}"
    return ""

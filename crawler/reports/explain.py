"""What became of one URL, and why."""

from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote

from crawler import urls
from crawler.models import Kind, Record, State
from crawler.policy.admission import CAUSES
from crawler.policy.robots import Robots
from crawler.policy.transitions import Row
from crawler.reports.changes.when_due import when_due
from crawler.reports.links.graph import is_sitemap, targets_of
from crawler.reports.source import Source
from crawler.settings.seeds import seed_of
from crawler.traps.nesting import NESTING


@dataclass(frozen=True)
class Explanation:
    url: str
    outcome: str  # fetched, failed, skipped, waiting or unseen
    reason: str
    path: list[str]  # the links that led to it, from a seed to the URL itself
    record: Record | None = None
    linked_from: list[str] = field(default_factory=list)  # the pages that link to it or embed it
    redirected_from: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)  # those that list it


def find_row(source: Source, text: str) -> Row | None:
    """For a URL as a person gives it."""
    seed = seed_of(text)
    dropped = tuple(source.settings.get("drop_params", ()))
    if source.settings.get("skip_traps"):
        dropped += (urls.SESSION_IDS,)
    tidied = urls.drop_params(seed.url, dropped)
    guesses = [seed.url, tidied, urls.without_route(tidied)]
    if "://" not in text:
        guesses.append(tidied.replace("https", "http", 1))
    return next(filter(None, map(source.row, guesses)), None)


def explain(source: Source, text: str) -> Explanation:
    row = find_row(source, text)
    if row is None:
        url = seed_of(text).url
        return Explanation(url, "unseen", _why_unseen(source, url), [])
    return _with_links_to(source, row, _outcome(source, row))


def _outcome(source: Source, row: Row) -> Explanation:
    path = _path(source, row)
    if page := source.page(row):
        outcome = "failed" if page.record.error else "fetched"
        return Explanation(
            row.url, outcome, _what_came(source, row, page.record), path, page.record
        )
    if row.state is State.WAITING:
        return Explanation(row.url, "waiting", _why_waiting(source, row), path)
    outcome = "waiting" if row.state is State.DEFERRED else "skipped"
    return Explanation(row.url, outcome, _why_skipped(source, row), path)


def _with_links_to(source: Source, row: Row, found: Explanation) -> Explanation:
    """Links are stored by the page that holds them, so this reads every line."""
    pages, redirects, sitemaps = [], [], []
    for page in source.all_pages():
        if page.row_id == row.id:
            continue
        url = page.record.url
        if page.record.redirect == row.url:
            redirects.append(url)
        elif row.url in targets_of(page):
            if is_sitemap(page, source):
                sitemaps.append(url)
            else:
                pages.append(url)
    pages = list(dict.fromkeys(pages))  # several POSTs may have one URL
    return replace(found, linked_from=pages, redirected_from=redirects, sitemaps=sitemaps)


def _path(source: Source, row: Row) -> list[str]:
    path = {row.url: None}
    while (referrer := source.referrer_of(row)) and referrer.url not in path:
        row = referrer
        path[row.url] = None
    return list(reversed(path))


def _what_came(source: Source, row: Row, record: Record) -> str:
    parts = [f"HTTP {record.status} at {record.fetched_at}"] if record.status else []
    if record.error:
        parts.append(f"{record.error}: {record.detail}")
    elif record.detail:
        parts.append(record.detail)
    if row.state is State.HELD:
        parts.append(f"now it gives {row.detail}, which is held until you pass --accept")
    if when := when_due(source, row, record):
        parts.append(when)
    if record.rendered:
        parts.append("it was rendered in a browser")
    if record.redirect:
        target = source.row(record.redirect)
        fate = (
            f", not followed: {_why_skipped(source, target)}"
            if target and target.cause and not target.has_line
            else ""
        )
        parts.append(f"it redirects to {record.redirect}{fate}")
    elif row.kind is Kind.OUTSIDE:
        parts.append("it is outside the scope, so it was only tested (check_external)")
    elif record.ok and record.digest is None:
        parts.append(f"its body was not read, since {record.content_type} is not among types")
    if record.change:
        parts.append(f"at the last refresh: {record.change}")
    return "; ".join(parts)


def _why_skipped(source: Source, row: Row) -> str:
    cause = row.cause or ""
    rule = row.detail
    for trap in source.summary().traps if cause == "trap" else ():
        if trap.pattern == (row.detail or NESTING):
            rule = f"{trap.pattern}: {trap.skipped:,} skipped, such as {trap.example}"
    if not rule and cause in source.settings:
        rule = f"{cause} = {source.settings[cause]!r}"
    return CAUSES[cause] + (f" ({rule})" if rule else "")


def _why_waiting(source: Source, row: Row) -> str:
    summary, most = source.summary(), source.settings.get("max_pages")
    if most and summary.pages >= most:
        return f"max_pages = {most} is reached"
    if reason := source.host(row.host).pace.detail:
        return f"{row.host} is set aside: {reason}"
    if summary.outcome == "running":
        return f"it is in the queue of {row.host}"
    cause = "max_time ran out" if summary.outcome == "limit" else "the crawl was stopped"
    return f"{cause} before its turn"


def _why_unseen(source: Source, url: str) -> str:
    reason = "it is no seed, and no page that was read links to it"
    if not source.settings.get("assets"):
        reason += " (images, scripts and styles count only with --assets)"
    if next(source.pages_with_rendering(), None):
        reason += "; what a rendered page asks for gets no line"
    if similar := next(filter(source.row, _similar_to(url)), None):
        reason += f"; {similar} is known"
    if file := source.robots_file(urls.origin_of(url)):
        rules = Robots(file.text, source.settings["user_agent"])
        if line := rules.forbids(urls.target_of(url)):
            reason += f"; it is also disallowed ({line})"
    return reason


def _similar_to(url: str) -> list[str]:
    """Other URLs that people take for the same: the last slash or the escapes differ."""
    plain = unquote(urls.target_of(url))
    targets = quote(plain, safe="/?&="), quote(plain, safe="/?&=:@!$'()*+,;")
    respelled = [urls.origin_of(url) + target for target in targets]
    return [url[:-1] if url.endswith("/") else f"{url}/", *respelled]

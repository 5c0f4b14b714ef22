"""The first line of a run, and its last."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from crawler.archive.files import PAGES
from crawler.models import NEWS, Summary
from crawler.policy.refusals import HOW_TO_ACCEPT
from crawler.render.advice import on_scripts
from crawler.render.rules import EMPTY_SHELL
from crawler.reports.plain import count
from crawler.scrape.notices import ignored_meta
from crawler.settings.config import Settings

_SHOWN = 5
_LONG_SECONDS, _MANY_REQUESTS, _SAME_FOR_EACH_CHANGE = 120, 1000, 10
_HEADLINES = {
    "finished": "Finished",
    "limit": "Stopped at a limit",
    "unfinished": "Not finished",
    "interrupted": "Interrupted",
    "running": "Running",
}


def opening(settings: Settings, config: Path | None, profile: str | None) -> str:
    parts = [
        f"scope {settings.scope}",
        f"concurrency {settings.concurrency}",
        f"per_host {settings.per_host}",
        f"delay {settings.delay:g} s",
    ]
    for name in ("max_depth", "max_pages", "max_time"):
        if (limit := getattr(settings, name)) is not None:
            parts.append(f"{name} {limit:,.0f}" if limit % 1 == 0 else f"{name} {limit}")
    if not settings.robots:
        parts.append("robots.txt ignored")
    if settings.hosts:
        parts.append(f"own settings for {count(len(settings.hosts), 'host')}")
    source = f"config {config}" if config else "no config file"
    if profile:
        source += f", profile {profile}"
    return f"Crawling: {', '.join(parts)}; {source}"


def closing(summary: Summary, settings: Settings) -> Iterator[str]:
    if (
        summary.outcome == "finished"
        and not (summary.requests or summary.handled)
        and not settings.database
    ):
        yield "This crawl is already finished: --refresh revisits its pages, --fresh starts over."
    else:
        requests = count(summary.requests, "request")
        yield f"{headline(summary)}; {requests} in {summary.seconds:,.1f} s."
    yield from figures(summary)
    if summary.outcome != "finished" and summary.waiting:
        is_out_of_time = settings.max_time is not None and summary.seconds >= settings.max_time
        if summary.outcome == "limit" and not is_out_of_time:
            yield "Raise the limit and run it again to go on."
        else:
            yield "Run the same command to go on."
    if not settings.max_age and _was_long_and_quiet(summary):
        yield "Few pages had changed. --max-age 30d would ask only for those that are due."
    if settings.database:
        yield f"Output: the crawl {settings.name!r} in the database; replies in {summary.out}"
    elif summary.out:
        yield f"Output: {summary.out / PAGES}"


def _was_long_and_quiet(summary: Summary) -> bool:
    was_long = summary.seconds >= _LONG_SECONDS or summary.requests >= _MANY_REQUESTS
    same, news = summary.changes.get("same", 0), sum(summary.changes.get(each, 0) for each in NEWS)
    return was_long and same > _SAME_FOR_EACH_CHANGE * news


def headline(summary: Summary) -> str:
    has_page = summary.fetched and any(200 <= status < 300 for status in summary.statuses)
    if summary.outcome == "unfinished" and not has_page:
        return "No page could be fetched"
    waiting = f", {count(summary.waiting, 'URL')} waiting" if summary.waiting else ""
    return f"{_HEADLINES[summary.outcome]}: {count(summary.pages, 'page')}{waiting}"


def figures(summary: Summary) -> Iterator[str]:
    rows: dict[str, Mapping[Any, int]] = {
        "status": summary.statuses,
        "errors": summary.errors,
        "changes": summary.changes,
        "skipped": summary.skipped,
        "not read": dict(list(summary.unread.items())[:_SHOWN]),
    }
    for label, counts in rows.items():
        if counts:
            is_by_type = label == "not read" and list(counts) != [EMPTY_SHELL]
            note = " (see --types)" if is_by_type else ""
            yield f"  {label:<9} {', '.join(f'{name}: {n:,}' for name, n in counts.items())}{note}"
    left = [f"{h.host}, {count(h.waiting, 'URL')} waiting: {h.reason}" for h in summary.hosts_left]
    traps = [f"{t.pattern}: {count(t.skipped, 'URL')}, such as {t.example}" for t in summary.traps]
    held = [
        f"{h.host}, {count(h.pages, 'page')}, such as {h.example}: {h.reason}"
        for h in summary.holds
    ]
    refuses = [f"{origin}: {', '.join(uses)}" for origin, uses in summary.refuses.items()]
    lists = {
        "trap": traps, "set aside": left, "held": held, "kept": summary.kept, "why": summary.causes,
        "refuses": refuses,
    }  # fmt: skip
    for label, lines in lists.items():
        yield from (f"  {label:<9} {line}" for line in lines[:_SHOWN])
        if len(lines) > _SHOWN:
            yield f"  {label:<9} and more"
    if summary.refuses:
        yield (
            "By Content-Signal in robots.txt, these uses are refused for some or all pages."
            " export --use leaves such pages out."
        )
    if summary.traps:
        yield "More may lie behind the URLs in these traps. To fetch them, pass --no-skip-traps."
    if summary.unsafe_example:
        yield (
            f"Skipped {count(summary.skipped['unsafe'], 'link')} that might log out, delete or lock"
            f" something, such as {summary.unsafe_example}. --no-skip-unsafe fetches them."
        )
    if summary.doubted_dates:
        yield (
            f"The dates of {', '.join(summary.doubted_dates[:_SHOWN])} have moved for pages that"
            " have not changed, so its other pages with new dates must wait."
        )
    if summary.held:
        yield (
            "So much was lost at once that the held pages and their items stand as they were. The"
            " next run asks for them again. If the loss is real, pass --accept to store it."
        )
    if summary.kept:
        yield f"The kept pages have their earlier records; {HOW_TO_ACCEPT}."
    if alike := summary.alike:
        yield (
            f"At least {count(alike.pages, 'page')} say the same as others, such as {alike.example}"
            f" ({alike.title or 'no title'}). If that is a notice, --refresh asks for them again."
        )
    if summary.items:
        yield f"The handlers gave {count(summary.items, 'item')}."
    if summary.ignored_meta:
        yield ignored_meta(summary.ignored_meta)
    yield from on_scripts(summary)
    if summary.advice:
        yield summary.advice

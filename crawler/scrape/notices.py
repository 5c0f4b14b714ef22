"""What a scraper's author should hear at the end of a run, since it may have cost items."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from crawler.frontier import missed, notes
from crawler.frontier.reader import Reader
from crawler.frontier.schema import IS_OK, REQUESTED
from crawler.models import Summary
from crawler.render import advice
from crawler.scrape.handlers import Handlers
from crawler.scrape.rules import Rule

log = logging.getLogger(__name__)

_MOST_NAMED = 5


def report(reader: Reader, handlers: Handlers, code: str, summary: Summary) -> Summary:
    """Logs them as warnings. `code` is the digest of the handlers' code."""
    cut_short = [
        f"{url}: its handler was still waiting, and will start over in the next run"
        for url in sorted(handlers.cut_short)[:_MOST_NAMED]
    ]
    for notice in (*cut_short, *_notices(reader, handlers, code, summary)):
        log.warning("%s", notice)
    return replace(summary, causes=cut_short + summary.causes)


def _notices(reader: Reader, handlers: Handlers, code: str, summary: Summary) -> Iterator[str]:
    if summary.advice == missed.ADVICE:
        yield from summary.causes[:_MOST_NAMED]
        yield missed.ADVICE
    if 2 * summary.items < handlers.items_before:
        yield (
            f"The handlers now give {summary.items:,} items, where they gave"
            f" {handlers.items_before:,}. The earlier ones are kept as versions."
        )
    for failure in handlers.passing_failures:
        yield f"A handler went on after {failure}. That may pass, and refresh=True asks again."
    if "robots" in summary.skipped:
        for row in reader.select(f"cause = 'robots' AND {REQUESTED} LIMIT 1"):
            yield f"robots.txt forbids requests of the handlers, such as {row.method} {row.url}"
    if summary.ignored_meta:
        yield ignored_meta(summary.ignored_meta)
    if notes.HANDLER_CODE.read(reader.db) != code:
        yield (
            "The handlers have been edited, and pages that were stored before keep their old items."
            " Pass replay=True to apply the change to them."
        )
    for selector, has_matched in handlers.clicks.items():
        if not has_matched:
            yield f"page.click({selector!r}) matched on no page."
    yield from advice.on_scripts(summary)
    if summary.outcome == "finished":
        for rule in _unused(reader, handlers):
            why = f"its pattern is {rule.pattern.pattern!r}" if rule.pattern else "it needs a to="
            yield f"The handler {rule.name} got no page; {why}."


def ignored_meta(count: int) -> str:
    return (
        f"Requests that repeated an earlier one with another meta or handler: {count:,}. A page is"
        " handled once, with the first. To get it for each of them, use await page.fetch(link)."
    )


def _unused(reader: Reader, handlers: Handlers) -> list[Rule]:
    """Neither in this run nor in an earlier one."""
    rules = handlers.rules
    unused = [rule for rule in rules if rule.takes_good_pages and rule not in handlers.used]
    pages = reader.scan(IS_OK)
    while unused and (rows := next(pages, None)):
        names = {row.for_handler[1] for row in rows}
        # Where a POST's redirect has led is only in its line.
        lines = reader.pages_of([row.id for row in rows if row.method != "GET"])
        urls = [row.url for row in rows] + [page.record.url for page in lines if page]
        used = {rules.find(url, "", 200) for url in urls}
        unused = [rule for rule in unused if rule not in used and rule.name not in names]
    return unused

"""Why a crawl holds less than its site, for the report's first screen."""

from __future__ import annotations

from dataclasses import dataclass

from crawler.models import Kind, Record, State, Summary
from crawler.policy.admission import CAUSES
from crawler.reports.links.graph import Graph
from crawler.reports.links.links import has_page
from crawler.reports.plain import count
from crawler.reports.source import Source

_MOST_SEEDS = 100
_TITLES = {
    "finished": "Finished",
    "limit": "Stopped at a limit",
    "unfinished": "Not finished",
    "interrupted": "Interrupted",
    "running": "Still running",
}


@dataclass
class Ending:
    title: str
    causes: list[str]  # none if the crawl has got all that it found


def ending_of(source: Source, summary: Summary, graph: Graph) -> Ending:
    seeds = _failed_seeds(graph)
    causes = [*_why_it_stopped(source, summary), *seeds[:_MOST_SEEDS]]
    if len(seeds) > _MOST_SEEDS:
        causes.append(f"{count(len(seeds) - _MOST_SEEDS, 'more seed')} gave no page")
    causes += [
        f"The host {left.host} is set aside with {count(left.waiting, 'URL')}: {left.reason}"
        for left in summary.hosts_left
    ]
    if summary.advice:
        causes.append(summary.advice)
    if summary.outcome == "unfinished":
        causes += _what_is_missing(summary, has_failed_seeds=bool(seeds))
    return Ending(_title(summary, len(seeds)), [f"{each.removesuffix('.')}." for each in causes])


def _title(summary: Summary, failed_seeds: int) -> str:
    if summary.outcome == "unfinished" and not has_page(summary):
        return "No page could be fetched"
    if summary.outcome == "finished" and failed_seeds:
        return f"Finished, but {count(failed_seeds, 'seed')} gave no page"
    if summary.outcome == "finished" and "depth" in summary.skipped:
        return "Finished as far as max_depth"
    return _TITLES[summary.outcome]


def _why_it_stopped(source: Source, summary: Summary) -> list[str]:
    causes, settings = [], source.settings
    waiting = f"with {count(summary.waiting, 'URL')} waiting"
    if summary.outcome == "running":
        causes.append(f"This report was written during the crawl, {waiting}")
    elif summary.outcome == "interrupted":
        causes.append(f"The crawl was stopped {waiting}. Run the same command to go on")
    elif summary.outcome == "limit":
        most = settings.get("max_pages")
        if most is not None and summary.pages >= most:
            causes.append(f"max_pages = {most} is reached, {waiting}. Raise --max-pages to go on")
        elif summary.waiting > sum(left.waiting for left in summary.hosts_left):
            causes.append(f"max_time ran out, {waiting}. Run the same command to go on")
        elif not summary.hosts_left:
            causes.append("max_time ran out. Run the same command to go on")
    if beyond := summary.skipped.get("depth"):
        causes.append(
            f"max_depth = {settings.get('max_depth')} leaves out {count(beyond, 'URL')},"
            " and all that only they lead to. Raise --max-depth to go on"
        )
    return causes


def _failed_seeds(graph: Graph) -> list[str]:
    """Where a seed redirects to is a seed too."""
    found = []
    for number, node in enumerate(graph.nodes):
        if node.row.kind is not Kind.SEED or not node.record or node.record.has_body:
            continue
        if node.has_failed:
            found.append(f"The seed {node.row.url} {_fate_of(node.record)}")
        elif node.redirect is not None and node.row.referrer is None:
            end = graph.nodes[graph.end_of(number)]
            if end.row.state is State.SKIPPED:
                where = f"{end.row.url}, but {CAUSES[str(end.row.cause)]}"
                found.append(f"The seed {node.row.url} redirects to {where}")
    return found


def _fate_of(record: Record) -> str:
    if record.error == "disallowed":
        return f"is forbidden by {record.detail}. If the site is yours, pass --no-robots"
    if record.error:
        return f"failed ({record.error}): {record.detail}"
    return f"answers HTTP {record.status}"


def _what_is_missing(summary: Summary, *, has_failed_seeds: bool) -> list[str]:
    """The other things that leave a crawl unfinished."""
    if has_failed_seeds and not has_page(summary):
        return []  # the summary's causes name the same seeds
    causes = list(summary.causes)
    if failed := summary.errors.get("handler"):
        causes.append(f"A handler failed on {count(failed, 'page')}")
    if unchecked := summary.changes.get("not checked"):
        causes.append(f"The refresh could not check {count(unchecked, 'page')}")
    if summary.unrendered:
        pages = count(summary.unrendered, "page")
        causes.append(f"{pages} may need a browser, but {summary.why_unrendered}")
    return causes

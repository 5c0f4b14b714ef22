"""The commands that read a stored crawl."""

import functools
import json
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from crawler.cli import findings, options, summary
from crawler.cli.terminal import say, show, show_log
from crawler.errors import ConfigError
from crawler.policy.signals import USES
from crawler.reports.export.chunks.chunks import USUAL_SIZE
from crawler.reports.export.corpus import UNREADABLE
from crawler.reports.export.export import FORMATS, REFUSED
from crawler.reports.export.markdown_files import LeftOut
from crawler.reports.export.tables import csv_line
from crawler.reports.plain import count
from crawler.reports.stored import StoredCrawl
from crawler.settings import profiles

_BY_SUFFIX = {".csv": "csv", ".jsonl": "jsonl"}
_EXPORT_SETTINGS = ("fields", "extract", "main", "strip")


def _run_number(context: click.Context, option: click.Parameter, value: str | None) -> int | None:
    if value is not None and not (value.isascii() and value.isdecimal() and len(value) < 19):
        raise click.BadParameter("it takes the number of a run, which status gives")
    return None if value is None else int(value)


def reads_a_crawl(function: Callable[..., int | None]) -> click.Command:
    @click.command(context_settings={"help_option_names": ["-h", "--help"]})
    @click.option("--name", help="The crawl's name, where CRAWL is a database URL.")
    @functools.wraps(function)
    def command(crawl: str, name: str | None, folder: tuple[str, ...] = (), **flags: Any) -> Any:
        show_log(verbose=False)
        with StoredCrawl(crawl, name, folder) as stored:
            return function(stored, **flags)

    command.params.insert(0, click.Argument(["crawl"]))
    return command


@reads_a_crawl
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def status(crawl: StoredCrawl, form: str) -> None:
    """Show where a crawl stands, also while it runs."""
    now = crawl.status()
    if form == "json":
        print(json.dumps(asdict(now), indent=2, default=str))
    else:
        last_run = f"The last run that has ended is {now.run}." if now.run else "No run has ended."
        show(f"{summary.headline(now)}.", *summary.figures(now), last_run)


@reads_a_crawl
@click.argument("url")
def explain(crawl: StoredCrawl, url: str) -> None:
    """Say what became of a URL and why, and list the pages that link to it."""
    found = crawl.explain(url)
    show(found.url, f"  {found.outcome}: {found.reason}")
    if len(found.path) > 1:
        show("  found by way of:", *(f"    {url}" for url in found.path[:-1]))
    for words, noun, others in (
        ("listed in", "sitemap", found.sitemaps),
        ("redirected to from", "URL", found.redirected_from),
        ("linked from", "page", found.linked_from),
    ):
        if others:
            show(f"  {words} {count(len(others), noun)}:", *(f"    {url}" for url in others))


@reads_a_crawl
@click.option("--format", "form", type=click.Choice(FORMATS), help="[by the suffix of --to]")
@click.option("--to", default="-", metavar="PATH", help="A file, or a folder. [standard output]")
@click.option("--match", metavar="REGEX", help="Only the pages whose URL matches.")
@click.option("--exclude", multiple=True, metavar="REGEX", help="Not the pages whose URL matches.")
@click.option("--all", "keeps_all", is_flag=True, help="Keep copies and noindex pages.")
@click.option("--list-left-out", is_flag=True, help="Print each page that is left out.")
@click.option("--urls/--no-urls", default=True, help="Keep links in Markdown, or only their text.")
@click.option("--chunk-size", type=int, help=f"The most characters of a chunk. [{USUAL_SIZE}]")
@click.option("--items", is_flag=True, help="Write the handlers' items in place of the pages.")
@click.option(
    "--use", multiple=True, type=click.Choice(USES), help="Not the pages whose site refuses this."
)
@click.option(
    "--since", metavar="RUN", callback=_run_number, help="Only what has changed since this run."
)
@click.option(
    "--as-of",
    metavar="RUN",
    callback=_run_number,
    help="The crawl as it stood when this run ended.",
)
@click.option(
    "--config", metavar="FILE", help="Take fields, extract, main and strip from this file."
)
@click.option(
    "--profile", metavar="NAME", help="Take fields, extract, main and strip from this profile."
)
@click.option("--folder", multiple=True, metavar="FOLDER", help="A worker's, for a shared crawl.")
def export(
    crawl: StoredCrawl,
    form: str | None,
    to: str,
    match: str | None,
    exclude: tuple[str, ...],
    keeps_all: bool,
    list_left_out: bool,
    urls: bool,
    chunk_size: int | None,
    items: bool,
    use: tuple[str, ...],
    since: int | None,
    as_of: int | None,
    config: str | None,
    profile: str | None,
    **flags: Any,
) -> None:
    """Write a crawl in another form, with no network."""
    if not form:
        form = "jsonl" if to == "-" else _BY_SUFFIX.get(Path(to).suffix.lower())
    if not form:
        raise ConfigError(f"--format is needed: {', '.join(FORMATS)}")
    file = profiles.find_config(config, use_default=bool(profile))
    settings = profiles.layered(file, profile, options.given(flags))
    wanted = {name: settings[name] for name in _EXPORT_SETTINGS if name in settings}
    left_out: Counter[str] = Counter()

    def note(page: LeftOut) -> None:
        left_out[page.reason] += 1
        if list_left_out:
            line = f"{page.url}  {page.reason}" + (f": {page.detail}" if page.detail else "")
            (say if to == "-" else show)(line)  # never among the exported lines

    written = crawl.export(
        form, to, match=match, exclude=exclude, items=items, all=keeps_all, urls=urls,
        use=use, chunk_size=chunk_size, since=since, as_of=as_of, on_left_out=note, **wanted,
    )  # fmt: skip
    if to != "-":
        noun = "item" if items and since is None else "page"
        if form == "chunks":
            noun = "chunk" if since is None else "line"
        say(f"Wrote {count(written, noun)} to {to}")
    for reason, pages in left_out.items():
        say(f"Left out {count(pages, 'page')} {reason}.")
    is_by_choice = (each != UNREADABLE and not each.startswith(REFUSED) for each in left_out)
    if any(is_by_choice) and not list_left_out:
        say("--list-left-out names them, and --all keeps them.")


export.params += options.setting_options(*_EXPORT_SETTINGS)


@reads_a_crawl
@click.argument("url", required=False)
@click.option(
    "--since",
    metavar="RUN",
    callback=_run_number,
    help="The net change since this run. [the last refresh]",
)
@click.option("--match", metavar="REGEX", help="Only the URLs that match, also sitemaps and feeds.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.option("--folder", multiple=True, metavar="FOLDER", help="A worker's, for a shared crawl.")
def diff(
    crawl: StoredCrawl, url: str | None, since: int | None, match: str | None, form: str
) -> int:
    """Show what the last refresh changed, on all pages or on one.

    Exits 1 if anything changed. If nothing did, but the refresh is not finished, exits 2.
    """
    changes: Counter[str] = Counter()
    for page in crawl.diff(url, since=since, match=match):
        if form == "json":
            print(",\n" if changes else "[\n", json.dumps(asdict(page)), sep="", end="")
        else:
            show(f"{page.change}: {page.url}", *(line.expandtabs() for line in page.lines))
        changes[page.change] += 1
    if form == "json":
        print("\n]" if changes else "[]")
    say(", ".join(f"{n:,} {change}" for change, n in changes.items()) or "No change was found.")
    now = crawl.status()
    unchecked = now.changes.get("not checked", 0) - now.held
    if now.held:
        say(f"warning: the loss of {count(now.held, 'page')} is held; see status")
    if unchecked > 0:
        say(f"warning: {count(unchecked, 'page')} could not be checked")
    if changes:
        return 1
    if now.held:
        raise ConfigError("the refresh holds a loss; run its command again, or with --accept")
    if now.outcome not in ("finished", "limit") or (unchecked > 0 and now.waiting):
        raise ConfigError("the refresh is not finished; run its command again")
    return 0


@reads_a_crawl
@click.option("--format", "form", type=click.Choice(["text", "csv", "json"]), default="text")
def links(crawl: StoredCrawl, form: str) -> int:
    """List broken links, soft 404s, missing anchors and redirects.

    Exits 1 if a link or anchor is broken, or if the crawl is unfinished or fetched no page.
    """
    found = crawl.links()
    if form == "json":
        print(json.dumps({"ok": found.ok} | asdict(found), indent=2))
    elif form == "csv":
        write = sys.stdout.buffer.write
        write(csv_line(["verdict", "url", "reason", "chain", "page", "text"], is_first=True))
        for each in found.findings:
            facts = each.verdict, each.url, each.reason, " ".join(each.chain)
            for page, text in zip(each.pages or [""], each.texts or [""], strict=True):
                write(csv_line([*facts, page, text]))
    else:
        show(*findings.as_text(found))
    if found.problem:
        say(f"error: {found.problem}")
    return 0 if found.ok else 1


@reads_a_crawl
@click.option("--to", default="report.html", metavar="FILE", show_default=True)
def report(crawl: StoredCrawl, to: str) -> None:
    """Write one self-contained HTML page about a crawl."""
    crawl.report(to)
    say(f"Wrote {to}")

"""A stored crawl in other forms, streamed in crawl order."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import AsyncIterator, Iterator

from crawler.errors import ConfigError, StorageError
from crawler.models import ExtractOptions, Record, StoredPage
from crawler.reports.export import items, tables, updates
from crawler.reports.export.chunks.chunks import Chunks
from crawler.reports.export.manifest import Owner
from crawler.reports.export.markdown_files import LeftOut, MarkdownFiles, has_markdown
from crawler.reports.export.mirror import FRONT_PAGE, Mirror
from crawler.reports.export.names import Names
from crawler.reports.export.selection import Selection, has_content
from crawler.reports.export.target import Target, one_file
from crawler.reports.plain import count
from crawler.reports.source import Source
from crawler.settings.paths import user_path
from crawler.workers.pool import Pool

log = logging.getLogger(__name__)

FORMATS = ("jsonl", "csv", "markdown", "chunks", "mirror")
REFUSED = "whose site has opted out of"


def refused(selection: Selection, form: str, *, is_of_items: bool) -> Iterator[LeftOut]:
    """The pages that this export would have without its `uses`."""
    if selection.uses and not selection.source.settings.get("robots", True):
        log.warning("the crawl was made with --no-robots, so --use may not know what sites refuse")
    for page in selection.refused_pages():
        if _is_exported(selection.source, page, "items" if is_of_items else form):
            uses = [use for use in page.record.refuses if use in selection.uses]
            yield LeftOut(page.record.url, f"{REFUSED} {' and '.join(uses)}", None)


def _is_exported(source: Source, page: StoredPage, form: str) -> bool:
    if form == "items":
        return bool(page.items)
    if form == "mirror":
        return has_content(source, page)
    return form in ("jsonl", "csv") or has_markdown(source, page)


def write_items(selection: Selection, form: str, to: str) -> int:
    if form not in ("jsonl", "csv"):
        raise ConfigError("format: items are written as jsonl or csv")
    if not selection.source.settings.get("handlers"):
        raise ConfigError("this crawl had no handlers, so it has no items")
    write = items.write_csv if form == "csv" else items.write_jsonl
    if selection.since is not None:
        if form == "csv":
            raise ConfigError("since: a page's items go into one line, so use --format jsonl")
        write = items.write_updates
    _warn_if_partial(selection.source)
    with one_file(to) as file:
        return write(file, selection)


async def write_table(selection: Selection, options: ExtractOptions, form: str, to: str) -> int:
    if selection.must_parse(options):
        selection.source.require_bodies()
    _warn_if_partial(selection.source)
    has_changes = selection.since is not None or bool(selection.source.summary().changes)
    async with _workers() as pool:
        records = _lines(selection, options, pool)
        with one_file(to) as file:
            if form == "jsonl":
                written = await tables.write_jsonl(file, records)
            else:
                written = await tables.write_csv(file, records, options, has_changes=has_changes)
    if "markdown" in options.fields and selection.since is None:
        log.warning(
            "this has a row for every URL, with copies, noindex pages and errors; --format markdown"
            " writes only the pages that are worth a file, and --list-left-out names the others"
        )
    return _unless_some_are_lost(written, selection)


async def _lines(
    selection: Selection, options: ExtractOptions, pool: Pool
) -> AsyncIterator[Record | dict[str, object]]:
    async for page, record in selection.records(options, pool):
        if selection.since is not None:
            record.change = updates.change_of(selection, page)
        yield record
    if selection.since is not None:
        for page in updates.newly_refused(selection):
            yield updates.gone(page.record)
        for record in updates.removed_lines(selection):
            yield updates.gone(record)


async def write_chunks(selection: Selection, chunks: Chunks, to: str) -> int:
    if selection.must_parse(chunks.files.options):
        selection.source.require_bodies()
    _warn_if_partial(selection.source)
    async with _workers() as pool, contextlib.aclosing(chunks.lines(selection, pool)) as lines:
        with one_file(to) as file:
            written = await tables.write_jsonl(file, lines)
    return _unless_some_are_lost(written, selection, "line")


async def write_folder(selection: Selection, files: MarkdownFiles | Mirror, to: str) -> int:
    source = selection.source
    form = "mirror" if isinstance(files, Mirror) else "markdown"
    if selection.since is not None:
        raise ConfigError(
            f"since: --format {form} brings a whole folder up to date, and touches only the files"
            " that have changed; leave --since out, or use --format jsonl or chunks"
        )
    if isinstance(files, Mirror) or selection.must_parse(files.options):
        source.require_bodies()
    _warn_if_partial(source)
    if to == "-":
        raise ConfigError(f"--format {form} writes a folder; name one with --to")
    with (
        contextlib.closing(Names()) as names,
        contextlib.closing(Target(user_path(to), Owner.of(source, form))) as target,
    ):
        # Names do not depend on the selection, so that a page keeps its file from export to export.
        for page in source.all_pages():
            if has_content(source, page) and (suffix := files.suffix_of(page.record)):
                names.give(page.record.unique_url, *suffix)
        for page in selection.refused_pages():
            names.take_back(page.record.unique_url)  # so that its file of an earlier export goes
        for page in selection.pages():
            if name := names.of(page.record.unique_url):
                target.check(name)
        async with _workers() as pool:
            written = await files.write(selection, names, target, pool)
        target.prune(lambda name: name == FRONT_PAGE or names.is_given(name))
    return _unless_some_are_lost(written, selection)


@contextlib.asynccontextmanager
async def _workers() -> AsyncIterator[Pool]:
    pool = Pool()
    try:
        yield pool
    finally:
        await pool.close()


def _warn_if_partial(source: Source) -> None:
    if cause := source.why_partial():
        log.warning("%s, so this export is partial", cause)


def _unless_some_are_lost(written: int, selection: Selection, noun: str = "page") -> int:
    if selection.lost:
        raise StorageError(
            f"wrote {count(written, noun)}, and left out {selection.lost:,} that the archive "
            "has lost; run the crawl's command again to fetch what is missing"
        )
    return written

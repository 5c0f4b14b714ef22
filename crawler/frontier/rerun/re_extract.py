"""Parses the stored pages again from the archive, when the settings ask for more of them."""

import logging
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from crawler.errors import ConfigError
from crawler.frontier import notes
from crawler.frontier.frontier import Frontier
from crawler.models import ExtractOptions, StoredPage
from crawler.parse import records
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task, task_for

log = logging.getLogger(__name__)

_PAGES_PER_TRANSACTION = 100


def is_needed(frontier: Frontier, options: ExtractOptions) -> bool:
    """Raises if it is, and the bodies are not there."""
    old, counts = notes.EXTRACT_OPTIONS.read(frontier.db), frontier.reader.counts()
    if not counts.get("pages"):
        return False
    has_bodies = not (frontier.db.shared or counts.get("unarchived"))
    is_same = old is not None and (old.fields, old.extract) == (options.fields, options.extract)
    if old and options.wants_content:
        is_same &= (old.main, old.strip) == (options.main, options.strip)
        is_same &= old.rules == options.rules or not has_bodies
    if old and is_same and (old.assets or not options.assets):
        # The stored links lack the parameters that were dropped until now.
        has_new_links = not set(old.drop_params) <= set(options.drop_params)
        return has_bodies and (has_new_links or (options.checks_links and not old.checks_links))
    if not has_bodies:
        raise ConfigError(
            "fields, extract, main, strip or assets differ from the stored crawl's, and its pages "
            "cannot be recomputed without its whole archive in one folder; restore the earlier "
            "settings, or start over with --fresh"
        )
    return True


def as_stored(frontier: Frontier, options: ExtractOptions) -> ExtractOptions:
    """Where pages are not parsed again, some still have the text that older rules made."""
    old = notes.EXTRACT_OPTIONS.read(frontier.db)
    has_old_text = old and old.wants_content and frontier.reader.counts().get("pages")
    return replace(options, rules=old.rules) if old and has_old_text else options


async def re_extract(frontier: Frontier, pool: Pool, check_stop: Callable[[], None]) -> None:
    options = frontier.admission.settings.extract_options
    log.warning("the settings or the rules have changed, so the stored pages are parsed again")

    def tasks() -> Iterator[tuple[StoredPage, Task | None]]:
        for page in frontier.reader.all_pages():
            stored = frontier.files.document_of(page) if page.record.has_body else None
            yield page, task_for(page, *stored, options) if stored else None

    frontier.set_extract_options(None)  # until all pages have the new ones
    done: list[tuple[StoredPage, StoredPage]] = []
    async for page, result in pool.map(tasks()):
        parsed = result.parsed if result else None
        done.append((page, records.parsed_again(page, parsed, options)))
        if len(done) == _PAGES_PER_TRANSACTION:
            check_stop()
            frontier.replace_pages(done)
            done = []
    frontier.replace_pages(done)
    frontier.set_extract_options(options)

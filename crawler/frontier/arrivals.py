"""The first part of a save: what each result makes of its URL's page. It writes no row."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from crawler import urls
from crawler.archive.crawl_files import CrawlFiles
from crawler.frontier.database import chunks
from crawler.frontier.history import signals, versions
from crawler.frontier.reader import Reader, as_rows, row_query
from crawler.frontier.refresh.state import Refresh
from crawler.models import Kind, Result, State, StoredPage
from crawler.policy import refusals, revisit
from crawler.policy.access import Access
from crawler.policy.redirects import LoopCheck
from crawler.policy.revisit import Update
from crawler.policy.transitions import Row
from crawler.render import rules


class Arrival(NamedTuple):
    row: Row
    old: StoredPage | None
    result: Result


class Sorted(NamedTuple):
    to_save: list[Arrival]
    to_judge: list[Arrival]  # they may be losses
    to_ask_again: list[str]  # URLs, now that we have a cookie
    signals: dict[str, bytes]  # of their origins


class Arrivals:
    def __init__(self, reader: Reader, files: CrawlFiles, access: Access, refresh: Refresh) -> None:
        self._reader, self._files, self._access, self._refresh = reader, files, access, refresh
        self._loops = LoopCheck(reader.rows_by_key)

    def sort(self, results: list[Result], run: int) -> Sorted:
        """Those that are no longer wanted are dropped."""
        rows, by_origin = self._rows_and_signals(results)
        pairs = [(rows[result.request.id], result) for result in results]
        accepted, to_ask_again = self._loops.check([pair for pair in pairs if _is_wanted(*pair)])
        with_line = [row.id for row, _ in accepted if row.has_line]
        stored = dict(zip(with_line, self._reader.pages_of(with_line), strict=True))
        found, losses = Sorted([], [], to_ask_again, by_origin), self._refresh.losses
        for row, result in accepted:
            arrival = Arrival(row, stored.get(row.id), result)
            self._access.take_secrets(result.link_info.requests)
            self._fail_if_worse(*arrival, run)
            if row.due is not None:
                self._refresh.note(row, result)
            must_wait = losses and losses.must_wait(*arrival)
            (found.to_judge if must_wait else found.to_save).append(arrival)
        return found

    def updates_for(self, arrivals: list[Arrival]) -> list[Update]:
        """Their replies are archived now."""
        results = [each.result for each in arrivals]
        locations = self._files.archive_results(results, list(map(self._earlier_page, arrivals)))
        updates = [
            revisit.update_for(*each, location, self._refresh.has_begun)
            for each, location in zip(arrivals, locations, strict=True)
        ]
        # A shorter path to some was found meanwhile.
        nearer = [update for update in updates if update.page.record.depth != update.row.depth]
        pages = at_their_depths(self._reader, [(update.row, update.page) for update in nearer])
        for update in nearer:
            update.page = pages[update.row.id]
        return updates

    def _rows_and_signals(self, results: list[Result]) -> tuple[dict[int, Row], dict[str, bytes]]:
        """In one round trip."""
        if not results:
            return {}, {}
        row_ids = chunks(result.request.id for result in results)
        of_rows = [row_query("id IN (?*)", some) for some in row_ids]
        of_signals = signals.queries_for(urls.origin_of(result.record.url) for result in results)
        found = self._reader.db.together(of_rows + of_signals)
        rows = {row.id: row for some in found[: len(of_rows)] for row in as_rows(some)}
        return rows, dict(row for some in found[len(of_rows) :] for row in some)

    def _fail_if_worse(self, row: Row, old: StoredPage | None, result: Result, run: int) -> None:
        """A failure leaves the old page standing, and is tried again by the next run."""
        refresh = self._refresh
        if not refresh.accepts_losses or result.record.error:
            refusals.keep_if_refused(row, old, result, run, refresh.first_run)
        rules.keep_if_worse(old, result)
        if not refresh.accepts_losses:
            rules.keep_if_turned_away(old, result)
        if row.kind is Kind.SEED and refusals.is_refusal(result.record):
            # The next run may have better credentials.
            result.has_failed |= self._access.has_credentials(urls.origin_of(row.url))

    def _earlier_page(self, arrival: Arrival) -> StoredPage | None:
        """The version that has had the same body, or else the present one."""
        row, old, result = arrival
        digest = result.record.digest
        if old and digest and digest != old.record.digest and not result.is_same:
            return versions.with_digest(self._reader.db, row.id, digest) or old
        return old


def at_their_depths(reader: Reader, pages: list[tuple[Row, StoredPage]]) -> dict[int, StoredPage]:
    """By row: the pages with the depth and referrer that their rows have now."""
    referrers = reader.rows_by_id({row.referrer for row, _ in pages if row.referrer})
    moved = {}
    for row, page in pages:
        referrer = referrers[row.referrer].url if row.referrer else None
        moved[row.id] = replace(
            page, record=replace(page.record, depth=row.depth, referrer=referrer)
        )
    return moved


def _is_wanted(row: Row, result: Result) -> bool:
    if result.is_judged:
        return row.state is State.PENDING
    is_sent_again = result.is_outdated or revisit.has_old_headers(row, result)
    return row.state.is_queued and not is_sent_again

"""Queues rows for a refresh, and notes on their lines that they are not checked yet.

A handler's request may hold a token of yesterday's page. So it is only marked, and the page that
asks for it is queued in its place. It is sent once that page has asked for it again.
"""

from msgspec.structs import replace

from crawler.frontier.changes import Changes
from crawler.frontier.database import chunks
from crawler.frontier.frontier import Frontier
from crawler.models import NEWS, Change, Due, State, StoredPage
from crawler.policy import links, transitions
from crawler.policy.transitions import Row

_PAGES_AT_ONCE = 200


def queue(frontier: Frontier, rows: list[Row]) -> None:
    while rows:
        waiting = [row for some in chunks(rows, _PAGES_AT_ONCE) for row in _queue(frontier, some)]
        referrers = frontier.reader.rows_by_id({row.referrer or 0 for row in waiting}).values()
        began = frontier.refresh.began
        rows = [row for row in referrers if row.state is State.DONE and (row.turn_at or 0) < began]


def _queue(frontier: Frontier, rows: list[Row]) -> list[Row]:
    """Returns those that wait for their pages."""
    verdicts = {row.key: frontier.admission.judge_again(row) for row in rows}
    asked_again, now = _asked_for_again(frontier, rows), frontier.db.now()
    waiting: list[Row] = []

    def change(changes: Changes, had_conflict: bool) -> None:
        changes.load(verdicts)
        for key, page in zip(verdicts, frontier.reader.pages_of([r.id for r in rows]), strict=True):
            row = changes[key]
            known: Change | None = None
            if page and _is_left_alone(row, page):
                row, known = transitions.left_alone(row), "same"
            elif row.is_only_requested and key not in asked_again:
                row = transitions.left_to_its_page(row)
                waiting.append(row)
            else:
                row = transitions.refreshed(row, verdicts[key])
            changes[key] = transitions.had_its_turn(row, now)
            if page and not (frontier.refresh.plan.keeps_news and page.record.change in NEWS):
                unchecked = replace(
                    page, record=replace(page.record, change=known), is_not_due=False
                )
                changes.replace_page(page, unchecked, is_new_version=False)

    frontier.commit(change)
    return waiting


def _asked_for_again(frontier: Frontier, rows: list[Row]) -> set[str]:
    """The keys of what their referrers ask for, where this refresh has fetched those already."""
    reader, keys = frontier.reader, set[str]()
    referrers = reader.rows_by_id({row.referrer or 0 for row in rows if row.is_only_requested})
    for row in referrers.values():
        has_had_turn = (row.turn_at or 0) >= frontier.refresh.began and not row.awaits_link
        if row.state is State.DONE and has_had_turn and (page := reader.page(row)):
            keys.update(links.asked_for_by(row, page))
    return keys


def _is_left_alone(row: Row, page: StoredPage) -> bool:
    """A page that is gone waits for a link to it, unless it is a seed or has a new date or link."""
    if page.link_info.is_withdrawn and row.is_only_requested:
        return not row.state.is_queued
    is_deleted = page.record.status in (404, 410) and not row.state.is_queued
    return is_deleted and row.depth > 0 and row.due not in (Due.DATE, Due.LINKED)

"""Queues rows for a refresh, and notes on their lines that they are not checked yet."""

from msgspec.structs import replace

from crawler.frontier.changes import Changes
from crawler.frontier.database import chunks
from crawler.frontier.frontier import Frontier
from crawler.models import NEWS, Due, StoredPage
from crawler.policy import transitions
from crawler.policy.transitions import Row

_PAGES_AT_ONCE = 200


def queue(frontier: Frontier, rows: list[Row]) -> None:
    for some in chunks(rows, _PAGES_AT_ONCE):
        _queue_some(frontier, some)


def _queue_some(frontier: Frontier, rows: list[Row]) -> None:
    verdicts = {row.key: frontier.admission.judge_again(row) for row in rows}
    now = frontier.db.now()

    def change(changes: Changes, had_conflict: bool) -> None:
        changes.load(verdicts)
        for key, page in zip(verdicts, frontier.reader.pages_of([r.id for r in rows]), strict=True):
            row = changes[key]
            if page and _is_left_alone(row, page):
                row, is_asked = transitions.left_alone(row), False
            elif page and page.link_info.is_withdrawn and row.method != "GET":
                row, is_asked = replace(row, due=None), True  # no handler asks for it any more
            else:
                row, is_asked = transitions.refreshed(row, verdicts[key]), True
            changes[key] = transitions.had_its_turn(row, now)
            if page and not (frontier.refresh.plan.keeps_news and page.record.change in NEWS):
                record = replace(page.record, change=None if is_asked else "same")
                unchecked = replace(page, record=record, is_not_due=False)
                changes.replace_page(page, unchecked, is_new_version=False)

    frontier.commit(change)


def _is_left_alone(row: Row, page: StoredPage) -> bool:
    """A page that is gone waits for a link to it, unless it is a seed or has a new date or link."""
    is_deleted = page.record.status in (404, 410) and not row.state.is_queued
    return is_deleted and row.depth > 0 and row.due not in (Due.DATE, Due.LINKED)

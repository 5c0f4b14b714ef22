"""A request's secret headers are in memory only. After a restart, its page's handler gives them."""

from collections.abc import Callable

from crawler.frontier.frontier import Frontier
from crawler.frontier.schema import PUT_OFF
from crawler.models import Kind, State
from crawler.policy import transitions
from crawler.policy.transitions import NO_SECRET, Row, Verdict


def renew(frontier: Frontier) -> bool:
    """Once the queues are empty. False if there is nothing left to try in this run."""
    if not frontier.reader.counts().get(f"skipped:{NO_SECRET}"):
        return False
    steps = len(frontier.renewed)
    for rows in frontier.reader.scan(f"{PUT_OFF} AND cause = '{NO_SECRET}'"):
        at_hand, sources, unwanted = [], [], []
        for row in rows:
            if row.secret in frontier.admission.access.secrets:
                at_hand.append(row)
            elif source := _page_that_asks_for(frontier, row):
                sources.append(source)
            elif row.has_line or row.kind is not Kind.SEED:
                unwanted.append(row)
        _try_once(frontier, at_hand, transitions.queued_again)
        _try_once(
            frontier, [row for row in sources if row.state is State.DONE], transitions.replayed
        )
        _try_once(frontier, unwanted, transitions.withdrawn)
    return len(frontier.renewed) > steps


def _try_once(
    frontier: Frontier, rows: list[Row], transition: Callable[[Row, Verdict], Row]
) -> None:
    """Or workers of a shared crawl could pass a request back and forth for ever."""
    untried = [row for row in rows if (row.key, transition) not in frontier.renewed]
    frontier.renewed.update((row.key, transition) for row in untried)
    frontier.judge_again(untried, transition)


def _page_that_asks_for(frontier: Frontier, row: Row) -> Row | None:
    reader = frontier.reader
    made = reader.rows_by_key([row.secret]).get(row.secret, row)  # as it was before any redirect
    for source in reader.rows_by_key([made.payload.source] if made.payload else []).values():
        page = reader.page(source)
        if page and any(wanted.key == made.key for wanted in page.link_info.requests):
            return source
    return None

"""A request's secret headers are in memory only. After a restart, its page's handler gives them."""

from crawler.frontier.frontier import Frontier
from crawler.frontier.schema import PUT_OFF
from crawler.models import State
from crawler.policy import transitions
from crawler.policy.transitions import NO_SECRET, Row


def renew(frontier: Frontier) -> bool:
    """Once the queues are empty. False if there is nothing left to try in this run."""
    if not frontier.reader.counts().get(f"skipped:{NO_SECRET}"):
        return False
    secrets, tried = frontier.admission.access.secrets, frontier.renewed
    has_queued = False
    for rows in frontier.reader.scan(f"{PUT_OFF} AND cause = '{NO_SECRET}'"):
        at_hand = [row for row in rows if row.secret in secrets and (row.key, "sent") not in tried]
        tried.update((row.key, "sent") for row in at_hand)
        frontier.judge_again(at_hand, transitions.queued_again)

        sources = {_source_of(frontier, row) for row in rows if row.secret not in secrets}
        pages = frontier.reader.rows_by_key(key for key in sources if (key, "handled") not in tried)
        ready = [page for page in pages.values() if page.state is State.DONE]
        tried.update((page.key, "handled") for page in ready)
        frontier.judge_again(ready, transitions.replayed)
        has_queued |= bool(at_hand or ready)
    return has_queued


def _source_of(frontier: Frontier, row: Row) -> str:
    """The key of the page whose handler made the request, before any redirect. A seed has none."""
    made = frontier.reader.rows_by_key([row.secret]).get(row.secret, row)
    return made.payload.source if made.payload else ""

"""When a refresh with `max_age` will next ask for a page, and why, in words."""

from datetime import datetime

from crawler.frontier import notes
from crawler.frontier.refresh import choosing
from crawler.models import Due, Record, State, timestamp
from crawler.policy.transitions import Row
from crawler.reports.source import Source

_REASONS = {
    Due.DATE: "its date in a sitemap or feed has moved",
    Due.SAME_DAY: "its date has no time, and may hide a later edit",
    Due.LINKED: "it has a new link",
    Due.LISTING: "it has led to new pages",
    Due.CHANGED: "it has changed lately",
    Due.AGE: "it is among the oldest",
    Due.NEAR_LOSS: "pages near it are lost",
}


def when_due(source: Source, row: Row, record: Record) -> str | None:
    """None unless the latest refresh had a `max_age`."""
    db = source.db
    max_age = notes.REFRESH_PLAN.read(db).max_age
    if not max_age:
        return None

    def is_among(condition: str) -> bool:
        return bool(source.select(f"id = ? AND {condition}", row.id))

    if is_among(choosing.ALWAYS):
        return "it is due at every refresh, as a seed, a sitemap, a feed or a handler's listing is"
    if row.state is not State.DONE or row.due is Due.ALWAYS:
        return "it is due at the next refresh, since it has not been checked"
    reason = row.due
    if is_among(f"id IN ({choosing.listings(db)})"):
        reason = Due.LISTING
    elif is_among(f"id IN ({choosing.lately_changed(max_age, db.now())})"):
        reason = Due.CHANGED
    if reason in _REASONS:
        return f"it is due at the next refresh, since {_REASONS[reason]}"
    if reason in (Due.DOUBTED, Due.BACKLOG):
        return "it is due within a few refreshes, since its sitemap has dropped it or was doubted"
    if row.awaits_link:
        return "it is due when a page that is checked links to it"
    latest = timestamp(datetime.fromisoformat(record.checked_at).timestamp() + max_age)[:16]
    sooner = "when its date moves or its turn comes" if row.dated else "when its turn comes"
    return (
        f"it was last checked at {record.checked_at}, and by max_age is due {sooner}, by {latest}Z"
    )

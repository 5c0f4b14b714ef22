"""Finds the requests that handlers have asked for in vain, so that their items may be missing."""

from collections.abc import Iterator

from crawler.frontier import notes
from crawler.frontier.reader import Reader
from crawler.frontier.schema import REQUESTED
from crawler.models import Kind, State, StoredPage
from crawler.policy import refusals
from crawler.policy.transitions import Row

ADVICE = (
    "Requests of the handlers have failed, so items may be missing. If a token has expired,"
    " refresh=True asks for their pages anew. status= lets a handler take such replies."
)
_SUSPECTS = f"state = {State.FAILED:d} OR (state = {State.DONE:d} AND is_ok = 0 AND {REQUESTED})"


def find(reader: Reader) -> Iterator[str]:
    """Each in words."""
    if not notes.SETTINGS.read(reader.db).get("handlers"):
        return
    for rows in reader.scan(_SUSPECTS):
        for row, page in zip(rows, reader.pages_of([row.id for row in rows]), strict=True):
            if page and (why := _why_missed(row, page)):
                yield f"{row.method} {row.url}: {why}"


def _why_missed(row: Row, page: StoredPage) -> str | None:
    record, info = page.record, page.link_info
    if info.is_withdrawn or record.error == "handler":
        return None
    if row.state is State.FAILED and info.has_waited and not info.is_taken:
        return record.detail
    if info.is_taken or not row.has_role(Kind.REQUEST):
        return None
    if record.error or row.state is State.FAILED:
        return record.detail or row.detail
    if record.redirect:
        is_refused = refusals.is_refusal(record)
        return (
            f"a redirect to {refusals.target_of(row.url, record.redirect)}" if is_refused else None
        )
    return None if record.status in (404, 410) else f"HTTP {record.status}"

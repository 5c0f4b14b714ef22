"""Which failures are worth another try, and how long to wait before it."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime

from crawler import limits
from crawler.models import SAFE_METHODS, Reply

TRANSIENT_ERRORS = frozenset(
    {"dns", "connect", "timeout", "truncated", "proxy", "server-error", "rate-limited"}
)
THROTTLING_STATUSES = (429, 503)

_LONGEST_BACK_OFF = 300


def error_of(status: int) -> str | None:
    """The error code for a status that is worth another try."""
    if status == 429:
        return "rate-limited"
    return "server-error" if status == 408 or (500 <= status < 600 and status != 501) else None


def has_failed(reply: Reply) -> bool:
    """It says nothing about the page, so a later run asks again."""
    return reply.status is None or reply.error in TRANSIENT_ERRORS or reply.error == "blocked"


def may_be_outage(reply: Reply) -> bool:
    return reply.error in TRANSIENT_ERRORS and reply.status != 429


def pause_after(reply: Reply, failures: int) -> float:
    """Seconds until the next try. After a 429 or a 503, the whole host is paused instead."""
    return back_off(failures) if failures and reply.status not in THROTTLING_STATUSES else 0


def may_repeat(method: str, reply: Reply) -> bool:
    """A POST only if it cannot have arrived, or was turned away."""
    if method in SAFE_METHODS:
        return True
    was_turned_away = not reply.has_arrived or reply.status in THROTTLING_STATUSES
    return was_turned_away and not reply.follows_post


def back_off(tries: int) -> float:
    return float(min(2 ** min(tries - 1, 20), _LONGEST_BACK_OFF))


def retry_after(reply: Reply) -> float | None:
    """Seconds, from a number or a date. A date is read against the server's own clock."""
    value = reply.headers.get("retry-after", "").partition("\n")[0].strip()
    if re.fullmatch(r"\d+(\.\d+)?", value, re.ASCII):
        return min(float(value), limits.LONGEST_PAUSE)
    if (then := seconds_of(value)) is None:
        return None
    now = seconds_of(reply.headers.get("date", ""))
    return min(max(then - (reply.sent_at if now is None else now), 0), limits.LONGEST_PAUSE)


def seconds_of(date: str) -> float | None:
    """An HTTP date as seconds since 1970."""
    try:
        moment = parsedate_to_datetime(date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None

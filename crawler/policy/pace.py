"""How fast a host may be asked, and whether it still answers. Time is an argument."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from crawler import limits
from crawler.models import CrawlRequest, Kind, Purpose, Reply
from crawler.policy import retry
from crawler.settings.config import Settings

# Why a host is set aside, which leaves its URLs for a later run.
AT_MAX_PAGES = "max_pages"
AT_HOST_LIMIT = "max_pages_per_host"
FAILING = "failing"
OUTAGE = "outage"
NO_NETWORK = "network"
WALL = "wall"
LOGIN = "login"
COOKIES = "cookies"
LONG_RETRY_AFTER = "retry-after"
LONG_CRAWL_DELAY = "crawl-delay"

STORED = (
    "delay", "per_host", "crawl_delay", "slowdown", "last_start", "paused_until", "answered",
    "failed_urls", "set_aside", "detail",
)  # fmt: skip

_LEAST_SLOWDOWN = 0.25
_MOST_SLOWDOWN = 8  # times the usual delay
_RECOVERY = 0.8  # of the slowdown is left after each good reply
_FAILURES_BEFORE_DOUBT = 10
_SLOW_REPLY = 2.0  # seconds until it begins
_LONGEST_REST = 60.0
_LAST_REPLY_WEIGHT = 0.2  # in the error rate; so the three tries of one URL stay below a half
_HIGH_ERROR_RATE = 0.5
_CLOCK_SLACK = 0.1  # seconds by which a request may leave before a pause has ended


class Pace(Struct, frozen=True):
    """Times are seconds since 1970, on the database's clock."""

    delay: float = 0.0  # these two are the user's limits
    per_host: int = 1
    crawl_delay: float = 0.0
    slowdown: float = 0.0  # a delay that 429s, 5xx replies and timeouts have brought about
    last_start: float = 0.0
    paused_until: float = 0.0
    answered: int = 0  # 1 once it has answered a request within the scope
    failed_urls: int = 0  # in a row, in this run
    set_aside: str | None = None
    detail: str | None = None  # why it is set aside, in words
    latency: float = 0.1
    slowed_at: float = 0.0
    error_rate: float = 0.0  # of 5xx replies and timeouts, among the latest requests
    is_resting: bool = False  # its pause is for a slow reply
    successes: int = 0
    failures: int = 0  # requests, in a row
    first_pause_end: float = 0.0  # of the Retry-Afters since its last good reply

    @property
    def gap(self) -> float:
        """The delay that is in force."""
        return max(self.delay, self.crawl_delay, self.slowdown)

    @property
    def ready_at(self) -> float:
        return max(self.paused_until, self.last_start + self.gap)

    @property
    def is_off_limits(self) -> bool:
        """It gets no request in this run, not even for another host's robots.txt."""
        return self.set_aside in (LONG_RETRY_AFTER, LONG_CRAWL_DELAY)

    @property
    def may_be_down(self) -> bool:
        return self.failures >= _FAILURES_BEFORE_DOUBT


def limited(pace: Pace, origins: Collection[Settings]) -> Pace:
    """A host's origins share the strictest of their limits."""
    return replace(
        pace,
        delay=max(settings.delay for settings in origins),
        per_host=min(settings.per_host for settings in origins),
        crawl_delay=pace.crawl_delay if any(settings.robots for settings in origins) else 0.0,
    )


def on_clock(pace: Pace, now: float) -> Pace:
    """If a stored last start is yet to come, the clock was ahead, so the waits begin now."""
    ahead = pace.last_start - now
    if ahead <= 0:
        return pace
    return replace(pace, last_start=now, paused_until=max(0.0, pace.paused_until - ahead))


def wait_after(pace: Pace, last_start: float) -> Pace:
    """Only what a host is still owed, for a crawl that starts over."""
    until = max(pace.paused_until, last_start + pace.crawl_delay)
    return Pace(last_start=last_start, paused_until=until)


def sent(pace: Pace, now: float) -> Pace:
    return replace(pace, last_start=now)


def replied(pace: Pace, reply: Reply, tries: int, now: float) -> Pace:
    """`tries` counts this one."""
    if reply.status is None:
        return struggled(pace, reply, now) if reply.error == "timeout" else pace
    pace = replace(pace, latency=pace.latency + (reply.elapsed - pace.latency) / 4)
    if pace.delay and reply.head_after > _SLOW_REPLY:
        pace = paused(pace, now + min(reply.head_after, _LONGEST_REST), is_resting=True)
    if reply.status in retry.THROTTLING_STATUSES:
        wait = retry.retry_after(reply)
        if wait is None:
            wait = retry.back_off(tries)
        return _slowed(paused(pace, now + wait, is_resting=False), reply, now)
    if reply.error in ("server-error", "timeout"):
        return struggled(pace, reply, now)
    slowdown = pace.slowdown if reply.error else _quicker(pace)
    return replace(pace, slowdown=slowdown, error_rate=pace.error_rate * (1 - _LAST_REPLY_WEIGHT))


def struggled(pace: Pace, reply: Reply, now: float) -> Pace:
    """After a 5xx or a timeout."""
    pace = replace(pace, error_rate=pace.error_rate + (1 - pace.error_rate) * _LAST_REPLY_WEIGHT)
    return _slowed(pace, reply, now) if pace.error_rate > _HIGH_ERROR_RATE else pace


def counted(pace: Pace, request: CrawlRequest, reply: Reply, patience: float) -> Pace:
    """After `replied`. A host's first Retry-After is waited out, and patience bounds the rest."""
    if reply.status and request.kind <= Kind.PAGE and not pace.answered:
        pace = replace(pace, answered=1)  # URLs left at other hosts do not spoil the outcome
    if reply.status in retry.THROTTLING_STATUSES and "retry-after" in reply.headers:
        if not pace.first_pause_end or pace.last_start < pace.first_pause_end - _CLOCK_SLACK:
            pace = replace(pace, first_pause_end=pace.paused_until)
        elif pace.paused_until > pace.first_pause_end + patience:
            how_long = ", for longer than patience allows" if patience else ""
            pace = set_aside(pace, LONG_RETRY_AFTER, f"it keeps answering {reply.status}{how_long}")
    if request.purpose is Purpose.ROBOTS:
        return pace
    if retry.has_failed(reply):
        return replace(pace, failures=pace.failures + 1)
    successes = pace.successes + 1
    return replace(pace, successes=successes, failures=0, failed_urls=0, first_pause_end=0.0)


def gave_up(pace: Pace, reply: Reply) -> Pace:
    """A URL has used up its tries, and no other has succeeded meanwhile."""
    pace = replace(pace, failed_urls=pace.failed_urls + 1)
    if pace.failed_urls < limits.FAILED_URLS_IN_A_ROW:
        return pace
    return set_aside(pace, FAILING, f"{pace.failed_urls} URLs in a row failed: {reply.detail}")


def set_aside(pace: Pace, code: str, detail: str) -> Pace:
    if pace.set_aside:
        return pace
    return replace(pace, set_aside=code, detail=detail)


def at_limit(pace: Pace, *, is_full: bool) -> Pace:
    code = AT_MAX_PAGES if is_full else AT_HOST_LIMIT
    return set_aside(pace, code, f"{code} is reached")


def checked(pace: Pace, now: float) -> Pace:
    """Set aside a host that asks for a longer wait than a run has."""
    if pace.is_off_limits:
        return pace
    if pace.paused_until - now > limits.LONGEST_WAIT:
        detail = f"it asked to be left alone for {(pace.paused_until - now) / 3600:.0f} h"
        return replace(pace, set_aside=LONG_RETRY_AFTER, detail=detail)
    if pace.last_start + pace.crawl_delay - now > max(limits.LONGEST_WAIT, pace.delay):
        detail = f"its robots.txt asks for {pace.crawl_delay:g} s between requests"
        return replace(pace, set_aside=LONG_CRAWL_DELAY, detail=detail)
    return pace


def impatient(pace: Pace, now: float, timeout: float) -> Pace:
    """For `get`, whose caller is waiting."""
    wait = max(pace.paused_until, pace.last_start + pace.crawl_delay) - now
    if wait <= timeout:
        return pace
    detail = (
        f"its host may be asked only in {wait:,.0f} s, which is longer than timeout; the wait is"
        " for a Retry-After, a Crawl-delay, or the delay of another crawl of yours"
    )
    return replace(pace, set_aside=LONG_RETRY_AFTER, detail=detail)


def must_be_saved(old: Pace, new: Pace) -> bool:
    """Would a kill lose something that the next run needs? It assumes the worst of `last_start`."""
    return (
        old.paused_until != new.paused_until
        or old.crawl_delay != new.crawl_delay
        or old.answered != new.answered
        or old.set_aside != new.set_aside
    )


def paused(pace: Pace, until: float, *, is_resting: bool) -> Pace:
    if until <= pace.paused_until:
        return pace
    return replace(pace, paused_until=until, is_resting=is_resting)


def _slowed(pace: Pace, reply: Reply, now: float) -> Pace:
    if now - reply.elapsed < pace.slowed_at:  # the request was sent at the old pace
        return pace
    return replace(pace, slowdown=_slower(pace), slowed_at=now)


def _slower(pace: Pace) -> float:
    usual = max(pace.delay, min(pace.crawl_delay, limits.LONGEST_WAIT))
    slowest = _MOST_SLOWDOWN * max(usual, _LEAST_SLOWDOWN)
    return min(max(2 * pace.slowdown, 2 * usual, _LEAST_SLOWDOWN), slowest)


def _quicker(pace: Pace) -> float:
    slowdown = pace.slowdown * _RECOVERY
    return slowdown if slowdown > max(pace.delay, pace.crawl_delay, 0.01) else 0.0

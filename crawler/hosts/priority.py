"""Which host goes first when slots are scarce. Time is an argument."""

from collections.abc import Iterable
from math import log2
from typing import Generic, Protocol, TypeVar

from crawler.policy.pace import Pace

# A host with twice the work left goes ahead of one that has waited this many seconds longer.
_HEAD_START = 5.0
_BOOST = 1e6
_BOOSTED_SHARE = 0.75  # of the slots
_BOOST_SECONDS = 2.0  # a slow host must not keep the others unknown


class Candidate(Protocol):
    pace: Pace
    queued: int
    pages: int
    served_at: float
    is_closed: bool


H = TypeVar("H", bound=Candidate)


class Priorities(Generic[H]):
    """The host with the most time left decides when a crawl ends, but none waits for ever.

    Judged by its queue of one, a new host would wait behind all that are known, yet it may turn
    out to be the largest. So a few at a time get a boost until they have their first page. The
    largest known host stays ahead of them, if it fits in the slots that they leave.
    """

    def __init__(self, concurrency: int) -> None:
        self._most_boosted = max(1, int(concurrency * _BOOSTED_SHARE))
        self._other_slots = concurrency - self._most_boosted
        self._new: dict[H, None] = {}
        self._boosted: dict[H, float] = {}  # until when
        self._largest: H | None = None

    def of(self, host: H) -> float:
        seconds_left = _seconds_left(host)
        priority = _HEAD_START * log2(seconds_left) - host.served_at
        if host in self._boosted:
            return priority + _BOOST
        if self._boosted:
            largest = self._largest
            if largest is None or largest.is_closed or seconds_left > _seconds_left(largest):
                self._largest = host
            if host is self._largest and host.pace.per_host <= self._other_slots:
                return priority + 2 * _BOOST
        return priority

    def add(self, hosts: Iterable[H]) -> None:
        self._new.update((host, None) for host in hosts if not host.pages)

    def pass_boost_on(self, now: float) -> list[H]:
        """Returns the hosts that have gained or lost it."""
        changed = [h for h, until in self._boosted.items() if not _is_unknown(h) or now > until]
        for host in changed:
            del self._boosted[host]
        while self._new and len(self._boosted) < self._most_boosted:
            host = next(iter(self._new))
            del self._new[host]
            if _is_unknown(host):
                self._boosted[host] = now + _BOOST_SECONDS
                changed.append(host)
        return changed


def _seconds_left(host: Candidate) -> float:
    pace = host.pace
    return max(host.queued, 1) * max(pace.gap, pace.latency / pace.per_host, 1e-4)


def _is_unknown(host: Candidate) -> bool:
    return not (host.pace.successes or host.is_closed)

"""Which good pages a check asks for, and what their replies add up to. Time is an argument."""

from collections import deque
from collections.abc import Collection
from enum import Enum, auto

from crawler.models import Sign
from crawler.policy import retry

_ENOUGH_SERVED = 2  # one proves little, since it may be open to all, or cached
_FRONT_PAGE_COUNTS_UNTIL = 3  # other probes have gone wrong
_LONGEST_PAUSE = 60
_PATIENCE_AT_START = 30


class Outcome(Enum):
    SERVED = auto()
    REFUSED = auto()
    TURNED_AWAY = auto()  # for want of a session
    FAILED = auto()
    UNCLEAR = auto()


class Patience:
    """The pauses between tries at something that is down."""

    def __init__(self, seconds: float, now: float, *, has_answered: bool) -> None:
        # Whoever starts a run against a site that is down should hear of it soon.
        self._deadline = now + (seconds if has_answered else min(seconds, _PATIENCE_AT_START))
        self.failures, self.was_down = 0, False

    def next_pause(self, now: float) -> float | None:
        """After a failure. None once patience has run out."""
        self.failures += 1
        self.was_down |= self.failures > 1  # one alone may have met a broken page
        if now >= self._deadline:
            return None
        return min(retry.back_off(self.failures), _LONGEST_PAUSE, self._deadline - now + 0.001)


class Probes:
    """Ask for `urls[0]` after `pause`, and call `note`, until there is an `outcome`."""

    def __init__(
        self,
        urls: list[str],
        patience: Patience,
        *,
        new: Collection[str] = (),
        front: str = "",
    ) -> None:
        """The `new` URLs come once a probe has gone wrong. One that is served is proof enough."""
        self.urls, self.patience = deque(urls), patience
        self.new, self._front = new, front
        self.pause = 0.0
        self.signs: list[Sign] = []  # of their replies
        self._served = self._refused = 0
        self.outcome = None if urls else Outcome.SERVED

    @property
    def has_met_trouble(self) -> bool:
        return bool(self._refused or self.patience.failures)

    def note(self, probe: Outcome, now: float) -> None:
        url, self.pause, had_trouble = self.urls.popleft(), 0.0, self.has_met_trouble
        if url in self.new:
            self._served += _ENOUGH_SERVED * (probe is Outcome.SERVED)
        elif probe is Outcome.FAILED:
            self.urls.append(url)
            if (pause := self.patience.next_pause(now)) is None:
                self.outcome = Outcome.FAILED
                return
            self.pause = pause
        else:
            self._served += probe is Outcome.SERVED
            self._refused += probe in (Outcome.REFUSED, Outcome.TURNED_AWAY)
        if self.has_met_trouble and not had_trouble:
            self.urls.extendleft(self.new)
        has_gone_wrong = self._refused + self.patience.failures >= _FRONT_PAGE_COUNTS_UNTIL
        if has_gone_wrong and len(self.urls) > 2 and self._front in self.urls:
            self.urls.remove(self._front)
        if self._served >= _ENOUGH_SERVED:
            self.outcome = Outcome.SERVED
        elif not self.urls or (probe is Outcome.TURNED_AWAY and url not in self.new):
            self.outcome = Outcome.REFUSED if self._refused else Outcome.SERVED

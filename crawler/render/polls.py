"""Tells when a page that has its content only goes on polling, so that no more polls are sent.

A poll comes after a wait on the page's clock, repeats the last call or brings its reply again, and
adds nothing to the page. Further polls get the last reply, so the page's other work goes on.
A page whose content may be a notice that it is waiting gets as many polls as an empty one.
"""

import re
from dataclasses import dataclass

from crawler import limits
from crawler.models import CrawlRequest, Fetched, Reply

_TIME_OR_RANDOM = re.compile(rb"\d{10,}")
_LARGEST_REPLY = 100_000  # that is kept in memory


@dataclass
class _Series:
    """Calls to one path, whatever the numbers in it."""

    asked: bytes  # these three of the last call
    outcome: Fetched
    asked_at: int
    calls: int = 1  # each after a wait, since the page last grew
    sent: int = 1
    has_one_address: bool = True
    is_stopped: bool = False


class Polls:
    def __init__(self) -> None:
        self._series: dict[str, _Series] = {}
        self.clock = 0  # the page's, in milliseconds, at the start of this step
        self._page_size = 0  # the largest so far
        self._may_be_waiting = False
        self.has_repeat = False  # in this step

    def stand_in_for(self, request: CrawlRequest) -> Fetched | None:
        """The last poll's outcome, if this one is not to be sent."""
        series = self._series.get(shape_of(request))
        if not (series and series.is_stopped):
            return None
        if self._may_be_waiting and series.sent < limits.RENDER_REPEATS:
            return None
        if series.has_one_address and series.asked != _asked_by(request):
            return None
        return series.outcome

    def note(self, request: CrawlRequest, outcome: Fetched) -> None:
        shape, asked = shape_of(request), _asked_by(request)
        last = self._series.pop(shape, None)
        if isinstance(outcome, Reply) and len(outcome.body or b"") > _LARGEST_REPLY:
            return
        series = self._series[shape] = _Series(asked, outcome, self.clock)
        if last and (asked == last.asked or _said_by(outcome) == _said_by(last.outcome)):
            has_waited = last.asked_at != self.clock
            series.calls = last.calls + 1 if has_waited else last.calls
            series.sent, series.is_stopped = last.sent + 1, last.is_stopped
            series.has_one_address = asked == last.asked
            self.has_repeat |= has_waited

    def judge(self, page_size: int, *, has_content: bool, may_be_waiting: bool) -> None:
        """After a step that has a repeat."""
        self._may_be_waiting = may_be_waiting
        has_grown = 0 < self._page_size < page_size
        self._page_size = max(self._page_size, page_size)
        for series in self._series.values():
            if has_grown:
                series.calls = 1
            series.is_stopped = has_content and series.calls >= limits.RENDER_POLLS

    def end_step(self, milliseconds: int) -> None:
        self.clock += milliseconds
        self.has_repeat = False


def shape_of(request: CrawlRequest) -> str:
    return re.sub(r"\d+", "", request.url.partition("?")[0])


def _asked_by(request: CrawlRequest) -> bytes:
    path, _, query = request.url.encode().partition(b"?")
    return b" ".join([path, _TIME_OR_RANDOM.sub(b"", query + request.body)])


def _said_by(outcome: Fetched) -> tuple[int | None, bytes] | None:
    if not isinstance(outcome, Reply):
        return None
    return outcome.status, outcome.body or b""

"""A request as its origin's health sees it, and a streak of those whose replies are alike."""

from dataclasses import dataclass, field
from enum import Enum, auto

from crawler.models import CrawlRequest, ReplyKind, Sign

SEVERAL = 3  # URLs in a streak, for it to be checked when it ends
FAILURES = ReplyKind.FAILURE, ReplyKind.THROTTLED


class Verdict(Enum):
    ACCEPT = auto()
    AGAIN = auto()
    POSTPONE = auto()


@dataclass(slots=True, eq=False)
class Tries:
    """One request, what it has used up, and its latest reply."""

    request: CrawlRequest
    retries: int
    is_watched: bool  # it is a page or a robots.txt of ours, so its replies tell of the site
    has_failed_before: bool = False  # in an earlier run
    count: int = 0
    failures: int = 0
    outages: int = 0
    refusal_after_login: int | None = None  # the title of its sign
    sign: Sign = field(default=Sign(ReplyKind.NO_SESSION))
    sent_at: float = 0.0
    words: str = ""  # for that reply, in a message
    was_good: bool = False  # in an earlier run
    is_changed: bool = False  # since then
    is_in_doubt: bool = False  # it came right after a check or a restart
    verdict: Verdict | None = None  # None while it is held

    @property
    def has_retry(self) -> bool:
        return self.sign.kind in FAILURES and self.failures <= self.retries

    @property
    def may_repeat(self) -> bool:
        """A POST that was refused may have had its effect all the same."""
        return self.request.method == "GET" or self.sign.kind is not ReplyKind.REFUSAL


@dataclass(slots=True, eq=False)
class Streak:
    sign: Sign
    urls: set[str] = field(default_factory=set)  # since its last check
    held: list[Tries] = field(default_factory=list)
    saved: list[Tries] = field(default_factory=list)  # before a second page showed them alike
    sent_at: float = 0.0  # these two of the latest
    words: str = "no page"
    others: int = 0  # replies that are unlike it, and were asked for later
    was_checked: bool = False
    is_in_doubt: bool = False  # it may be the end of a longer block

    @property
    def is_several(self) -> bool:
        return len(self.urls) >= SEVERAL or self.was_checked

    @property
    def needs_recheck(self) -> bool:
        """Before it is accepted. One changed page, or one redirect, is no sign of anything."""
        is_telling = len(self.urls) > 1 or self.sign.kind > ReplyKind.REDIRECT
        return self.is_several or (self.is_in_doubt and is_telling)

    @property
    def is_worth_probes(self) -> bool:
        """Where it cannot grow. A URL that failed in an earlier run too says little of its site."""
        is_new = not all(tries.has_failed_before for tries in self.held)
        return self.is_several or (self.sign.kind in FAILURES and is_new)

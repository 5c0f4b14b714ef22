"""Which pages a refresh with `max_age` asks for before their age calls for it.

All of this only brings a check forward. A wrong guess costs a request, or lets an edit wait for
its page's turn.
"""

from collections import Counter
from math import inf

from crawler.models import StoredPage
from crawler.traps import patterns

_MARGIN = 0.01  # of max_age, so that a page does not pass it just as the refresh ends
_WATCH = 0.1  # of max_age, after a change
FEW, PART = 10, 20  # so many of a host's pages, or one in so many, are asked for on a mere hint
LEAST_REQUESTS = 2  # a handler's page with no items that has led to so many is a listing
NEIGHBOURS = 4  # on each side of a loss
_SAMPLE = 10
_ONE_RIGHT_IN = 4
_BACKLOG_PART = 50
_LISTED_ITEMS = 10


def age_limit(max_age: float) -> float:
    return max_age * (1 - _MARGIN)


def changed_since(now: float, max_age: float) -> float:
    """A page that has changed since then may well change again."""
    return now - max_age * _WATCH


def allowance(pages: int) -> int:
    return max(FEW, pages // PART)


def backlog_at_once(pages: int) -> int:
    return max(FEW, pages // _BACKLOG_PART)


class Trials:
    """How many of a host's pages have really changed, by the sitemap that said so.

    Trust is earned anew in each run.
    """

    def __init__(self) -> None:
        self._tried: Counter[int] = Counter()
        self._right: Counter[int] = Counter()

    def note(self, sitemap: int, *, has_changed: bool) -> None:
        self._tried[sitemap] += 1
        self._right[sitemap] += has_changed

    def next_batch(self, sitemap: int, pages: int) -> int:
        tried, right = self._tried[sitemap], self._right[sitemap]
        if tried >= _SAMPLE:
            return tried if right * _ONE_RIGHT_IN >= tried else 0
        # A host may have hundreds of sitemaps, all made in the same way.
        wrong = self._tried.total() - self._right.total() * _ONE_RIGHT_IN
        return _SAMPLE - tried if wrong < max(3 * _SAMPLE, pages // _BACKLOG_PART) else 0


def news_at(
    page: StoredPage, earlier: float | None, now: float, *, has_changed: bool
) -> float | None:
    """When it last had news. That is always, for a page whose purpose is to list what is new."""
    if page.is_feed or _is_listing(page):
        return inf
    if has_changed:
        return now
    return None if earlier == inf and page.record.ok else earlier


def _is_listing(page: StoredPage) -> bool:
    """To its handler. The pages after the first are told by the pager that leads to them."""
    record, requests = page.record, page.link_info.requests
    if not (page.items or requests):
        return False
    if page.item_count >= _LISTED_ITEMS:
        return True
    kind = patterns.name_of(record.url)
    if record.referrer is None or patterns.name_of(record.referrer) != kind:
        return False
    if page.items:  # or else it is one product among its related ones
        return page.item_count > 1 and patterns.may_be_trap(record.url)
    return any(patterns.name_of(wanted.url) != kind for wanted in requests)

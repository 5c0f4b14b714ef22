"""Which pages a refresh with `max_age` asks for before their age calls for it.

All of this only brings a check forward. A wrong guess costs a request, or lets an edit wait for
its page's turn.
"""

from math import inf

from crawler.models import StoredPage
from crawler.traps import patterns

_MARGIN = 0.01  # of max_age, so that a page does not pass it just as the refresh ends
_WATCH = 0.1  # of max_age, after a change
FEW, PART = 10, 20  # so many of a host's pages, or one in so many, are asked for on a mere hint
LEAST_REQUESTS = 3  # a handler's page that has led to so many is a listing
NEIGHBOURS = 4  # on each side of a loss
_SAMPLE = 10
_ONE_RIGHT_IN = 4
_LISTED_ITEMS = 5


def age_limit(max_age: float) -> float:
    return max_age * (1 - _MARGIN)


def changed_since(now: float, max_age: float) -> float:
    """A page that has changed since then may well change again."""
    return now - max_age * _WATCH


def allowance(pages: int) -> int:
    return max(FEW, pages // PART)


def are_dates_doubted(right: int, wrong: int) -> bool:
    """Of the pages whose date has moved, `right` have changed in this refresh."""
    return right + wrong >= _SAMPLE and right * _ONE_RIGHT_IN < right + wrong


def dates_to_try(right: int, wrong: int) -> int:
    """Many moved dates are tried in growing batches. Trust is earned anew in each refresh."""
    if are_dates_doubted(right, wrong):
        return 0
    return _SAMPLE - right - wrong if right + wrong < _SAMPLE else right + wrong


def news_at(
    page: StoredPage, earlier: float | None, now: float, *, has_changed: bool
) -> float | None:
    """When it last had news. That is always, for a page whose purpose is to list what is new."""
    if page.is_feed or _is_paged_listing(page):
        return inf
    if has_changed:
        return now
    return None if earlier == inf and page.record.ok else earlier


def _is_paged_listing(page: StoredPage) -> bool:
    """To its handler. The pages after the first are told by the pager that leads to them."""
    record, requests = page.record, page.link_info.requests
    if not (page.items or requests):
        return False
    if requests and page.item_count >= _LISTED_ITEMS:
        return True
    kind = patterns.name_of(record.url)
    lists_others = any(patterns.name_of(wanted.url) != kind for wanted in requests)
    is_paged = record.referrer is not None and patterns.name_of(record.referrer) == kind
    return is_paged and (lists_others or page.item_count > 1)

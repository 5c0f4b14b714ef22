"""What a loss is, and when there are too many to store unasked.

A loss is a good page that stops being good, that turns into a reply that others give too, that
loses most of what it showed, or that has fewer items. Losses are judged by their number, since no
sign tells a bad deploy from a site that has shrunk.
"""

from crawler.models import Kind, LinkInfo, Record, Result, StoredPage
from crawler.policy import refusals
from crawler.policy.transitions import Row
from crawler.traps import patterns

_FEW = 5  # fewer are never held, unless they are all that a host has
_MANY = 1000  # more always are
_PART = 5  # between those, over a fifth of what was checked
_SPARE = 15  # pages; with fewer, a sample may well miss a loss that is scattered
_SEVERAL = 3
_SHRUNK = 0.8


def are_many(lost: int, checked: int) -> bool:
    return lost > _MANY or (lost >= _FEW and lost * _PART > checked)


def are_all(lost: int, good: int) -> bool:
    """One watched page may well go."""
    return lost >= max(good, 2)


def more_to_check(lost: int, checked: int, good: int) -> int:
    """With `max_age`, before the verdict can be trusted to be that of a full refresh."""
    if lost < 2 or are_many(lost, good):
        return 0
    return max(0, lost * _PART + _SPARE - checked)


def may_be_loss(row: Row, old: StoredPage | None, result: Result, *, is_repeated: bool) -> bool:
    """`is_repeated` says that another page has changed into the same in this run."""
    record = result.record
    if not (old and old.record.ok) or row.kind is Kind.OUTSIDE:
        return False
    if result.has_failed or result.is_replayed or record.status == 304:
        return False  # the old page stands in any case, or nothing was asked
    if old.record.digest is None and row.unread is not None and row.unread < row.read:
        return False  # new settings want its body
    is_same_reply = (record.status, record.digest) == (old.record.status, old.record.digest)
    has_more_replies = record.rendered or result.link_info.has_waited
    if (is_same_reply and not has_more_replies) or record.error == "too-large":
        return False  # what differs is the doing of the settings or the handlers
    if has_gone_bad(old.record, record) or result.item_count < old.item_count:
        return True
    if lost_requests(old.link_info, result.link_info):
        return True
    edit = result.edit
    if not edit or (old.is_feed and record.content_type == old.record.content_type):
        return False
    # The first of several notices must wait too, before it is known to be one.
    is_replaced = record.title != old.record.title or edit.length < _SHRUNK * edit.length_before
    return is_repeated or is_replaced or result.link_info.is_alike


def has_gone_bad(old: Record, new: Record) -> bool:
    is_unread_type = old.has_body and not new.has_body and new.content_type != old.content_type
    return not new.ok or is_unread_type


def has_lost_most(result: Result) -> bool:
    """As when a wiki closes: each refusal names its page, so no two are alike."""
    return result.edit is not None and result.edit.length < result.edit.length_before / 2


def lost_requests(old: LinkInfo, new: LinkInfo) -> list[str]:
    """The keys of its handler's earlier requests, where it has none of their kind now."""
    if not old.requests:
        return []
    kinds = {patterns.kind_of(wanted.url) for wanted in new.requests}
    return [wanted.key for wanted in old.requests if patterns.kind_of(wanted.url) not in kinds]


def were_different(said: list[str]) -> bool:
    """Of the pages that now say the same. A page's aliases all change alike, and are no loss."""
    return len(said) > 1 and len(set(said)) >= min(len(said), _SEVERAL)


def in_words(old: StoredPage, result: Result, *, is_notice: bool) -> str:
    record = result.record
    if record.redirect:
        return f"a redirect to {refusals.target_of(record.url, record.redirect)[:200]}"
    if record.error:
        return f"{record.error}: {record.detail}"
    if not record.ok:
        return f"HTTP {record.status}"
    if has_gone_bad(old.record, record):
        return f"the type {record.content_type}, which is not read"
    if is_notice:
        return f"the same page as others ({(record.title or 'no title')[:100]})"
    if result.item_count < old.item_count:
        return f"{result.item_count:,} of {old.item_count:,} items"
    if has_lost_most(result):
        return "less than half of what it showed"
    return "none of the requests that led to its items"

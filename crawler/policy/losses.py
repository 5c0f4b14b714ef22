"""What a loss is, and when there are too many to store unasked.

A loss is a good page that stops being good, that turns into a reply that others give too, or that
has fewer items. Losses are judged by their number, since no sign tells a bad deploy from a site
that has shrunk.
"""

from crawler.models import Kind, LinkInfo, Result, StoredPage
from crawler.policy import refusals
from crawler.policy.transitions import Row

_FEW = 5  # fewer are never held, unless they are all that a host has
_MANY = 1000  # more always are
_PART = 5  # between those, over a fifth of what was checked
_SEVERAL = 3
_SHORT = 4096  # bytes


def are_many(lost: int, checked: int) -> bool:
    return lost > _MANY or (lost >= _FEW and lost * _PART > checked)


def are_all(lost: int, good: int) -> bool:
    """One watched page may well go."""
    return lost >= max(good, 2)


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
    if (is_same_reply and not record.rendered) or record.error == "too-large":
        return False  # what differs is the doing of the settings or the handlers
    if not record.ok or result.item_count < old.item_count:
        return True
    if has_dropped_all_requests(old.link_info, result.link_info):
        return True
    return result.says is not None and (is_repeated or _may_be_notice(old, result))


def has_dropped_all_requests(old: LinkInfo, new: LinkInfo) -> bool:
    earlier = {wanted.key for wanted in old.requests}
    return bool(earlier) and earlier.isdisjoint(wanted.key for wanted in new.requests)


def identity_of(page: StoredPage) -> tuple[str | None, int | None]:
    """The same for a page's aliases, which are no loss when they all change alike."""
    size, sign = page.record.size or 0, page.link_info.sign
    if page.rendering:
        return page.record.title, page.rendering.text_length
    return page.record.title, sign.text if sign and size <= _SHORT else size // 1024


def were_different(identities: list[object]) -> bool:
    """Of the pages that now say the same."""
    return len(identities) > 1 and len(set(identities)) >= min(len(identities), _SEVERAL)


def in_words(old: StoredPage, result: Result, *, is_notice: bool) -> str:
    record = result.record
    if record.redirect:
        return f"a redirect to {refusals.target_of(record.url, record.redirect)[:200]}"
    if record.error:
        return f"{record.error}: {record.detail}"
    if not record.ok:
        return f"HTTP {record.status}"
    if is_notice:
        return f"the same page as others ({(record.title or 'no title')[:100]})"
    if result.item_count < old.item_count:
        return f"{result.item_count:,} of {old.item_count:,} items"
    return "none of the requests that led to its items"


def _may_be_notice(old: StoredPage, result: Result) -> bool:
    """The first of several that are alike must be set aside before it is known to be one."""
    before, now = old.record.size or 0, result.record.size or 0
    if old.rendering and result.rendering:
        before, now = old.rendering.text_length, result.rendering.text_length
    return result.link_info.is_alike or result.record.title != old.record.title or 2 * now < before

"""Which page a URL has after a result: the new one, or the one that it had."""

from msgspec import Struct
from msgspec.structs import replace

from crawler.models import (
    NEWS,
    Change,
    Kind,
    Location,
    Read,
    Record,
    Result,
    StoredPage,
    request_key,
)
from crawler.policy import refusals
from crawler.policy.transitions import Row

_OF_THE_FETCH = ("fetched_at", "checked_at", "changed_at", "elapsed", "change")
_OF_THE_SITE = ("depth", "referrer", "refuses")


class Update(Struct):
    """What a result changes, as worked out before the transaction."""

    row: Row
    old: StoredPage | None
    page: StoredPage
    unread: Read | None
    has_failed: bool  # the next run tries it again
    is_new_version: bool = False
    was_asked: bool = False  # its site has answered for it just now, and not the archive
    dates: dict[str, float] = {}  # of its links
    is_checked: bool = False  # a good page was asked for again, and is still good


def update_for(
    row: Row,
    old: StoredPage | None,
    result: Result,
    location: Location | None = None,
    notes_change: bool = False,
) -> Update:
    record, has_failed = result.record, result.has_failed
    page = StoredPage(
        row.id, record, result.link_info, location, result.anchors, result.etag, result.modified,
        result.rendering, result.items,
    )  # fmt: skip
    unread = result.request.read if record.digest is None and record.ok else None
    if old and not page.link_info.anchors_changed_in:
        page.link_info.anchors_changed_in = old.link_info.anchors_changed_in
    if old and record.noindex:
        was_indexable = old.record.ok and not old.record.noindex
        page.link_info.was_indexable = was_indexable or old.link_info.was_indexable
    # Its handler has got further than before, though not to its end.
    has_more = record.ok and old and page.link_info.has_waited and page.item_count > old.item_count
    change: Change | None
    if old is None:
        change = "new"
    elif has_failed and old.record.status and not (old.record.error or has_more):
        # A server that is down says nothing about the page.
        page, unread, change = _standing(old, failure=page), row.unread, None
    elif result.is_replayed:  # which says nothing new of the site
        for name in _OF_THE_FETCH:
            setattr(record, name, getattr(old.record, name))
        page.link_info.is_barren &= old.link_info.is_barren
        page.is_not_due = old.is_not_due
        return Update(row, old, page, unread, has_failed, is_new_version=differs(old, page))
    elif record.status == 304 and old.record.ok:
        page, change = _standing(old, failure=None), "same"
        page.record.checked_at = record.checked_at
        unread = Read.NOTHING if result.has_lost_body else None
    else:
        change = None if has_failed else change_between(old, page, result.is_same)
    update = Update(row, old, page, unread, has_failed and not result.is_final)
    update.was_asked, update.dates = not update.has_failed, result.dates
    if old:
        update.is_new_version = change in NEWS or _outline(old) != _outline(page)
        update.is_checked = change is not None and old.record.ok and page.record.ok
        page.link_info.is_gone = change == "gone" or (old.link_info.is_gone and not page.record.ok)
        if change not in NEWS:
            page.record.changed_at = old.record.changed_at
    if old and old.record.ok and record.ok:  # the content that it first brought is still its own
        is_barren = change == "same" or result.link_info.is_barren
        page.link_info.is_barren = is_barren and old.link_info.is_barren
    if notes_change:
        page.record.change = change
        if old and old.record.change in NEWS and change not in NEWS:
            page.record.change = old.record.change  # found by a refresh that could not finish
    return update


def change_between(old_page: StoredPage, new_page: StoredPage, is_same: bool | None) -> Change:
    """`is_same` is of their content. With None, their bytes decide."""
    old, new = old_page.record, new_page.record
    if old.status is None:
        return "new"
    if is_gone(new_page):
        return "same" if is_gone(old_page) else "gone"
    if (old.status, old.redirect) != (new.status, new.redirect) or is_gone(old_page):
        return "changed"
    if not 200 <= (new.status or 0) < 300:
        return "same"  # an error page that differs is no news
    if is_same is None:  # a body that was not read shows only its size
        is_same = (old.digest, old.size) == (new.digest, new.size)
    return "same" if is_same and old_page.items == new_page.items else "changed"


def is_gone(page: StoredPage) -> bool:
    """From its site, or from what the handlers ask for."""
    return refusals.is_gone(page.record) or page.link_info.is_withdrawn


def differs(old: StoredPage, new: StoredPage) -> bool:
    """Where one reply was made into both: would a reader of the old line need the new?"""
    unchanged = {name: getattr(old.record, name) for name in (*_OF_THE_FETCH, *_OF_THE_SITE)}
    if is_gone(old) != is_gone(new):
        return True
    return old.items != new.items or old.record != replace(new.record, **unchanged)


def has_old_headers(row: Row, result: Result) -> bool:
    """It was refused, and a handler has mended its headers meanwhile, so it is sent again."""
    request = result.request
    is_refused = (result.record.status or 0) >= 400 and request.method == "GET"
    return is_refused and bool(request.headers) and request.headers != row.headers


def may_withdraw_requests(update: Update) -> bool:
    old, new = update.old, update.page
    if old is None:
        return False
    if old.link_info.is_withdrawn or old.record.redirect not in (None, new.record.redirect):
        return update.row.has_role(Kind.REQUEST)
    still_wanted = {wanted.key for wanted in new.link_info.requests}
    return any(wanted.key not in still_wanted for wanted in old.link_info.requests)


def unlisted_by(update: Update) -> list[str]:
    """The keys of the URLs that a sitemap has dropped."""
    old, new = update.old, update.page
    if not (old and new.record.ok and new.link_info.is_sitemap):
        return []
    return list(map(request_key, set(old.record.links) - set(new.record.links)))


def newly_linked_by(update: Update) -> list[str]:
    earlier = update.old.record.links if update.old else ()
    return list(map(request_key, set(update.page.record.links).difference(earlier)))


def would_hide_capture(new: Record, *, has_failed: bool) -> bool:
    """A replay shows a URL's newest response, so a worse one must not follow a good one."""
    return has_failed or (200 <= (new.status or 0) < 300 and new.digest is None)


def _standing(old: StoredPage, failure: StoredPage | None) -> StoredPage:
    """The page that a URL had, after a check that failed or that found it the same."""
    detail = f"not checked again: {failure.record.detail}" if failure else None
    record = replace(old.record, detail=detail)
    link_info = replace(old.link_info, is_kept=failure is not None)
    if failure:
        link_info.is_taken = failure.link_info.is_taken
        link_info.has_waited |= failure.link_info.has_waited
    return replace(old, record=record, link_info=link_info, is_not_due=False)


def _outline(page: StoredPage) -> tuple[object, ...]:
    """What decides whether and how a page is exported, even if its content is the same."""
    record = page.record
    facts = record.status, record.error, record.content_type, record.noindex, record.canonical
    return *facts, record.digest is None, record.meta, page.items

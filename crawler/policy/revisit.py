"""Which page a URL has after a result: the new one, or the one that it had."""

from msgspec import Struct
from msgspec.structs import replace

from crawler.models import Change, Kind, Location, Read, Record, Result, StoredPage
from crawler.policy.transitions import Row

NEWS = ("new", "changed", "gone")


class Update(Struct):
    """What a result changes, as worked out before the transaction."""

    row: Row
    old: StoredPage | None
    page: StoredPage
    unread: Read | None
    has_failed: bool  # the next run tries it again
    has_changed: bool = False


def update_for(
    row: Row, old: StoredPage | None, result: Result, location: Location | None, notes_change: bool
) -> Update:
    record, has_failed = result.record, result.has_failed
    page = StoredPage(
        row.id, record, result.link_info, location, result.anchors, result.etag, result.modified,
        result.rendering, result.items,
    )  # fmt: skip
    unread = result.request.read if record.digest is None and record.ok else None
    if old and record.noindex:
        was_indexable = old.record.ok and not old.record.noindex
        page.link_info.was_indexable = was_indexable or old.link_info.was_indexable
    change: Change | None
    if old is None:
        change = "new"
    elif has_failed and old.record.status and not old.record.error:
        # A server that is down says nothing about the page.
        page, unread, change = _standing(old, failure=record), row.unread, None
    elif result.is_replayed:  # which says nothing new of the site
        record.elapsed, record.change = old.record.elapsed, old.record.change
        page.link_info.is_barren &= old.link_info.is_barren
        return Update(row, old, page, unread, has_failed)
    elif record.status == 304 and old.record.ok:
        page, change = _standing(old, failure=None), "same"
    else:
        change = None if has_failed else _change(old.record, record, result.is_same)
    if old and old.record.ok and record.ok:  # the content that it first brought is still its own
        is_barren = change == "same" or result.link_info.is_barren
        page.link_info.is_barren = is_barren and old.link_info.is_barren
    if notes_change:
        page.record.change = change
        if old and old.record.change in NEWS and change not in NEWS:
            page.record.change = old.record.change  # found by a refresh that could not finish
    return Update(row, old, page, unread, has_failed and not result.is_final, change == "changed")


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


def would_hide_capture(new: Record, *, has_failed: bool) -> bool:
    """A replay shows a URL's newest response, so a worse one must not follow a good one."""
    return has_failed or (200 <= (new.status or 0) < 300 and new.digest is None)


def _standing(old: StoredPage, failure: Record | None) -> StoredPage:
    """The page that a URL had, after a check that failed or that found it the same."""
    detail = f"not checked again: {failure.detail}" if failure else None
    link_info = replace(old.link_info, is_kept=failure is not None)
    return replace(old, record=replace(old.record, detail=detail), link_info=link_info)


def _change(old: Record, new: Record, is_same: bool | None) -> Change:
    if old.status is None:
        return "new"
    if new.status in (404, 410):
        return "same" if old.status in (404, 410) else "gone"
    if (old.status, old.redirect) != (new.status, new.redirect):
        return "changed"
    if not 200 <= (new.status or 0) < 300:
        return "same"  # an error page that differs is no news
    if is_same is None:  # a body that was not read shows only its size
        is_same = (old.digest, old.size) == (new.digest, new.size)
    return "same" if is_same else "changed"

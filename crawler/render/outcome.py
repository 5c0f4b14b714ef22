"""What a page's line says of how its rendering went.

Rendering may add, and never takes away. A page that has content is a good page, and what went
wrong is only its detail. An error is for a page that has nothing to show without its scripts.
"""

import re
from dataclasses import dataclass, field

from crawler import urls
from crawler.models import PARTIAL, Rendered, Result, Shell
from crawler.parse.parsed import Parsed
from crawler.render import losses
from crawler.render.losses import THIN

_MOST_CALLS = 20
_MOVING = re.compile(r"redirect|\bmoved\b", re.IGNORECASE)


@dataclass
class Problems:
    """The first request of each kind that the page needed and did not get, in words."""

    refused: str | None = None
    missing: str | None = None  # as with a 404
    missing_script: str | None = None
    failed: str | None = None  # for now, as with a 503
    failed_on_own_site: str | None = None
    has_failed_at_start: bool = False  # on its own site; a later call is more likely a counter's
    turned_away_on_own_site: str | None = None
    polled: str | None = None
    of_clicks: str | None = None  # and of scrolling
    has_failed_click: bool = False  # for now, on its own site
    turned_away: set[str] = field(default_factory=set)  # all of them, without their queries


def has_content(page: Parsed) -> bool:
    return page.shell is Shell.NO and not page.error


def lost_lines(served: Parsed, shown: Parsed) -> list[str]:
    if not (has_content(served) and served.texts and shown.texts):
        return []
    return losses.lost_lines(served.texts, shown.texts)


def stands_as_served(served: Parsed, shown: Parsed, rendered: Rendered, lost: list[str]) -> bool:
    if not has_content(served):
        return False
    if not (has_content(shown) and served.texts and shown.texts):
        return True
    if rendered.limit and shown.text_length < served.text_length:
        return True  # the browser may not have read it to its end
    return bool(lost) and losses.adds_too_little(served.texts, shown.texts, lost)


def has_left_content(served: Parsed, rendered: Rendered) -> bool:
    """A script has left a page that was more than a notice of where it goes."""
    if not (rendered.has_left and has_content(served) and served.texts):
        return False
    names_target = urls.resolve_page(rendered.moved_to or "") in served.links
    is_notice = names_target or _MOVING.search(" ".join(served.texts.content))
    return served.text_length >= THIN or not (is_notice or served.texts.is_splash)


def is_reload(url: str, rendered: Rendered) -> bool:
    return rendered.has_left and urls.resolve_page(rendered.moved_to or "") == url


def note(result: Result, rendered: Rendered, problems: Problems, *, was_served_whole: bool) -> None:
    """`was_served_whole` says that the page has content without its scripts."""
    assert result.rendering
    record, shown = result.record, result.rendering
    shown.turned_away = sorted(problems.turned_away)[:_MOST_CALLS]
    is_thin = shown.text_length < THIN
    may_be_notice = is_thin and (rendered.limit or problems.has_failed_at_start)
    is_good = was_served_whole or (shown.shell is Shell.NO and not may_be_notice)
    failure = problems.failed_on_own_site or problems.failed

    if target := _redirect_of(record.url, rendered, shown.shell):
        record.redirect = target
        result.has_cookies |= rendered.has_set_cookies
    elif record.error:
        return
    elif is_good:
        may_lack_part = is_thin or (shown.sign and shown.adds_nothing)
        doubt = (problems.refused or problems.missing_script) if may_lack_part else None
        causes = rendered.limit, problems.of_clicks, failure, doubt, problems.polled
        note_partial(result, next(filter(None, causes), None))
        has_lost_part = (is_thin or shown.sign) and problems.failed_on_own_site
        shown.needs_retry = bool(rendered.has_crashed or has_lost_part or problems.has_failed_click)
    elif rendered.has_crashed:
        record.error, record.detail = "render-crash", rendered.limit
        result.has_failed = True
    elif rendered.limit:
        record.error, record.detail = "render-limit", rendered.limit
    elif failure:
        record.error, record.detail = "render-failed", failure
        result.has_failed = True
    elif problems.refused:
        record.error, record.detail = "render-refused", f"it stays empty, and {problems.refused}"
        shown.shell = Shell.EMPTY
    elif shown.shell is Shell.EMPTY:
        cause = problems.missing or "it may need a WebSocket, a click or a login"
        record.error, record.detail = "render-empty", f"it stays empty; {cause}"
    else:
        note_partial(result, problems.missing_script)


def note_no_tab(result: Result) -> None:
    assert result.rendering
    rendered = Rendered(limit="the browser crashed on it", has_crashed=True)
    note(result, rendered, Problems(), was_served_whole=result.rendering.shell is not Shell.EMPTY)


def note_partial(result: Result, cause: str | None) -> None:
    assert result.rendering
    if cause:
        result.rendering.is_partial = True
        result.record.detail = f"{PARTIAL}: {cause}"


def _redirect_of(url: str, rendered: Rendered, shell: Shell) -> str | None:
    target = urls.resolve_page(rendered.moved_to or "")
    if not target:
        return None
    if not rendered.has_left:  # a page that keeps its filters in its address has not moved
        has_moved = urls.without_queries(target) != urls.without_queries(url)
    elif target != url or shell is Shell.EMPTY:
        has_moved = True
    elif shell is Shell.MAYBE:
        has_moved = rendered.has_set_cookies
    else:  # unless the server may now answer otherwise, it only keeps itself fresh
        has_moved = rendered.has_added_cookie
    return target if has_moved else None

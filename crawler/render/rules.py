"""Which pages are rendered, and what a line says of how that went."""

from collections.abc import Mapping
from typing import Any

from crawler import urls
from crawler.models import Record, Result, Shell, StoredPage
from crawler.settings.config import Settings

NEVER = 'render is "never"; pass --render auto'
EMPTY_SHELL = "empty without scripts"  # among the bodies that were not read

_NOTICE = 200  # characters
_ERRORS = ("render-limit", "render-crash", "render-refused", "render-failed", "render-empty")
_MAY_LIFT_A_REFUSAL = {"render", "hosts", "exclude", "robots", "private_hosts", "max_size", "seeds"}


def is_render_error(error: str | None) -> bool:
    return error in _ERRORS


def is_unread(page: StoredPage) -> bool:
    """All that we have of it is its empty shell."""
    return bool(page.rendering and page.rendering.shell is Shell.EMPTY and not page.record.redirect)


def keep_if_worse(old: StoredPage | None, result: Result) -> None:
    """Have a bad rendering of a good page count as a failure, which leaves its record standing."""
    record, rendering = result.record, result.rendering
    if not (old and old.record.ok and old.record.rendered is not False and rendering):
        return
    if result.is_replayed and not old.record.rendered:
        return  # its first rendering
    before = old.rendering
    needed_scripts = old.record.rendered and before and not before.adds_nothing
    has_lost_all = rendering.shell is not Shell.NO and (not before or before.shell is Shell.NO)
    if rendering.problem and not rendering.is_turned_off:
        if needed_scripts or rendering.shell is Shell.EMPTY:
            result.has_failed, record.detail = True, rendering.problem
    elif is_render_error(record.error) or (rendering.is_partial and has_lost_all):
        result.has_failed = True
    elif before and needed_scripts and record.ok and (rendering.is_partial or not record.rendered):
        # What has gone wrong each time, as a counter may, does not explain a small loss.
        enough = before.text_length / 2 if before.is_partial else before.text_length
        lacks_part = rendering.needs_retry and not (before.is_partial or rendering.turned_away)
        result.has_failed = rendering.text_length < enough or lacks_part


def keep_if_turned_away(old: StoredPage | None, result: Result) -> None:
    """The same, if a call that was served is refused now, and the page may only say so."""
    before, now = old and old.record.ok and old.rendering, result.rendering
    if not (old and before and now) or result.has_failed or result.is_replayed or result.is_same:
        return
    calls = [call for call in now.turned_away if call not in before.turned_away]
    if calls and (now.needs_retry or now.text_length < max(before.text_length, _NOTICE)):
        old.link_info.is_refused = result.has_failed = True
        result.record.detail = f"its call to {calls[0]} is refused now"


def is_due(page: StoredPage, settings: Settings, changed: set[str]) -> bool:
    """Would today's settings render a stored page, or render it better?"""
    record = page.record
    own = settings.at(urls.origin_of(record.url))
    if not has_html(record) or own.render == "never":
        return False
    if record.error == "render-crash" or (page.rendering and page.rendering.needs_retry):
        return True
    if own.click and changed & {"click", "hosts"}:
        return True
    if record.rendered is None and not page.rendering:
        return own.render == "always" and not record.error
    if record.rendered is None and own.render == "always" and changed & {"render", "hosts"}:
        return True  # it was spared, or stands as it was served
    if record.rendered is False or (own.scroll and changed & {"scroll", "hosts"}):
        return True
    if record.error == "render-limit":
        return bool(changed & {"timeout", "hosts"})
    if page.rendering and page.rendering.is_partial:
        return bool(changed & {"timeout", *_MAY_LIFT_A_REFUSAL})
    return is_render_error(record.error) and bool(changed & _MAY_LIFT_A_REFUSAL)


def is_ever_always(settings: Settings) -> bool:
    modes = [settings.render, *(entry.get("render") for entry in settings.hosts.values())]
    return "always" in modes


def all_clicks(settings: Mapping[str, Any]) -> list[str]:
    """Of the settings as they are stored."""
    entries = [settings, *settings.get("hosts", {}).values()]
    return list(dict.fromkeys(each for entry in entries for each in entry.get("click", ())))


def has_html(record: Record) -> bool:
    return record.is_html and record.has_body

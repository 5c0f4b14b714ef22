"""Which pages are rendered, and what a line says of how that went."""

from crawler import urls
from crawler.models import Record, Result, Shell, StoredPage
from crawler.settings.config import Settings

NEVER = 'render is "never"; pass --render auto'
EMPTY_SHELL = "empty without scripts"  # among the bodies that were not read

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
    if not (old and old.record.rendered and old.record.ok and rendering):
        return
    if rendering.problem and not rendering.is_turned_off:
        result.has_failed, record.detail = True, rendering.problem
    elif is_render_error(record.error):
        result.has_failed = True
    elif result.is_partial and not record.error and old.rendering:
        result.has_failed = rendering.text_length < old.rendering.text_length


def is_due(page: StoredPage, settings: Settings, changed: set[str]) -> bool:
    """Would today's settings render a stored page, or render it better?"""
    record = page.record
    own = settings.at(urls.origin_of(record.url))
    if not has_html(record) or own.render == "never":
        return False
    if record.rendered is None:
        return own.render == "always" and not record.error
    if not record.rendered or (own.scroll and changed & {"scroll", "hosts"}):
        return True
    if record.error == "render-limit":
        return bool(changed & {"timeout", "hosts"})
    return is_render_error(record.error) and bool(changed & _MAY_LIFT_A_REFUSAL)


def is_ever_always(settings: Settings) -> bool:
    modes = [settings.render, *(entry.get("render") for entry in settings.hosts.values())]
    return "always" in modes


def has_html(record: Record) -> bool:
    return record.is_html and record.has_body

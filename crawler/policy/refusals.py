"""Tells a refusal from a move, and keeps a good page's record when its site refuses it."""

import re
from urllib.parse import unquote

from crawler import urls
from crawler.models import Kind, Record, Result, StoredPage
from crawler.policy.transitions import Row

HOW_TO_RENEW = "if your session has ended, give new credentials and run the same command"
HOW_TO_ACCEPT = "if the site has really closed or moved, --accept stores it as it is now"

_WORD = r"(?<![a-z])((user|service)?(log|sign)[-_]?(in|on)|sso|saml2?|o?auth(2|orize|enticate)?)"
_MENTIONS_LOGIN = re.compile(rf"{_WORD}(?![a-z])", re.IGNORECASE)
# In its host's name, at the end of its path, or as the value of a parameter.
_IS_LOGIN = re.compile(
    rf"//{_WORD}\.|({_WORD}|/sessions?/new)(/index)?(\.\w+)?/?($|[?;&])", re.IGNORECASE
)


def is_login(source: str, target: str, status: int | None) -> bool:
    """A page may move to one about logins. A login takes the way back, or is no lasting move."""
    if _names(target, source):
        return _MENTIONS_LOGIN.search(target) is not None or looks_like_login(target)
    return status not in (301, 308) and looks_like_login(target)


def looks_like_login(url: str) -> bool:
    return _IS_LOGIN.search(url) is not None


def target_of(source: str, target: str) -> str:
    """Without a query that says where to come back to, since that differs for each page."""
    has_way_back = "?" in target and (_names(target, source) or looks_like_login(target))
    return target.partition("?")[0] if has_way_back else target


def is_refusal(record: Record) -> bool:
    if record.redirect:
        return is_login(record.url, record.redirect, record.status)
    return record.status in (401, 403)


def is_gone(record: Record) -> bool:
    return record.status in (404, 410) or (is_refusal(record) and not record.error)


def keep_if_refused(
    row: Row, old: StoredPage | None, result: Result, run: int, refresh_run: int
) -> None:
    """Have a good page's refusal count as a failure, which leaves its record standing.

    A page that was refused already before this refresh, which began in `refresh_run`, is gone.
    """
    record = result.record
    if not (old and old.record.ok and row.kind <= Kind.PAGE) or result.is_judged:
        return
    info = old.link_info
    if not (is_refusal(record) or record.error == "blocked"):
        info.is_refused, info.refused_in = False, 0
        return
    info.is_refused, info.refused_in = True, info.refused_in or run
    if record.error or info.refused_in >= refresh_run:
        how = record.detail or f"HTTP {record.status}"
        if record.redirect:
            how = f"a redirect to {target_of(row.url, record.redirect)}"
        result.has_failed, record.detail = True, f"it is refused now, with {how}"


def _names(target: str, source: str) -> bool:
    return urls.target_of(source) in unquote(target.partition("?")[2])

"""The signs of a wall: a site that now refuses what it used to serve."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from crawler import urls
from crawler.models import Kind, Record, Reply, Request, Result, StoredPage, digest_of
from crawler.policy.transitions import Row

REFUSED = "it is refused now"
LOGIN_FORM = "a login form"
HOW_TO_RENEW = "if your session has ended, give new credentials and run the same command"
HOW_TO_ACCEPT = "if the site has really closed or moved, --fresh stores it as it is now"
COOKIES_DO_NOT_WORK = (
    "it shows a login form in spite of the cookies; export them again, or pass them with"
    " --header 'Cookie: …' if they are not meant to log in"
)

_REFUSING_STATUSES = (401, 403)
_LOGIN = re.compile(
    r"(?<![a-z])((user|service)?(log|sign)[-_]?(in|on)|sso|saml2?|o?auth(2|orize|enticate)?)"
    r"(?![a-z])|/sessions?/new",
    re.IGNORECASE,
)
_PASSWORD_FIELD = re.compile(rb"""<input[^<>]+type\s*=\s*["']?password""", re.IGNORECASE)
_RUN = 8
_RUN_AFTER_A_CHECK = 16  # a large members' area must not cost too many probes
_LAST_RUN = 3  # when the host has nothing else to ask for
_SERVED_FOR_NO_WALL = 2  # one is not enough, since a front page or a login often stays open
_REFUSED_FOR_A_WALL = 4


def has_password_field(body: bytes) -> bool:
    return _PASSWORD_FIELD.search(body) is not None


def has_login_form(body: bytes) -> bool:
    """A form that sets a password asks for it twice."""
    forms = body.lower().split(b"<form")
    return any(len(_PASSWORD_FIELD.findall(form)) == 1 for form in forms)


def sign_of(url: str, reply: Reply, *, has_session: bool) -> str | None:
    """What all replies would have in common, in words, if this one came from a wall."""
    if reply.status in _REFUSING_STATUSES:
        return "401 or 403"
    if reply.redirect:
        return f"a redirect to {_target(url, reply.redirect)}"
    if reply.body is not None and reply.status == 200:
        if has_session and has_password_field(reply.body):
            return LOGIN_FORM
        return _same_page(digest_of(reply.body))
    return None


def suspect_sign(
    request: Request, reply: Reply, held_signs: set[str], *, has_session: bool
) -> str | None:
    """A page is suspect only if it has changed, or is like another that has."""
    if reply.status == 200 and request.is_new and not (held_signs or has_session):
        return None  # which spares most pages a digest
    sign = sign_of(request.url, reply, has_session=has_session)
    if reply.status != 200 or sign in held_signs or sign == LOGIN_FORM:
        return sign
    return None if request.is_new or sign == _same_page(request.digest or "") else sign


def was_alike(suspect: Request, probed: StoredPage | None, reply: Reply) -> bool:
    """Pages that had one body before, as an app's shell has, show nothing by having one now."""
    if reply.status != 200 or probed is None:
        return False
    record = probed.record
    was_suspects_twin = record.url != suspect.url and record.digest == suspect.digest
    return was_suspects_twin or record.digest == digest_of(reply.body or b"")


def is_closed_seed(request: Request, good_url: str | None) -> bool:
    """For a page that shows a login form."""
    return request.kind is Kind.SEED and not good_url and not _looks_like_login(request.url)


def is_long_run(length: int, *, has_passed_check: bool) -> bool:
    return length >= (_RUN_AFTER_A_CHECK if has_passed_check else _RUN)


def is_suspect(length: int) -> bool:
    """For a run that cannot get longer."""
    return length >= _LAST_RUN


@dataclass
class Probes:
    """What became of good pages that were asked for again."""

    served: int = 0
    refused: int = 0
    failed: int = 0

    @property
    def are_enough(self) -> bool:
        return self.served >= _SERVED_FOR_NO_WALL or self.refused >= _REFUSED_FOR_A_WALL

    @property
    def show_wall(self) -> bool:
        if self.served:
            return self.served < _SERVED_FOR_NO_WALL and self.refused > 0
        return self.refused + self.failed > 0


def keep_if_refused(row: Row, old: StoredPage | None, result: Result) -> None:
    """Have a good page's refusal count as a failure, which leaves its record standing."""
    record = result.record
    if not (old and old.record.ok and row.kind <= Kind.PAGE):
        return
    if record.status in _REFUSING_STATUSES:
        result.has_failed, record.detail = True, f"{REFUSED}, with HTTP {record.status}"
    elif record.redirect and is_login(row.url, record.redirect, record.status):
        login = _target(row.url, record.redirect)
        result.has_failed, record.detail = True, f"{REFUSED}, with a redirect to {login}"


def is_refusal(record: Record) -> bool:
    if record.redirect:
        return is_login(record.url, record.redirect, record.status)
    return record.status in _REFUSING_STATUSES


def _same_page(digest: str) -> str:
    return f"one and the same page ({digest[:19]})"


def _target(source: str, target: str) -> str:
    """Without a query that says where to come back to, since that differs for each page."""
    address = target.partition("?")[0]
    return address if _names(target, source) or _looks_like_login(target) else target


def is_login(source: str, target: str, status: int | None) -> bool:
    """A page that has moved for good may be about logins, but is not hidden behind one."""
    return _looks_like_login(target) and (status not in (301, 308) or _names(target, source))


def _looks_like_login(url: str) -> bool:
    return _LOGIN.search(url) is not None


def _names(target: str, source: str) -> bool:
    return urls.target_of(source) in unquote(target.partition("?")[2])

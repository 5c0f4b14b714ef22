"""Where a password may go, and how a site shows that a session has ended."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qsl

from crawler import urls
from crawler.policy.access import over_https
from crawler.policy.unsafe import may_do_harm as may_do_harm

_PASSWORD_FIELD = re.compile(rb"""<input[^<>]+type\s*=\s*["']?password""", re.IGNORECASE)


def has_login_form(body: bytes, fields: Iterable[str]) -> bool:
    """With these fields. A form that sets a password asks for it twice."""
    if not _PASSWORD_FIELD.search(body):
        return False
    forms = body.lower().split(b"<form")
    if all(len(_PASSWORD_FIELD.findall(form)) != 1 for form in forms):
        return False
    named = (rb"""name\s*=\s*["']?%b["'\s>/]""" % re.escape(name.encode()) for name in fields)
    return all(re.search(pattern, body) for pattern in named)


def may_get_password(url: str, login_url: str) -> bool:
    """Only the login's own origin, or that over https."""
    origin = urls.origin_of(login_url)
    return urls.origin_of(url) in (origin, over_https(origin))


def is_address(url: str, login_url: str) -> bool:
    """Whatever else its query says, such as where to come back to."""
    address, _, query = url.partition("?")
    own_address, _, own_query = login_url.partition("?")
    return address == own_address and set(parse_qsl(own_query)) <= set(parse_qsl(query))

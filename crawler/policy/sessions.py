"""What must not be asked for with a session, and how a site shows that the session has ended."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote

from crawler import urls
from crawler.policy.access import over_https

_HARMFUL = re.compile(
    r"(\w+:)?(user)?((log|sign)[-_]?(out|off)|delete|del|remove|destroy|trash|revert|unsubscribe)"
    r"(\.(php|aspx?|jsp|do|action|cgi|pl)|(?<=out)\.html?)?",
    re.IGNORECASE,
)
# Only a link that changes something needs a token against forgery.
_TOKEN = re.compile(r"sectok|sesskey|_?wpnonce|_?(csrf|xsrf)\w*|authenticity_token", re.IGNORECASE)
_PASSWORD_FIELD = re.compile(rb"""<input[^<>]+type\s*=\s*["']?password""", re.IGNORECASE)


def may_do_harm(url: str) -> bool:
    """By a whole path segment or parameter, also in its route."""
    for part in (urls.target_of(url), url.partition("#")[2].lstrip("!")):
        path, _, query = part.partition("?")
        params = parse_qsl(query, keep_blank_values=True)
        words = [unquote(segment).partition(";")[0] for segment in path.split("/")]
        words += [word for param in params for word in param]
        if any(map(_HARMFUL.fullmatch, words)):
            return True
        if any(value and _TOKEN.fullmatch(name) for name, value in params):
            return True
    return False


def locks_a_page(url: str) -> bool:
    """A wiki keeps other editors out once anyone, even a visitor, has opened its editor."""
    return "do=edit" in url and ("do", "edit") in parse_qsl(url.partition("?")[2])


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

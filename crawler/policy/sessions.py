"""Where a password may go, and which URLs are the login page's."""

from urllib.parse import parse_qsl

from crawler import urls
from crawler.policy.access import over_https


def may_get_password(url: str, login_url: str) -> bool:
    """Only the login's own origin, or that over https."""
    origin = urls.origin_of(login_url)
    return urls.origin_of(url) in (origin, over_https(origin))


def is_address(url: str, login_url: str) -> bool:
    """Whatever else its query says, such as where to come back to."""
    address, _, query = url.partition("?")
    own_address, _, own_query = login_url.partition("?")
    return address == own_address and set(parse_qsl(own_query)) <= set(parse_qsl(query))

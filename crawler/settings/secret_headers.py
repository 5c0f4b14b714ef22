"""Which headers may hold a secret: all but those that are known not to."""

import re

from msgspec.structs import replace

from crawler.models import Payload

_PUBLIC = re.compile(
    r"accept.*|content-(type|language)|from|user-agent|referer|origin|dnt|sec-.*|cache-control"
    r"|pragma|range|if-.*|upgrade-insecure-requests|x-requested-with",
    re.IGNORECASE,
)


def is_secret(header: str) -> bool:
    return not _PUBLIC.fullmatch(header)


def split(payload: Payload) -> tuple[Payload, dict[str, str]]:
    """The payload as it may be stored, and the headers that were taken out of it."""
    secret = {name: value for name, value in payload.headers.items() if is_secret(name)}
    others = {name: value for name, value in payload.headers.items() if name not in secret}
    return replace(payload, headers=others), secret

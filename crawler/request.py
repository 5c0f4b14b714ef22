"""`Request`: what a user's program asks the crawler to fetch."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from urllib.parse import urlencode

import msgspec
from yarl import URL

from crawler.errors import ConfigError
from crawler.models import Payload
from crawler.settings.config import checked_headers

NO_CALLBACKS = "there are no callbacks; route pages by their URL with @crawler.on(pattern)"

_SET_BY_THE_CRAWLER = ("host", "content-length", "transfer-encoding", "connection", "upgrade")


@dataclass(repr=False)
class Request:
    """A URL, and what to send with it. With `json` or `form`, the method is POST by default.

    `meta` is stored with it as JSON, and comes back as `page.meta`.
    """

    url: str
    method: str = ""
    _: KW_ONLY
    json: Any = None
    form: Mapping[str, Any] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    meta: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        has_body = self.json is not None or self.form is not None
        if not isinstance(self.url, str | URL):
            kind = type(self.url).__name__
            raise ConfigError(f"Request takes a URL, not a {kind}; page.follow takes a node")
        if not isinstance(self.method, str):
            raise ConfigError(f"Request: {NO_CALLBACKS}")
        self.url = str(self.url)
        self.method = (self.method or ("POST" if has_body else "GET")).upper()
        self.payload()  # so that a mistake is raised on the line that made it

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.url}>"  # the rest may be secret

    def payload(self) -> Payload | None:
        """As it is stored. None for a plain GET."""
        if not re.fullmatch("GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS", self.method):
            raise ConfigError(f"Request: {self.method!r} is not a method such as GET or POST")
        headers, body = self._body()
        if headers and self.method in ("GET", "HEAD"):
            raise ConfigError(f"Request: a {self.method} has no body; put the values in its URL")
        payload = Payload(self.method, body, headers | self._own_headers(), self._meta())
        return None if payload == Payload() else payload

    def _body(self) -> tuple[dict[str, str], bytes]:
        if self.json is not None and self.form is not None:
            raise ConfigError("Request: give json or form, not both")
        if self.json is not None:
            headers = {"content-type": "application/json", "accept": "application/json, */*;q=0.8"}
            return headers, _encoded(self.json, "json")
        if self.form is not None:
            if not isinstance(self.form, Mapping):
                raise ConfigError("Request: form takes a dict of names and values")
            fields = {name: "" if value is None else value for name, value in self.form.items()}
            body = urlencode(fields, doseq=True).encode()
            return {"content-type": "application/x-www-form-urlencoded"}, body
        return {}, b""

    def _own_headers(self) -> dict[str, str]:
        try:
            given = checked_headers(msgspec.convert(self.headers or {}, dict[str, str]))
        except (ValueError, msgspec.ValidationError) as error:
            raise ConfigError(f"Request: headers: {error}") from None
        headers = {name.lower(): value for name, value in given.items()}
        for name in headers.keys() & _SET_BY_THE_CRAWLER:
            raise ConfigError(f"Request: headers: the crawler sets {name} itself")
        return headers

    def _meta(self) -> dict[str, Any]:
        if not isinstance(self.meta or {}, Mapping):
            raise ConfigError("Request: meta takes a dict")
        meta: dict[str, Any] = msgspec.json.decode(_encoded(dict(self.meta or {}), "meta"))
        return meta


class Link(Request):
    """A request for a page's link. One that is not http(s), as `mailto:`, is passed over."""


def _encoded(value: Any, name: str) -> bytes:
    try:
        return msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"Request: {name} must be fit for JSON: {error}") from None

"""`Request`: what a user's program asks the crawler to fetch."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from urllib.parse import unquote_plus, urlencode

import msgspec
from yarl import URL

from crawler.errors import ConfigError
from crawler.models import Payload
from crawler.settings.config import checked_headers

NO_CALLBACKS = "in place of a callback, give to= a function that has @crawler.on()"

_SET_BY_THE_CRAWLER = ("host", "content-length", "transfer-encoding", "connection", "upgrade")


@dataclass(repr=False)
class Request:
    """A URL, and what to send with it. With `json`, `form` or `body`, it is a POST by default.

    `params` go into the URL's query. `meta` is stored with it as JSON, and comes back as
    `page.meta`. `to` is the handler that gets its page, or the name of that function.
    """

    url: str
    method: str = ""
    _: KW_ONLY
    params: Mapping[str, Any] | None = None
    json: Any = None
    form: Mapping[str, Any] | None = None
    body: bytes | str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    meta: Mapping[str, Any] = field(default_factory=dict)
    to: Callable[..., Any] | str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.url, str | URL):
            kind = type(self.url).__name__
            raise ConfigError(f"Request takes a URL, not a {kind}; page.follow takes a node")
        if not isinstance(self.method, str):
            raise ConfigError(f"Request: {NO_CALLBACKS}")
        self.url = str(self.url)
        if self.params is not None:
            self.url = _with_params(self.url, self.params)
        self.method = (self.method or ("POST" if self._bodies else "GET")).upper()
        self.payload()  # so that a mistake is raised on the line that made it

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.url}>"  # the rest may be secret

    def payload(self) -> Payload | None:
        """As it is stored. None for a plain GET."""
        if not re.fullmatch("GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS", self.method):
            raise ConfigError(f"Request: {self.method!r} is not a method such as GET or POST")
        if self._bodies and self.method in ("GET", "HEAD"):
            raise ConfigError(f"Request: a {self.method} has no body; put the values in params")
        headers, body = self._body()
        headers |= self._own_headers()
        payload = Payload(self.method, body, headers, self._meta(), to=self._handler_name())
        return None if payload == Payload() else payload

    @property
    def _bodies(self) -> int:
        return sum(each is not None for each in (self.json, self.form, self.body))

    def _body(self) -> tuple[dict[str, str], bytes]:
        if self._bodies > 1:
            raise ConfigError("Request: give only one of json, form and body")
        if self.json is not None:
            headers = {"content-type": "application/json", "accept": "application/json, */*;q=0.8"}
            return headers, _encoded(self.json, "json")
        if self.form is not None:
            if not isinstance(self.form, Mapping):
                raise ConfigError("Request: form takes a dict of names and values")
            fields = {name: "" if value is None else value for name, value in self.form.items()}
            body = urlencode(fields, doseq=True).encode()
            return {"content-type": "application/x-www-form-urlencoded"}, body
        if not isinstance(self.body, bytes | str | None):
            raise ConfigError("Request: body takes bytes or text; give a dict as json or form")
        return {}, self.body.encode() if isinstance(self.body, str) else self.body or b""

    def _handler_name(self) -> str:
        name = getattr(self.to, "__name__", self.to) or ""
        if not isinstance(name, str):
            raise ConfigError("Request: to takes a function that has @crawler.on(), or its name")
        return name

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


def _with_params(url: str, params: Mapping[str, Any]) -> str:
    """They take the place of any that have their names. None only removes one."""
    if not isinstance(params, Mapping):
        raise ConfigError("Request: params takes a dict of names and values")
    address, mark, fragment = url.partition("#")
    address, _, query = address.partition("?")
    pairs = [
        pair for pair in query.split("&") if unquote_plus(pair.partition("=")[0]) not in params
    ]
    for name, value in params.items():
        if value is not None:
            spelled = str(value).lower() if isinstance(value, bool) else value
            pairs.append(urlencode({name: spelled}, doseq=True))
    query = "&".join(filter(None, pairs))
    return address + (f"?{query}" if query else "") + mark + fragment


def _encoded(value: Any, name: str) -> bytes:
    try:
        return msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"Request: {name} must be fit for JSON: {error}") from None

"""A form that is filled in, and the request that it makes."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote_plus

from crawler import urls

_URLENCODED = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"
_PLAIN = "text/plain"
_NEWLINE = re.compile(r"\r\n?|\n")


class Entry(NamedTuple):
    name: str
    value: str
    is_file: bool = False  # a field for one, in which none is chosen


class Encoded(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Submission:
    method: str  # GET or POST
    action: str
    enctype: str  # as the page has it
    encoding: str  # a codec's name
    entries: list[Entry] = field(repr=False)

    def encoded(self, page: str) -> Encoded:
        """`page` is the URL of the form's page, of which another origin learns only the origin."""
        origin = urls.origin_of(page)
        is_at_home = urls.is_same_origin(self.action, page)
        headers = {"referer": urls.without_route(page) if is_at_home else f"{origin}/"}
        if self.method == "GET":
            return Encoded(f"{self.action.partition('?')[0]}?{self._query()}", headers, b"")
        content_type, body = self._body()
        return Encoded(
            self.action, headers | {"origin": origin, "content-type": content_type}, body
        )

    def _body(self) -> tuple[str, bytes]:
        query = self._query().encode()
        if self.enctype.lower() == _MULTIPART:
            # No value can hold its own hash, and a replay makes the same request again.
            boundary = f"----MannerlyFormBoundary{hashlib.sha256(query).hexdigest()[:16]}"
            return f"{_MULTIPART}; boundary={boundary}", self._parts(boundary.encode())
        if self.enctype.lower() == _PLAIN:
            lines = (self._bytes(f"{name}={value}") + b"\r\n" for name, value, _ in self.entries)
            return _PLAIN, b"".join(lines)
        return _URLENCODED, query

    def _query(self) -> str:
        def quoted(text: str) -> str:
            return quote_plus(self._bytes(text), safe="*").replace("~", "%7E")

        return "&".join(f"{quoted(name)}={quoted(value)}" for name, value, _ in self.entries)

    def _parts(self, boundary: bytes) -> bytes:
        parts = []
        for name, value, is_file in self.entries:
            quoted = self._bytes(name).replace(b"\r\n", b"%0D%0A").replace(b'"', b"%22")
            head = b'Content-Disposition: form-data; name="%b"' % quoted
            if is_file:
                head += b'; filename=""\r\nContent-Type: application/octet-stream'
            parts.append(b"--%b\r\n%b\r\n\r\n%b\r\n" % (boundary, head, self._bytes(value)))
        return b"".join(parts) + b"--%b--\r\n" % boundary

    def _bytes(self, text: str) -> bytes:
        return _NEWLINE.sub("\r\n", text).encode(self.encoding, "xmlcharrefreplace")

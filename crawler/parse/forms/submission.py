"""A form that is filled in, and the request that it makes."""

import re
import secrets
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote_plus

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
    content_type: str | None
    body: bytes | None


@dataclass(frozen=True)
class Submission:
    method: str  # GET or POST
    action: str
    enctype: str  # as the page has it
    encoding: str  # a codec's name
    entries: list[Entry] = field(repr=False)

    def encoded(self) -> Encoded:
        if self.method == "GET":
            return Encoded(f"{self.action.partition('?')[0]}?{self._query()}", None, None)
        if self.enctype.lower() == _MULTIPART:
            boundary = f"----MannerlyFormBoundary{secrets.token_hex(8)}"
            content_type = f"{_MULTIPART}; boundary={boundary}"
            return Encoded(self.action, content_type, self._parts(boundary.encode()))
        if self.enctype.lower() == _PLAIN:
            lines = (self._bytes(f"{name}={value}") + b"\r\n" for name, value, _ in self.entries)
            return Encoded(self.action, _PLAIN, b"".join(lines))
        return Encoded(self.action, _URLENCODED, self._query().encode())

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

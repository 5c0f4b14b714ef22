"""The text of a body that is not HTML."""

import re

from w3lib.encoding import html_body_declared_encoding, html_to_unicode, http_content_type_encoding

_META = re.compile(rb"<(?=meta)", re.IGNORECASE)
_HIDDEN_META = re.compile(r"<\x00(?=meta)", re.IGNORECASE)


def decode(content_type: str | None, body: bytes, url: str) -> str:
    """A meta tag that it quotes is hidden from w3lib, which would take its charset."""
    text = html_to_unicode(content_type, _META.sub(b"<\0", body), url=url)[1]
    return _HIDDEN_META.sub("<", text)


def declared_in_html(content_type: str | None, body: bytes) -> str:
    encoding = http_content_type_encoding(content_type) or html_body_declared_encoding(body)
    return "utf-8" if not encoding or encoding.startswith("utf") else encoding

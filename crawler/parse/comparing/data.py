"""The lines of a body that is not HTML. Data is laid out anew, so that only its value counts."""

import csv
import io
from decimal import Decimal
from typing import Any
from xml.parsers import expat

import msgspec

from crawler.models import digest_of
from crawler.parse import charsets, sniff
from crawler.parse.gzipped import GZIP_MAGIC
from crawler.parse.parsed import Document

_OTHER_TEXT_TYPES = ("jsonl", "jsonlines", "yaml", "toml", "/csv")
_LONGEST_DATA = 5_000_000  # characters; laying out more could pass the limits of a parse
_LONGEST_NUMBER = 28  # digits
_DEEPEST_INDENT = 20
_NOT_DATA = (
    ValueError, RecursionError, MemoryError, csv.Error, expat.ExpatError, msgspec.DecodeError,
)  # fmt: skip
# When a feed was written. Its entries have dates of their own.
_FEED_DATES = (["rss", "channel", "lastBuildDate"], ["feed", "updated"])


def is_readable(media_type: str | None) -> bool:
    return sniff.is_text_type(media_type) or (media_type or "").endswith(_OTHER_TEXT_TYPES)


def lines(document: Document) -> list[str]:
    body, media_type = document.body, document.media_type or ""
    if body.startswith(GZIP_MAGIC):
        return [line_for_bytes(len(body), digest_of(body))]
    text = charsets.decode(document.content_type, body, document.url)
    if "\ufffd" in text:  # which would make all bytes that it cannot decode alike
        text = body.decode(errors="backslashreplace")
    if len(text) <= _LONGEST_DATA:
        try:
            if media_type.endswith("/csv"):
                return _csv_lines(text)
            if media_type.endswith("xml"):
                return _XmlLines().read(text.lstrip())
            if text.lstrip().startswith(("{", "[")):  # JSON is often served as plain text
                return [line for value in _json_values(text) for line in json_lines(value)]
        except _NOT_DATA:
            pass  # it is not what it seemed, so it is text
    return text.splitlines()


def line_for_bytes(size: int, digest: str | None) -> str:
    return f"{size:,} bytes, {digest}"


def json_lines(value: Any) -> list[str]:
    """Without commas, which a new last entry would add to the line before it."""
    text = msgspec.json.format(_encode(value), indent=2).decode()
    return [line.removesuffix(",") for line in text.split("\n")]


def _json_values(text: str) -> list[Any]:
    try:
        return [_decoder.decode(text)]
    except msgspec.DecodeError:
        return _decoder.decode_lines(text)


def _number(text: str) -> msgspec.Raw:
    """1.50 is 1.5, and 2.0 is 2. A float would lose the last digits of a long one."""
    if len(text) > _LONGEST_NUMBER or len(text.lower().partition("e")[2]) > 3:
        return msgspec.Raw(text)
    return msgspec.Raw(f"{Decimal(text).normalize():f}")


_decoder = msgspec.json.Decoder(float_hook=_number)
_encode = msgspec.json.Encoder(order="sorted").encode


def _csv_lines(text: str) -> list[str]:
    """Quotes stand only where they are needed."""
    rows = csv.reader(io.StringIO(text, newline=None), strict=True)
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(filter(None, rows))
    return written.getvalue().splitlines()


class _XmlLines:
    """A line for each element, with its attributes in order, and without comments."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._path: list[str] = []
        self._text: list[str] = []
        self._start_tag = ""  # while its element has no children

    def read(self, text: str) -> list[str]:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entities
        parser.Parse(text, True)
        return self._lines

    def _refuse_entities(self, *_: object) -> None:
        raise ValueError("it has entities of its own")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._add(self._start_tag + self._take_text())
        self._path.append(name)
        listed = "".join(f' {key}="{value}"' for key, value in sorted(attributes.items()))
        self._start_tag = f"<{name}{listed}>"

    def _end(self, name: str) -> None:
        text = self._take_text()
        if self._path not in _FEED_DATES:
            self._add(f"{self._start_tag}{text}</{name}>")
        self._start_tag = ""
        self._path.pop()

    def _take_text(self) -> str:
        text = "".join(self._text).strip()
        self._text.clear()
        return text

    def _add(self, text: str) -> None:
        indent = "  " * min(len(self._path) - 1, _DEEPEST_INDENT)
        self._lines += (indent + line.strip() for line in text.splitlines())

"""What a parser is given, and what it gives back."""

from __future__ import annotations

from typing import Any, NamedTuple

import msgspec
from isal import isal_zlib
from msgspec import Struct, field

from crawler.models import Anchors, ExtractOptions, Fingerprint, LinkInfo, Record, Shell


class Document(Struct):
    url: str
    media_type: str | None
    content_type: str | None  # the header, for its charset
    body: bytes
    options: ExtractOptions
    ok: bool = True  # an error page gives its title only
    agent: str = ""  # the token that a robots meta tag may name
    is_rendered: bool = False  # its body is the page as a browser showed it
    wants_labels: bool = False  # of its links
    click: tuple[str, ...] = ()
    wants_places: bool = False


class Place(NamedTuple):
    """A line of a page's Markdown that is a heading, or that a fragment leads to."""

    anchor: str | None
    title: str  # of a heading, without markup


class Texts(Struct):
    """The lines of a page that was given to the browser, by which its two versions are compared."""

    content: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)  # with its menus
    is_splash: bool = False
    pictures: int = 0  # in its content


class Joined(NamedTuple):
    """A page's new state, with what it has dropped of the earlier ones."""

    html: bytes | None = None  # None if it has dropped nothing
    has_added: bool = False  # a counter or a clock that has moved on adds nothing


class Parsed(Struct, omit_defaults=True):
    title: str | None = None
    description: str | None = None
    language: str | None = None
    canonical: str | None = None
    noindex: bool = False
    is_sitemap: bool = False  # a feed is not one
    links: list[str] = field(default_factory=list)
    dates: dict[str, float] = field(default_factory=dict)  # by link, in a sitemap or feed
    link_info: LinkInfo = field(default_factory=LinkInfo)
    anchors: bytes | None = None
    fingerprint: Fingerprint | None = None
    labels: dict[str, list[str]] = field(default_factory=dict)  # by link, if they are wanted
    shell: Shell = Shell.NO
    placeholder: str | None = None  # the sign that it awaits a part, though it has content
    text_length: int = 0  # of a page that is rendered, or may be a shell
    texts: Texts | None = None
    text: str | None = None
    markdown: str | None = None
    places: dict[int, Place] = field(default_factory=dict)  # by line, if they are wanted
    structured: dict[str, Any] | None = None
    data: dict[str, Any] | None = None
    lines: list[str] | None = None  # those that are compared, if a task asks for them
    error: str | None = None
    detail: str | None = None

    def fill_content(self, record: Record, options: ExtractOptions) -> None:
        """Give a record the optional fields that the options ask for, and no others."""
        options.blank(record)
        for name in options.fields:
            setattr(record, name, getattr(self, name))
        if options.extract:
            record.data = self.data


def pack_anchors(anchors: Anchors) -> bytes:
    encoded = msgspec.msgpack.encode(anchors)
    level = 1 if len(encoded) > 2000 else 0  # setting level 1 up costs more than it saves here
    return isal_zlib.compress(encoded, level)


def unpack_anchors(packed: bytes) -> Anchors:
    return msgspec.msgpack.decode(isal_zlib.decompress(packed), type=Anchors)

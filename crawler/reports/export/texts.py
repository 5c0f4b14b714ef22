"""What a page's Markdown says, in a form that can be compared with another's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

_TARGET = r"\(((?:[^\s()]|\([^\s()]*+\))*+)\)"
IMAGE = re.compile(rf"!\[(?:\\.|[^\\\[\]])*+\]{_TARGET}")
LINK = re.compile(rf"(?<!\\)\[((?:\\.|[^\\\[\]]|\[[^\[\]]*+\])*+)\]{_TARGET}")
_LINE = re.compile(r"(?:\s*+(?:[-+>]|\d{1,9}[.)])(?= ))*+\s*+(#{1,6} )?(.*)")
# A number, a word of an alphabet, or else one character, as many scripts have no spaces.
# Emphasis and quotation marks are no tokens, since an excerpt drops or changes them.
_TOKEN = re.compile(
    r"\d+(?:[.,]\d+)*|[a-zA-Z\xc0-\u058f\u1e00-\u1fff]+|[^\s*`\\'\"\u2018-\u201f\u2032]"
)
_DASHES = re.compile(r"[\u2010-\u2015-]+")
_TITLE_SEPARATOR = re.compile(r" [-|/\xb7\xbb\u2013\u2014\u2022] | ?[\uff5c|] ?")
CUT = re.compile(r"[\[(]?(?:\u2026|\.\.\.)[\])]?\s*$")
_SENTENCE_END = re.compile(r"(?<=[.:!?])\s+|(?<=[\u3002\uff01\uff1f\u0964])")


class Line(NamedTuple):
    markdown: str  # without the marks of lists, quotations and headings
    is_heading: bool

    @property
    def text(self) -> str:
        return LINK.sub(r"\1", IMAGE.sub("", self.markdown)).strip()

    @property
    def targets(self) -> list[str]:
        """Of its links and its images."""
        links = LINK.findall(IMAGE.sub("", self.markdown))
        return [*(target for _, target in links), *IMAGE.findall(self.markdown)]

    @property
    def only_link(self) -> str | None:
        """Its target, if the line is one link and no more."""
        found = LINK.fullmatch(IMAGE.sub("", self.markdown).strip("* "))
        return found[2] if found else None


class Text:
    """A page's Markdown."""

    def __init__(self, url: str, title: str, markdown: str) -> None:
        self.url, self.title, self.markdown = url, title, markdown

    def lines(self) -> Iterator[Line]:
        """Those that say something."""
        for line in self.markdown.splitlines():
            if (found := _LINE.match(line)) and found[2].strip("-> "):
                yield Line(found[2].strip(), bool(found[1]))

    @cached_property
    def heading(self) -> str | None:
        """The first one, unless that is the name of another page."""
        first = next((line for line in self.lines() if line.is_heading), None)
        return tokens(first.text) if first and first.only_link in (None, self.url) else None

    @cached_property
    def names(self) -> set[str]:
        titles = [self.title, *_TITLE_SEPARATOR.split(self.title)]
        return {name for name in [self.heading, *map(tokens, titles)] if name}

    @cached_property
    def _all_tokens(self) -> str:
        texts = [self.title, *(line.text for line in self.lines())]
        return f" {' '.join(map(tokens, texts))} "

    def says(self, excerpt: str) -> bool:
        """An excerpt may pass over code or a table between two sentences, and end in mid-word."""
        whole, is_cut = CUT.subn("", excerpt.replace("\\", ""))
        sentences = [f" {tokens(sentence)} " for sentence in _SENTENCE_END.split(whole)]
        if is_cut:
            sentences[-1] = sentences[-1].rstrip()
        return all(each in self._all_tokens for each in sentences if each.strip())

    def entries_for(self, other: Text) -> list[Line]:
        """The lines that only link to it, by its name."""
        if f"({other.url})" not in self.markdown:
            return []
        links = (line for line in self.lines() if line.only_link == other.url)
        return [line for line in links if tokens(line.text) in other.names]


def is_copy(page: Text, original: Text) -> bool:
    """Does the original have each of its lines, in order? Links may differ as their URLs do."""
    is_part = 2 * len(page.markdown) < len(original.markdown)
    if original.entries_for(page) or (is_part and f"({page.url})" in original.markdown):
        return False  # the original is a list that quotes it
    own, theirs = f"]({page.url}", f"]({original.url}"
    while own and theirs and own[-1] == theirs[-1]:  # to leave what differs, as "/v1" and "/v2"
        own, theirs = own[:-1], theirs[:-1]
    remaining = iter(original.markdown.splitlines())
    for line in filter(None, page.markdown.splitlines()):
        anchored = line.replace(f"]({page.url}#", f"]({original.url}#")
        spellings = line, anchored, line.replace(own, theirs)
        if not any(other in spellings for other in remaining):
            return False
    return True


def tokens(text: str) -> str:
    return " ".join(_TOKEN.findall(_DASHES.sub("-", text.replace("\u2026", "..."))))

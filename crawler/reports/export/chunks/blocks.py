"""Reads Markdown as a row of blocks: our own, or that of a page that is served as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from crawler.reports.export.texts import IMAGE, LINK

Kind = Literal["heading", "fence", "table", "text"]

# What the lists and quotations around a line put before it.
_PREFIX = re.compile(r"(?:[ \t>]|(?:[-+*]|\d{1,9}[.)])(?= ))*+")
_MARKER = re.compile(r"[^ \t>]")
_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(=+|-{2,})[ \t]*")
_FENCE = re.compile(r"`{3,}+(?=[^`]*$)|~{3,}+")
_DELIMITER_ROW = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]+")
_MARKUP = re.compile(r"\\([^\w\s]|_)|[*`]|(?<= )#+$|\{#[^{}]*\}$")


@dataclass
class Block:
    kind: Kind
    number: int  # of its first line, from 0
    lines: list[str]
    gap: str  # between it and the block before
    prefix: str  # of its first line
    is_in_list: bool
    level: int = 0  # these two of a heading
    title: str = ""

    @property
    def indent(self) -> str:
        """What goes before its other lines."""
        return _MARKER.sub(" ", self.prefix)

    @cached_property
    def fence(self) -> str:
        found = _FENCE.match(self.lines[0], len(self.prefix))
        return found[0] if found else ""

    def is_closed_by(self, line: str) -> bool:
        start = len(line) - len(line.lstrip(" \t>"))
        mark, fence = line[start:].rstrip(), self.fence
        is_near = start < len(self.prefix) + 4 and line[:start].count(">") == self.prefix.count(">")
        return is_near and mark.startswith(fence) and not mark.strip(fence[0])


def blocks_of(markdown: str) -> Iterator[Block]:
    lines = markdown.replace("\r\n", "\n").split("\n")
    number, gap, is_in_list = _end_of_front_matter(lines), "\n", False
    if number:
        yield Block("text", 0, lines[:number], "", "", is_in_list)
    while number < len(lines):
        line = lines[number]
        if _is_empty(line):
            number, gap = number + 1, f"{gap}{line.rstrip()}\n"
            continue
        prefix = _prefix_of(line)
        is_in_list = bool(_MARKER.search(prefix)) or (is_in_list and line[0] in " \t")
        block = Block("text", number, [line], gap, prefix, is_in_list)
        _complete(block, lines)
        yield block
        number, gap = number + len(block.lines), "\n"


def _complete(block: Block, lines: list[str]) -> None:
    """Gives a block that has its first line its kind and its other lines."""
    following = (lines[number] for number in range(block.number + 1, len(lines)))
    second = "".join(lines[block.number + 1 : block.number + 2])
    first = block.lines[0][len(block.prefix) :]
    is_code = not block.is_in_list and block.prefix.expandtabs(4).startswith("    ")
    # A heading in a quotation is the title of a note, and its section goes on after that.
    may_be_heading = not is_code and ">" not in block.prefix
    if block.fence and not is_code:
        block.kind = "fence"
        for line in following:
            if block.is_in_list and line[:1].strip(" \t>"):
                break  # its list item has ended
            block.lines.append(line)
            if block.is_closed_by(line):
                break
    elif first.startswith("<!--") and not is_code:
        for line in following:
            if "-->" in block.lines[-1]:
                break
            block.lines.append(line)
    elif may_be_heading and (heading := _HEADING.fullmatch(first)):
        block.kind, block.level, block.title = "heading", len(heading[1]), _plain(heading[2])
    elif not block.prefix and _UNDERLINE.fullmatch(second):
        block.kind, block.level, block.title = "heading", 1 if "=" in second else 2, _plain(first)
        block.lines.append(second)
    else:
        if "|" in first and _DELIMITER_ROW.fullmatch(second.lstrip(" \t>")):
            block.kind = "table"
            block.lines.append(next(following))
        for line in following:
            if _is_empty(line) or _starts_block(line):
                break
            block.lines.append(line)


def _end_of_front_matter(lines: list[str]) -> int:
    has_one = lines[0] == "---" and "---" in lines[2:] and re.match(r"[\w-]+:", lines[1])
    return lines.index("---", 1) + 1 if has_one else 0


def _is_empty(line: str) -> bool:
    return not line.strip(" \t>")


def _starts_block(line: str) -> bool:
    prefix = _prefix_of(line)
    start = len(prefix)
    return bool(_MARKER.search(prefix) or _HEADING.match(line, start) or _FENCE.match(line, start))


def _prefix_of(line: str) -> str:
    found = _PREFIX.match(line)
    return found[0] if found else ""


def _plain(heading: str) -> str:
    return _MARKUP.sub(r"\1", LINK.sub(r"\1", IMAGE.sub("", heading.strip()))).strip()

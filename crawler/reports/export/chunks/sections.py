"""Cuts a page's Markdown at its headings, and then between its blocks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from crawler import limits
from crawler.parse.parsed import Place
from crawler.reports.export.chunks import cutting
from crawler.reports.export.chunks.blocks import Block, blocks_of

_SENTENCE_ENDS = (".", "!", "?", "\u3002", ".)")


class Piece(NamedTuple):
    headings: list[str]  # the outermost first
    anchor: str | None
    text: str


def cut(markdown: str, places: dict[int, Place], size: int) -> Iterator[Piece]:
    """`places` are by the number of their line."""
    path: dict[int, str] = {}  # by level
    for section in _sections(markdown):
        first = section[0]
        place = places.get(first.number, Place(None, ""))
        if first.kind == "heading":
            path = {level: title for level, title in path.items() if level < first.level}
            path[first.level] = (place.title or first.title)[: limits.SHORT_TEXT]
        for number, text in _texts(section, size):
            yield Piece(list(filter(None, path.values())), places.get(number, place).anchor, text)


def _sections(markdown: str) -> Iterator[list[Block]]:
    section: list[Block] = []
    for block in blocks_of(markdown):
        if block.kind == "heading" and section:
            yield section
            section = []
        section.append(block)
    if section:
        yield section


def _texts(section: list[Block], size: int) -> Iterator[tuple[int, str]]:
    """Each with the number of the line on which its first block starts."""
    number, text, shift = 0, "", 0
    for block in _with_their_labels(section, size):
        depth = len(block.prefix) - len(block.prefix.lstrip(" ")) if block.is_in_list else 0
        shift = min(shift, depth)
        longer = text + block.gap + "\n".join(_shifted(block, shift).lines)
        if text and len(longer) <= size:
            text = longer
            continue
        # Without the start of its list, what is indented would read as code.
        shift = depth
        pieces = _pieces(_shifted(block, shift), size)
        is_after_heading = number == section[0].number and _is_lone_heading(text, section[0])
        room = size - len(text + block.gap)
        if is_after_heading and len(pieces) > 1 and room > size * 3 // 4:
            # It has to be cut anyway, so its heading need not stand alone.
            pieces = _pieces(_shifted(block, shift), room) or [""]
            pieces[0] = text + block.gap + pieces[0]
        elif text:
            yield number, text
        number, text = block.number, pieces.pop() if pieces else ""
        yield from ((number, piece) for piece in pieces)
    if text.strip():
        yield number, text


def _with_their_labels(section: list[Block], size: int) -> list[Block]:
    """A term, or a line that leads in, is one block with the paragraph that explains it."""
    joined: list[Block] = []
    for block in reversed(section):
        after = joined[-1] if joined else None
        if after and _is_label(block) and after.kind == "text" and not after.prefix:
            lines = ("\n".join(block.lines) + after.gap + "\n".join(after.lines)).split("\n")
            if len("\n".join(lines)) <= size // 2:
                joined[-1] = replace(block, lines=lines)
                continue
        joined.append(block)
    return joined[::-1]


def _is_label(block: Block) -> bool:
    is_one_line = block.kind == "text" and not block.prefix and len(block.lines) == 1
    return is_one_line and not block.lines[0].endswith(_SENTENCE_ENDS)


def _is_lone_heading(text: str, first: Block) -> bool:
    return first.kind == "heading" and text == "\n".join(first.lines)


def _pieces(block: Block, size: int) -> list[str]:
    whole = "\n".join(block.lines)
    return [whole] if len(whole) <= size else list(cutting.pieces_of(block, size))


def _shifted(block: Block, shift: int) -> Block:
    if not shift:
        return block
    lines = [line.removeprefix(" " * shift) for line in block.lines]
    return replace(block, lines=lines, prefix=block.prefix[shift:])

"""Cuts a block that is too long into pieces, each of which is Markdown of the same kind."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from crawler.reports.export.chunks.blocks import Block
from crawler.reports.export.texts import LINK

_LEAST_ROOM = 10  # characters beside what each piece repeats
_CELL_BORDER = re.compile(r"(?<!\\)\|")
# Where to cut, the best first: after a line, a sentence or a word.
_BREAKS = [
    re.compile(f".*(?:{end})", re.DOTALL)
    for end in (r"\n|<br>", r"[.!?] |[\u3002\uff01\uff1f]", r"[ \t\u3001]")
]


def pieces_of(block: Block, size: int) -> Iterator[str]:
    """None has more than `size` characters."""
    if block.kind == "fence":
        return _of_fence(block, size)
    if block.kind == "table":
        return _of_table(block, size)
    return _of_text("\n".join(block.lines), size)


def _of_text(text: str, size: int) -> Iterator[str]:
    return filter(None, (piece.rstrip() for piece in _cut(text, size)))


def _of_fence(block: Block, size: int) -> Iterator[str]:
    first, *code = block.lines
    if code and block.is_closed_by(code[-1]):
        code.pop()
    indent, fence, opening = block.indent, block.fence, first[len(block.prefix) :]
    code = [line.removeprefix(indent) if line != indent.rstrip() else "" for line in code]
    room = size - len(f"{first}\n{indent}\n{indent}{fence}")
    if room < _LEAST_ROOM:  # so it does without its language, and the list that it is in
        indent, first, opening, room = "", fence, fence, size - len(f"{fence}\n\n{fence}")
    if room < _LEAST_ROOM:
        yield from _of_text("\n".join(block.lines), size)
        return
    lines = (indent + part for line in code for part in _cut(line, room))
    for some in _joined(lines, room + len(indent)):
        yield f"{first}\n{some}\n{indent}{fence}"
        first = indent + opening


def _of_table(block: Block, size: int) -> Iterator[str]:
    first, delimiter, *rows = block.lines
    indent, header = block.indent, f"{first}\n{delimiter}"
    room = size - len(header) - 1
    columns = len(_cells(delimiter, indent))
    room_in_row = room - len(_row([""] * columns, indent))
    if not rows or room_in_row < _LEAST_ROOM:  # the header leaves no room, so it stands only once
        yield from _of_text("\n".join(block.lines), size)
        return

    def fitting_rows() -> Iterator[str]:
        for row in rows:
            if len(row) <= room:
                yield row
            else:
                parts = _parts_of_row(_cells(row, indent), columns, room_in_row)
                yield from (_row(cells, indent) for cells in parts)

    for some in _joined(fitting_rows(), room):
        yield f"{header}\n{some}"
        header = indent + header[len(indent) :]


def _parts_of_row(cells: list[str], columns: int, room: int) -> Iterator[list[str]]:
    """Several rows, in which each text stays in its column."""
    part, left = [""] * columns, room
    for column, cell in enumerate([*cells[: columns - 1], " ".join(cells[columns - 1 :])]):
        rest = cell
        if len(cell) > room and left >= _LEAST_ROOM:  # it starts beside the cells before it
            part[column] = next(_cut(cell, left))
            rest, left = cell[len(part[column]) :], 0
        for piece in filter(None, _cut(rest, room)):
            if len(piece) > left or part[column]:
                yield part
                part, left = [""] * columns, room
            part[column] = piece
            left -= len(piece)
    yield part


def _cells(row: str, indent: str) -> list[str]:
    inner = row.removeprefix(indent).strip().removeprefix("|")
    cells = [cell.strip() for cell in _CELL_BORDER.split(inner)]
    return cells if cells[-1] else cells[:-1]


def _row(cells: list[str], indent: str) -> str:
    return f"{indent}| {' | '.join(cell.strip() for cell in cells)} |"


def _joined(lines: Iterable[str], room: int) -> Iterator[str]:
    """As many at a time as fit."""
    some: list[str] = []
    length = 0
    for line in lines:
        if some and length + len(line) > room:
            yield "\n".join(some)
            some, length = [], 0
        some.append(line)
        length += len(line) + 1
    yield "\n".join(some)


def _cut(text: str, room: int) -> Iterator[str]:
    """Together they are the text."""
    start = 0
    while len(text) - start > room:
        length = _first_length(text[start : start + 2 * room], room)
        yield text[start : start + length]
        start += length
    yield text[start:]


def _first_length(text: str, room: int) -> int:
    breaks = (pattern.match(text, room // 2, room) for pattern in _BREAKS)
    found = next(filter(None, breaks), None) or _BREAKS[-1].match(text, 1, room)
    end = found.end() if found else room
    for link in LINK.finditer(text):
        start = link.start() - text.endswith("!", 0, link.start())
        if 0 < start < end < link.end():
            return start
        if start == 0 and end < link.end() <= room:
            return link.end()
    return end - text.endswith("\\", 0, end)  # which belongs to the character after it

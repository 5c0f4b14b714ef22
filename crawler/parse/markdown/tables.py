"""Tells a table of data from one that only lays a page out, and writes the first kind."""

from collections.abc import Callable

from selectolax.lexbor import LexborNode

Rows = list[list[LexborNode]]

_WIDEST_SPAN = 100
_LONGEST_REPEATED = 200  # characters of a cell that spans rows
_PAGE_PARTS = "table, h1, h2"


def rows_of_data(table: LexborNode) -> Rows | None:
    """None for a layout, whose cells read best as one block after another."""
    rows: Rows = []
    for part in table.iter():
        for row in part.iter() if part.tag in ("thead", "tbody", "tfoot") else [part]:
            cells = [cell for cell in row.iter() if cell.tag in ("td", "th")]
            if row.tag == "tr" and cells:
                rows.append(cells)
    if table.attrs.get("role") in ("presentation", "none") or all(len(row) < 2 for row in rows):
        return None
    cells = [cell for row in rows for cell in row]
    covered = sum(_span(cell, "colspan") * _span(cell, "rowspan") for cell in cells)
    if covered > 10 * len(cells) + 1000:  # a small page must not make a huge grid
        return None
    if _has_header(rows):
        return rows
    parts = f"{_PAGE_PARTS}, h3, pre, ul, ol, p + p" if len(rows) == 1 else _PAGE_PARTS
    return None if any(cell.css_first(parts) for cell in cells) else rows


def lines(rows: Rows, write_cell: Callable[[LexborNode], str]) -> list[str]:
    grid: list[list[str]] = []
    from_above: list[dict[int, str]] = [{} for _ in rows]
    for index, row in enumerate(rows):
        line: list[str] = []
        for cell in row:
            while len(line) in from_above[index]:
                line.append(from_above[index].pop(len(line)))
            text = write_cell(cell).replace("|", "\\|")
            empty = [""] * (_span(cell, "colspan") - 1)
            repeated = text if len(text) <= _LONGEST_REPEATED else ""
            for below in from_above[index + 1 : index + _span(cell, "rowspan")]:
                below.update(enumerate([repeated, *empty], len(line)))
            line += [text, *empty]
        while len(line) in from_above[index]:
            line.append(from_above[index].pop(len(line)))
        grid.append(line)
    if not any(map(any, grid)):
        return []
    width = max(map(len, grid))
    header = grid.pop(0) if _has_header(rows) else []
    header += [""] * (width - len(header))
    return [f"| {' | '.join(line)} |" for line in [header, ["---"] * width, *grid]]


def _has_header(rows: Rows) -> bool:
    row = rows[0][0].parent
    if row and row.parent and row.parent.tag == "thead":
        return True
    return all(cell.tag == "th" for cell in rows[0][1:] or rows[0])


def _span(cell: LexborNode, name: str) -> int:
    value = (cell.attrs.get(name) or "").strip()[:9]
    return min(max(int(value), 1), _WIDEST_SPAN) if value.isdecimal() else 1

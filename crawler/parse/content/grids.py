"""Makes a table of a grid of `div` elements, as Javadoc's summaries are."""

from itertools import takewhile

from selectolax.lexbor import LexborNode


def make_tables(root: LexborNode) -> None:
    for grid in root.css("div.summary-table"):
        cells = [node for node in grid.iter() if node.is_element_node]
        width = len(list(takewhile(_is_header, cells)))
        if width > 1 and len(cells) % width == 0:
            grid.insert_child(_table(cells, width), move=True)


def _is_header(cell: LexborNode) -> bool:
    return "table-header" in (cell.attrs.get("class") or "").split()


def _table(cells: list[LexborNode], width: int) -> LexborNode:
    create = cells[0].parser.create_node
    table = create("table")
    for start in range(0, len(cells), width):
        row = create("tr")
        for old in cells[start : start + width]:
            cell = create("td" if start else "th")
            for node in list(old.iter(include_text=True)):
                cell.insert_child(node, move=True)
            old.decompose(recursive=False)
            row.insert_child(cell, move=True)
        table.insert_child(row, move=True)
    return table

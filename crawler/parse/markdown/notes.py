"""Notes, tips and warnings, which are written as quotations."""

from selectolax.lexbor import LexborNode

_BOXES = frozenset(
    "admonition admonitionblock theme-admonition custom-block callout markdown-alert "  # noqa: SIM905
    "note tip important warning caution".split()
)
TITLES = frozenset({"admonition-title", "custom-block-title", "markdown-alert-title"})


def is_note(tag: str, classes: list[str]) -> bool:
    return tag in ("div", "aside", "section", "details") and not _BOXES.isdisjoint(classes)


def has_note_around(table: LexborNode) -> bool:
    box = table.parent
    return box is not None and is_note(box.tag or "", (box.attrs.get("class") or "").split())


def in_table(table: LexborNode) -> tuple[str, LexborNode] | None:
    """The title and the text of a note that is laid out as a table, beside its icon."""
    parts = [part for part in table.iter() if part.is_element_node]
    rows = [row for part in parts for row in part.iter() if row.tag == "tr"]
    if len(rows) > 2:
        return None
    cells = [cell for row in rows for cell in row.iter() if cell.tag in ("td", "th")]
    shape = [cell.tag for cell in cells]
    if shape == ["td", "th", "td"] and cells[0].attrs.get("rowspan") == "2":  # DocBook's
        is_icon = cells[0].css_first("img") and not cells[0].text(strip=True)
        return (cells[1].text(), cells[2]) if is_icon else None
    if shape == ["td", "td"] and len(rows) == 1 and has_note_around(table):  # AsciiDoc's
        return cells[0].text(strip=True) or _name_of_icon(cells[0]), cells[1]
    return None


def _name_of_icon(cell: LexborNode) -> str:
    image = cell.css_first("img[alt]")
    return (image.attrs["alt"] or "").strip("[]") if image else ""

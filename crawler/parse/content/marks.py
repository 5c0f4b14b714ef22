"""Keeps what icons and checkboxes say, where they are all that a cell or a task says."""

import re

from selectolax.lexbor import LexborNode

TASK = "data-task"  # on a list item: "x" or " "
_ICONS = "svg, i, span[class], [role=img], input[type=checkbox]"
_FOR_SCREEN_READERS = ".sr-only, .visually-hidden, .screen-reader-text"
_YES = re.compile(r"(?<![a-z])(check|checkmark|tick|yes)(?![a-z])")
_NO = re.compile(r"(?<![a-z])(cross|times|xmark|close)(?![a-z])|[a-z]{2}-x(?![\w-])")


def keep_all(root: LexborNode) -> None:
    for box in root.css("input[type=checkbox]"):
        item = box.parent
        for wrapper in ("label", "p"):
            if item and item.tag == wrapper:
                item = item.parent
        if item and item.tag == "li":
            item.attrs[TASK] = _state(box)
    drawings: dict[str, int] = {}
    for cell in root.css("td"):
        if not cell.css_first("table, a, button, img") and cell.css_first(_ICONS):
            _label_cell(cell, drawings)


def _state(box: LexborNode) -> str:
    return "x" if "checked" in box.attrs else " "


def _label_cell(cell: LexborNode, drawings: dict[str, int]) -> None:
    text = cell.text(strip=True)
    drawing = cell.css_first("svg")
    if text:
        label = cell.css_first(f"{_FOR_SCREEN_READERS}, svg title")
        if label and label.text(strip=True) == text:
            _set_text(cell, label.text())
    elif name := _name_of_icon(cell):
        _set_text(cell, name)
    elif drawing:  # what it shows is unknown, but not which cells show the same
        _set_text(cell, f"(icon {drawings.setdefault(drawing.html or '', len(drawings) + 1)})")


def _name_of_icon(cell: LexborNode) -> str | None:
    if box := cell.css_first("input[type=checkbox]"):
        return f"[{_state(box)}]"
    names = []
    for node in cell.traverse():
        if node.is_element_node:
            get = node.attrs.get
            if label := get("aria-label") or get("title"):
                return label
            names += [get(name) or "" for name in ("class", "data-icon", "href", "xlink:href")]
    words = " ".join(names).lower()
    if _NO.search(words):
        return "✗"
    return "✓" if _YES.search(words) else None


def _set_text(cell: LexborNode, text: str) -> None:
    for child in list(cell.iter(include_text=True)):
        child.decompose(recursive=False)
    cell.insert_child(text)

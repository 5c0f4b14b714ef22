"""Opens tabs and folds, so that each label stands before its panel."""

from collections import Counter
from html import escape

from selectolax.lexbor import LexborNode

_PANELS = "[role=tabpanel], .tab-pane, .tab-panel, .tab-content, .tabcontent"
_TABS = "[role=tab], [data-toggle=tab], [data-bs-toggle=tab]"
_LONGEST_LABEL = 200  # characters

Pairs = list[tuple[LexborNode, LexborNode]]


def open_all(root: LexborNode) -> None:
    panels = list({node.mem_id: node for node in root.css(_PANELS)}.values())
    for panel in panels:
        for attribute in {"hidden", "aria-hidden", "style"} & panel.attributes.keys():
            del panel.attrs[attribute]
    pairs = _radio_tabs(root)
    if panels:
        pairs += _marked_tabs(root, panels)
    tabs_per_panel = Counter(panel.mem_id for _, panel in pairs)
    for tab, panel in pairs:
        if tab.tag != "button" or tabs_per_panel[panel.mem_id] == 1:  # else they only filter it
            _put_label(tab, panel)
    for button in root.css("button"):
        if _is_text(button):
            button.unwrap()


def _radio_tabs(root: LexborNode) -> Pairs:
    """Tabs that need no script: each label before its panel, or all labels before all panels."""
    parents = {parent.mem_id: parent for label in root.css("label") if (parent := label.parent)}
    pairs: Pairs = []
    for parent in parents.values():
        children = [node for node in _children(parent) if node.tag != "input"]
        labels = [node for node in children if node.tag == "label"]
        panels = [node for node in children if node.tag in ("div", "section")]
        if not panels and (following := _next_element(parent)):
            panels = _children(following)
        is_named = "tab" in (parent.attrs.get("class") or "").lower()
        is_row = len(labels) > 1 and all(node.tag == "label" for node in children[: len(labels)])
        if len(labels) == len(panels) and (is_named or is_row):
            pairs += zip(labels, panels, strict=True)
    return pairs


def _marked_tabs(root: LexborNode, panels: list[LexborNode]) -> Pairs:
    """A tab names its panel, or the panel its tab, or they stand in the same order."""
    by_id = {panel.id: panel for panel in panels if panel.id}
    by_tab = {name: panel for panel in panels if (name := panel.attrs.get("aria-labelledby"))}
    pairs: Pairs = []
    unpaired: dict[int, list[LexborNode]] = {}
    for tab in {node.mem_id: node for node in root.css(_TABS)}.values():
        get = tab.attrs.get
        target = get("aria-controls") or get("data-bs-target") or get("href") or ""
        if panel := by_id.get(target.removeprefix("#")) or by_tab.get(tab.id or ""):
            pairs.append((tab, panel))
        elif tab.parent:
            unpaired.setdefault(tab.parent.mem_id, []).append(tab)
    known = {panel.mem_id for panel in panels}
    for tabs in unpaired.values():
        following = _next_element(tabs[0].parent or root)
        found = _children(following) if following else []
        if not (found and found[0].mem_id in known):
            found = []
            while following and following.mem_id in known and len(found) < len(tabs):
                found.append(following)
                following = _next_element(following)
        if len(found) == len(tabs):
            pairs += zip(tabs, found, strict=True)
    return pairs


def _put_label(tab: LexborNode, panel: LexborNode) -> None:
    label = " ".join(tab.text().split())
    if not 0 < len(label) <= _LONGEST_LABEL or not (first := panel.child):
        return
    paragraph = panel.parser.create_node("p")
    paragraph.inner_html = f"<b>{escape(label)}</b>"
    first.insert_before(paragraph)
    tab.decompose(recursive=False)


def _is_text(button: LexborNode) -> bool:
    """It is the heading of a fold, or a word in a sentence, and no mere control."""
    parent = button.parent
    if parent and parent.tag in ("h2", "h3", "h4", "h5", "dt"):
        beside = filter(None, (button.prev, button.next))
        return "aria-expanded" in button.attrs or all(node.is_empty_text_node for node in beside)
    if parent and parent.tag == "p":
        return bool(button.prev and (button.prev.text_content or "").strip())
    if "aria-expanded" not in button.attrs:
        return False
    return bool(button.css_first("div, p, h2, h3, h4")) or button.text(strip=True).endswith("?")


def _children(node: LexborNode) -> list[LexborNode]:
    return [child for child in node.iter() if child.is_element_node]


def _next_element(node: LexborNode) -> LexborNode | None:
    following = node.next
    while following and not following.is_element_node:
        following = following.next
    return following

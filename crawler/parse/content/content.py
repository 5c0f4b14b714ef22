"""A page's main content, without its menus, and its text."""

from collections.abc import Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse.content import boilerplate, grids, marks, served, streamed, tabs
from crawler.parse.content.outline import BLOCKS, CONTROLS
from crawler.parse.markdown import code_blocks, formulas

__all__ = ["BLOCKS", "is_within", "main_element", "remove", "text"]

_READINGS = ("rt", "rp", "rtc")  # set over words, which they would break up
_UNSEEN = ["script", "style", "template", "svg", *_READINGS]
_STYLED_TITLE = "div[role=heading][aria-level='1'], [class*=header] > div.title"
_PERMALINK_MARKS = ("¶", "#", "§", "◆", "🔗", "\u200b", "↩", "↩\ufe0e")


def main_element(
    dom: LexborHTMLParser, main: str | None = None, strip: Sequence[str] = ()
) -> LexborNode:
    """Removes the rest from the tree. `main` and `strip` are the user's CSS selectors."""
    body = dom.body or dom.root
    assert body
    streamed.put_in_place(body)
    chosen = dom.css(main) if main else []  # first, since it may refer to what is stripped
    stripped = [node for selector in strip for node in dom.css(selector)]
    if any(node.tag in ("html", "body") for node in stripped):
        return dom.create_node("div")
    remove(stripped)
    put_back = body.css_first(f"body > [{served.MARK}]")
    remove([put_back] if put_back else [])  # until the rest is chosen
    root = _gathered(chosen, body) if chosen else body
    formulas.replace_all(root)
    marks.keep_all(root)
    tabs.open_all(root)
    grids.make_tables(root)
    root.strip_tags(_UNSEEN)
    code_blocks.tidy(root)
    if not chosen:
        _mark_title(root)
        root = boilerplate.prune(root)
    root.strip_tags(list(CONTROLS))  # only now, since they tell a widget from text
    remove([node for node in root.css("a[href*='#']") if _is_permalink(node)])
    if put_back:
        root.insert_child(put_back, move=True)
    return root


def _gathered(chosen: list[LexborNode], body: LexborNode) -> LexborNode:
    """A new element with the outermost of the chosen ones, each as a block."""
    if any(node.tag in ("html", "body") for node in chosen):
        return body
    wanted = {node.mem_id for node in chosen}
    root = body.parser.create_node("div")
    pending = [body]
    while pending:
        node = pending.pop()
        if node.mem_id in wanted:
            block = body.parser.create_node("div")
            block.insert_child(node, move=True)
            root.insert_child(block, move=True)
        else:
            pending += reversed(list(node.iter()))
    return root


def _mark_title(body: LexborNode) -> None:
    """Makes an h1 of a first heading that is only styled as one, as Doxygen's titles are."""
    if body.css_first("h1"):
        return
    title = body.css_first(f"h2, h3, {_STYLED_TITLE}")
    if title and title.tag == "div" and title.text(deep=False).strip():
        heading = body.parser.create_node("h1")
        for node in list(title.iter(include_text=True)):
            if node.tag != "div":  # which is a line of its own under the title
                heading.insert_child(node, move=True)
        title.insert_before(heading, move=True)


def _is_permalink(link: LexborNode) -> bool:
    return link.text(strip=True) in _PERMALINK_MARKS


def remove(nodes: list[LexborNode]) -> None:
    for node in reversed(nodes):
        node.decompose(recursive=False)


def text(main: LexborNode, *, keeps_breaks: bool = True) -> str:
    """A line for each block. Preformatted text keeps its own lines."""
    lines: list[str] = []
    words: list[str] = []
    pending: list[LexborNode | None] = [None, main]  # None ends a line
    while pending:
        node = pending.pop()
        if node is None:
            lines.append(" ".join("".join(words).split()))
            words.clear()
        elif node.is_text_node:
            words.append(node.text_content or "")
        elif node.tag == "pre":
            lines.append(" ".join("".join(words).split()))
            lines.append(code_blocks.verbatim(node))
            words.clear()
        elif node.is_element_node and (node.tag not in _READINGS or node is main):
            tag = node.tag
            if tag in ("td", "th"):
                words.append(" ")
            elif tag == "sup":
                words.append("^")
            children = reversed(list(node.iter(include_text=True)))
            if tag == "br" and not keeps_breaks:
                words.append(" ")
            elif tag in BLOCKS:
                pending += [None, *children, None]
            else:
                pending += children
    return "\n".join(filter(None, lines))


def is_within(node: LexborNode, tags: tuple[str, ...]) -> bool:
    parent = node.parent
    while parent and parent.tag not in tags:
        parent = parent.parent
    return parent is not None

"""A page's main content, without its menus, as text or Markdown."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser, LexborNode

_MAIN = ("main, [role=main]", "article", "#content, #main-content, #main, .main-content")
_UNSEEN = "script, style, template, noscript, svg, button, select, textarea, input, dialog"
_MENUS = (
    "nav, [role=navigation], [role=search], [role=banner], [role=contentinfo], [aria-hidden=true],"
    " .nav, .navbar, .navigation, .navheader, .navfooter, .menu, .breadcrumb, .breadcrumbs"
)
_AROUND_MAIN = (
    "header, footer, aside, #header, #footer, #sidebar, .header, .footer, .sidebar, .masthead,"
    " .logo, .tagline"
)
_PERMALINK_MARKS = ("¶", "#", "§", "🔗", "\u200b")
_BLOCKS = frozenset(
    "address article aside blockquote br caption dd details div dl dt figcaption figure footer "  # noqa: SIM905
    "form h1 h2 h3 h4 h5 h6 header hr li main ol p section summary table tr ul".split()
)
_WOULD_BE_MARKUP = re.compile(r"<(?=[a-zA-Z/!?])|(?<=\])[(:]")
_ESCAPE = "\U0010fffd"  # stands for a backslash, which the converter would double
_LANGUAGE = re.compile(r"\b(?:language|highlight|lang)-(?!default|none)([\w+#]+)")


def main_element(dom: LexborHTMLParser) -> LexborNode:
    """Removes the rest from the tree."""
    body = dom.body or dom.root
    assert body
    _remove(body.css(_UNSEEN))
    size = len(body.text(strip=True))
    main = body
    for selector in _MAIN:
        found = [node for node in body.css(selector) if "hidden" not in node.attrs]
        # Only <main> is taken at its word; the others may be one teaser among many things.
        if found and (selector == _MAIN[0] or len(found[0].text(strip=True)) > size / 2):
            main, size = found[0], len(found[0].text(strip=True))
            break
    else:
        frames = body.css(_AROUND_MAIN)
        _remove([n for n in frames if not n.css_first("h1") and len(n.text(strip=True)) < size / 2])
    menus = [node for node in main.css(_MENUS) if node.mem_id != main.mem_id]
    _remove([n for n in menus if n.tag == "nav" or not _is_content(n, size)])
    _remove(
        [node for node in main.css("a[href*='#']") if node.text(strip=True) in _PERMALINK_MARKS]
    )
    return main


def _is_content(node: LexborNode, size: int) -> bool:
    """A class such as "menu" may also name what the page is about. Real menus are links."""
    own = len(node.text(strip=True))
    linked = sum(len(link.text(strip=True)) for link in node.css("a"))
    return own > size / 2 and linked < own / 5


def _remove(nodes: list[LexborNode]) -> None:
    for node in reversed(nodes):
        node.decompose(recursive=False)


def text(main: LexborNode) -> str:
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
            lines += " ".join("".join(words).split()), node.text().strip("\n")
            words.clear()
        elif node.is_element_node:
            edge = [None] if node.tag in _BLOCKS else []
            words += {"td": " ", "th": " ", "sup": "^"}.get(node.tag or "", "")
            pending += [*edge, *reversed(list(node.iter(include_text=True))), *edge]
    return "\n".join(filter(None, lines))


def markdown(main: LexborNode, absolute: Callable[[str], str]) -> str:
    import html_to_markdown as converter  # slow to load, and most crawls do without

    for attribute in ("href", "src"):
        for node in main.css(f"[{attribute}]"):
            url = absolute(node.attrs.get(attribute) or "")
            if url.startswith(("http:", "https:", "mailto:")):
                node.attrs[attribute] = url
            else:  # a script, or an image that fills a page with base64
                del node.attrs[attribute]
    for node in main.css("[title]"):
        del node.attrs["title"]
    for node in main.css("img"):
        if "src" not in node.attrs:
            node.decompose()
        elif alt := node.attrs.get("alt"):
            node.attrs["alt"] = re.sub(r"[<>\[\]]", "", alt)
    _remove([node for node in main.css("a") if node.first_child is None])
    _keep_text_as_text(main)
    for block in main.css("pre"):
        _name_language(block)
    options = converter.ConversionOptions(
        extract_metadata=False,
        bullets="-",
        sup_symbol="^",  # or 2 to the power of 31 would read as 231
        compact_tables=True,
        preprocessing=converter.PreprocessingOptions(enabled=False),
    )
    converted = converter.convert(main.html or "", options).content or ""
    return converted.replace(_ESCAPE, "\\").strip()


def _keep_text_as_text(main: LexborNode) -> None:
    """Outside code, escape what a Markdown viewer would take for a tag or a link."""
    for node in list(main.traverse(include_text=True)):
        if node.is_text_node and _WOULD_BE_MARKUP.search(words := node.text_content or ""):
            parent = node.parent
            while parent and parent.tag not in ("pre", "code", "kbd", "samp"):
                parent = parent.parent
            if parent is None:
                node.replace_with(_WOULD_BE_MARKUP.sub(_ESCAPE + r"\g<0>", words))


def _name_language(block: LexborNode) -> None:
    """Highlighters name the language on the block, or up to two elements above it."""
    node: LexborNode | None = block
    for _ in range(3):
        if node and node.is_element_node:
            if language := _LANGUAGE.search(node.attrs.get("class") or ""):
                block.attrs["class"] = f"language-{language[1]}"
                return
            node = node.parent

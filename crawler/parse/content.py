"""A page's main content, without its menus, and its text."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse import shells

_MAIN = ("main, [role=main]", "article", "#content, #main-content, #main, .main-content")
_UNSEEN = (
    "script, style, template, noscript, svg, button, select, textarea, input, dialog, [hidden]"
)
_MENUS = (
    "nav, [role=navigation], [role=search], [role=banner], [role=contentinfo], [aria-hidden=true],"
    " .nav, .navbar, .navigation, .navheader, .navfooter, .menu, .breadcrumb, .breadcrumbs"
)
_AROUND_MAIN = (
    "header, footer, aside, #header, #footer, #sidebar, .header, .footer, .sidebar, .masthead,"
    " .logo, .tagline"
)
_PERMALINK_MARKS = ("¶", "#", "§", "🔗", "\u200b")
BLOCKS = frozenset(
    "address article aside blockquote br caption dd details div dl dt figcaption figure footer "  # noqa: SIM905
    "form h1 h2 h3 h4 h5 h6 header hr li main ol p section summary table tr ul".split()
)


def main_element(dom: LexborHTMLParser) -> LexborNode:
    """Removes the rest from the tree."""
    body = dom.body or dom.root
    assert body
    for panel in body.css("[role=tabpanel], [hidden=until-found]"):  # a click away, but content
        for attribute in {"hidden", "aria-hidden"} & panel.attributes.keys():
            del panel.attrs[attribute]
    for fold in body.css("button[aria-expanded]:has(div, p, h2, h3, h4)"):  # its heading is content
        fold.unwrap()
    for fallback in filter(shells.is_fallback, body.css("noscript")):
        fallback.unwrap()
    remove([node for node in body.css(_UNSEEN) if node.tag != "body"])
    size = len(body.text(strip=True))
    main = body
    for selector in _MAIN:
        found = body.css(selector)
        # <main> is always trusted. The others may be one teaser among many things.
        if found and (selector == _MAIN[0] or len(found[0].text(strip=True)) > size / 2):
            main, size = found[0], len(found[0].text(strip=True))
            break
    else:
        frames = body.css(_AROUND_MAIN)
        remove([n for n in frames if not n.css_first("h1") and len(n.text(strip=True)) < size / 2])
    main = _with_heading(main, body)
    remove([aside for aside in main.css("aside") if _is_mostly_links(aside)])
    menus = [node for node in main.css(_MENUS) if node.mem_id != main.mem_id]
    remove([n for n in menus if n.tag == "nav" or not _is_content(n, size)])
    remove([node for node in main.css("a[href*='#']") if node.text(strip=True) in _PERMALINK_MARKS])
    return main


def _with_heading(main: LexborNode, body: LexborNode) -> LexborNode:
    """A page's heading and introduction may stand before its <main>."""
    heading = body.css_first("h1:not(header *, nav *, aside *, footer *)")
    if heading and not main.css_first("h1"):
        while main.parent and not any(h.mem_id == heading.mem_id for h in main.css("h1")):
            main = main.parent
    return main


def _is_mostly_links(node: LexborNode) -> bool:
    linked = sum(len(link.text(strip=True)) for link in node.css("a"))
    return linked > 0.7 * len(node.text(strip=True))


def _is_content(node: LexborNode, size: int) -> bool:
    """A class such as "menu" may also name what the page is about. Real menus are links."""
    own = len(node.text(strip=True))
    linked = sum(len(link.text(strip=True)) for link in node.css("a"))
    return own > size / 2 and linked < own / 5


def remove(nodes: list[LexborNode]) -> None:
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
            lines.append(" ".join("".join(words).split()))
            lines.append(verbatim(node))
            words.clear()
        elif node.is_element_node:
            tag = node.tag
            if tag in ("td", "th"):
                words.append(" ")
            elif tag == "sup":
                words.append("^")
            children = reversed(list(node.iter(include_text=True)))
            if tag in BLOCKS:
                pending += [None, *children, None]
            else:
                pending += children
    return "\n".join(filter(None, lines))


def verbatim(block: LexborNode) -> str:
    nodes = block.traverse(include_text=True)
    return "".join("\n" if n.tag == "br" else n.text_content or "" for n in nodes).strip("\n")


def is_within(node: LexborNode, tags: tuple[str, ...]) -> bool:
    parent = node.parent
    while parent and parent.tag not in tags:
        parent = parent.parent
    return parent is not None

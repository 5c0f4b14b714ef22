"""Shadow roots, whose content no selector reaches from the page."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

_DEEPEST = 32  # roots within roots
_TEMPLATES = "template[shadowrootmode]:not(svg > *, math > *)"


def with_roots(dom: LexborHTMLParser) -> list[LexborHTMLParser | LexborNode]:
    """The page and each of its shadow roots, to be changed in place."""
    roots: list[LexborHTMLParser | LexborNode] = [dom]
    for root in roots:  # which grows meanwhile
        for template in root.css(_TEMPLATES):
            roots += template.template_fragments()[:1]
    return roots


def flatten(dom: LexborHTMLParser) -> None:
    """Puts what they show into the page itself."""
    for _ in range(_DEEPEST):
        templates = dom.css(_TEMPLATES)
        if not templates:
            return
        for template in reversed(templates):  # one among another's slotted children goes first
            _flatten(template)


def _flatten(template: LexborNode) -> None:
    host, fragments = template.parent, template.template_fragments()
    if not (host and fragments):
        return
    shadow = fragments[0]
    for node in shadow.css("title:not(svg *), meta, base"):  # these do not speak for the page
        node.decompose()
    slotted: dict[str, list[LexborNode]] = {}
    for child in host.iter(include_text=True):
        if child.mem_id != template.mem_id:
            name = child.attrs.get("slot") if child.is_element_node else None
            slotted.setdefault(name or "", []).append(child)
    for slot in shadow.css("slot"):
        if children := slotted.pop(slot.attrs.get("name") or "", None):
            slot.inner_html = _markup(children)  # in place of its fallback
    # A child that no slot takes is often a click away, as in a closed tab or menu.
    host.inner_html = (shadow.html or "") + "".join(map(_markup, slotted.values()))


def _markup(nodes: list[LexborNode]) -> str:
    return "".join(node.html or "" for node in nodes)

"""Replaces each formula, however it is marked up, with its TeX between dollar signs."""

import re

from selectolax.lexbor import LexborNode

TAG = "tex-formula"
_FORMULAS = (
    ".katex-display, .katex, .mwe-math-element, mjx-container, math, .math, .arithmatex,"
    " script[type^='math/tex']"
)
_DRAWN = ".MathJax_Preview, .MathJax_Display, .MathJax_SVG, .MathJax_CHTML, span.MathJax"
_TYPESETTERS = "script[src*=mathjax i], script[src*=katex i]"
_DELIMITERS = (("\\(", "\\)", False), ("\\[", "\\]", True), ("$$", "$$", True), ("$", "$", False))
_IN_TEXT = re.compile(r"(\\\((?:(?!\\\().)+?\\\)|\\\[(?:(?!\\\[).)+?\\\]|\$\$[^$]+\$\$)", re.DOTALL)
_LAYOUTS = {
    "msub": "{0}_{1}", "msup": "{0}^{1}", "msubsup": "{0}_{1}^{2}", "munder": "{0}_{1}",
    "munderover": "{0}_{1}^{2}", "mover": "\\overset {1} {0}", "mfrac": "\\frac {0} {1}",
    "mroot": "\\sqrt[{1}] {0}",
}  # fmt: skip
_SEPARATORS = {"mtable": " \\\\ ", "mtr": " & ", "mfenced": ", "}
_AROUND = {
    "msqrt": ("\\sqrt{", "}"), "mtable": ("\\begin{matrix}", "\\end{matrix}"),
    "mtext": ("\\text{", "}"), "mfenced": ("(", ")"),
}  # fmt: skip
_DEEPEST = 40  # levels of MathML


def replace_all(root: LexborNode) -> None:
    done: set[int] = set()
    found = root.css(_FORMULAS)
    for node in found:
        if node.mem_id in done or node.mem_id == root.mem_id or not (formula := _read(node)):
            continue
        done.update(inner.mem_id for inner in node.traverse())
        _insert(node, *formula)
        if number := node.css_first(".eqno"):
            node.insert_before(" " + number.text().rstrip("¶#"))
        node.decompose(recursive=False)
    if any(node.tag == "script" for node in found):  # what was drawn from them says the same
        for node in reversed(root.css(_DRAWN)):
            node.decompose(recursive=False)
    if root.parser.css_first(_TYPESETTERS):
        _replace_in_text(root)


def _read(node: LexborNode) -> tuple[str, bool] | None:
    """Its TeX, and whether it stands on a line of its own."""
    if node.tag == "script":
        return node.text(), "display" in (node.attrs.get("type") or "")
    classes = (node.attrs.get("class") or "").split()
    is_block = node.tag == "div" or "katex-display" in classes
    if node.tag != "math" and ("math" in classes or "arithmatex" in classes):
        return _read_source(node, is_block)
    math = node.css_first("math")
    if not math:
        return None
    annotation = math.css_first("annotation[encoding='application/x-tex']")
    tex = annotation.text() if annotation else math.attrs.get("alttext") or _from_mathml(math)
    return tex, is_block or math.attrs.get("display") == "block"


def _read_source(node: LexborNode, is_block: bool) -> tuple[str, bool] | None:
    """The class "math" may also stand on a whole lesson, or around a formula already drawn."""
    if node.tag == "img":
        alt = node.attrs.get("alt") or ""
        return (_undelimited(alt) or (alt, False)) if alt else None
    children = [n for n in node.iter() if n.is_element_node and n.attrs.get("class") != "eqno"]
    source = node.text(deep=False).strip()
    if len(children) == 1 and not source:
        images = children[0].css("img") if children[0].tag in ("p", "img") else []
        if len(images) == 1 and not children[0].text(strip=True):
            formula = _read_source(images[0], is_block)
            return (formula[0], is_block) if formula else None
        if children[0].tag in ("p", "span"):
            return _undelimited(children[0].text(deep=False).strip())
    if children:
        return None
    if source.startswith("\\begin") or (source and "display" in (node.attrs.get("class") or "")):
        return _undelimited(source) or (source, True)
    is_tex = re.search(r"[\\_^]", source)
    return _undelimited(source) or ((source, is_block) if is_tex else None)


def _undelimited(source: str) -> tuple[str, bool] | None:
    for start, end, is_block in _DELIMITERS:
        if source.startswith(start) and source.endswith(end):
            return source[len(start) : -len(end)], is_block
    return None


def _insert(place: LexborNode, tex: str, is_block: bool) -> None:
    # A comment would swallow the lines after it, once they are joined.
    lines = [re.split(r"(?<!\\)%", line)[0] for line in tex.split("\n")[:-1]]
    tex = " ".join(" ".join([*lines, tex.rpartition("\n")[2]]).split())
    if tex:
        mark = "$$" if is_block else "$"
        formula = place.parser.create_node(TAG)
        formula.insert_child(mark + tex + mark)
        place.insert_before(formula)


def _replace_in_text(root: LexborNode) -> None:
    """A script would find these by their delimiters alone."""
    pending = [root]
    while pending:
        for node in list(pending.pop().iter(include_text=True)):
            if node.is_element_node and node.tag not in ("pre", "code", "script", "style", TAG):
                pending.append(node)
            elif len(parts := _IN_TEXT.split(node.text_content or "")) > 1:
                for index, part in enumerate(parts):
                    if index % 2 and (formula := _undelimited(part)):
                        _insert(node, *formula)
                    elif part:
                        node.insert_before(part)
                node.decompose(recursive=False)


def _from_mathml(node: LexborNode, depth: int = 0) -> str:
    tag = node.tag or ""
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    children = [child for child in node.iter() if child.is_element_node]
    start, end = _AROUND.get(tag, ("", ""))
    if not children or depth > _DEEPEST:
        return start + re.sub(r"[{}%&#$_]", r"\\\g<0>", node.text().strip()) + end
    parts = [_from_mathml(child, depth + 1) for child in children]
    layout = _LAYOUTS.get(tag)
    if layout and layout.count("{") == len(parts):
        return layout.format(*(part if len(part) == 1 else f"{{{part}}}" for part in parts))
    return start + _SEPARATORS.get(tag, " ").join(filter(None, parts)) + end

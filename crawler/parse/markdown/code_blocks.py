"""Code as its author wrote it, without what highlighters add."""

import re

from selectolax.lexbor import LexborNode

_NUMBERS = (
    ".linenos, .lineno, .linenumber, .line-number, .line-numbers-rows, .line-numbers-wrapper,"
    " .ln, .lnt, .gutter, .hljs-ln-numbers, .react-syntax-highlighter-line-number"
)
_GUTTER = re.compile(r"line-?n|gutter|blob-num|ln-numbers", re.IGNORECASE)
_ONLY_NUMBERS = re.compile(r"\s*+\d[\d\s.:]*")
_LANGUAGE = re.compile(
    r"(?<![\w-])(?:[\w-]*-)?(?:language-|lang-|highlight-source-|brush: ?)([\w+#-]+)"
    r"|(?<!\S)(?:highlight-|(?:code|sourceCode|syntaxhighlighter|highlight) )([\w+#-]+)"
    r"|(?<!\S)(mermaid)(?!\S)"
)
_NO_LANGUAGE = frozenset({"default", "none", "notranslate", "highlight", "wrap", "wrapper"})
_LEVELS = 5  # how far above a block its language may be named
_LONGEST_CLASS = 300  # characters


def tidy(root: LexborNode) -> None:
    for table in reversed(root.css("table")):
        _replace_if_code(table)
    if not root.css_first("pre"):
        return
    for node in reversed(root.css(_NUMBERS)):
        if node.tag not in ("pre", "td") and _ONLY_NUMBERS.fullmatch(node.text()):
            node.decompose(recursive=False)
    for label in root.css("span.lang:has(+ pre)"):
        label.decompose(recursive=False)


def _replace_if_code(table: LexborNode) -> None:
    """Line numbers are often a table's first column, in one row or in a row for each line."""
    first = table.css_first("td")
    code = first and _cell_after(first)
    if not (first and code) or code.css_first("table") or first.css_first("table"):
        return
    is_named = _GUTTER.search(first.attrs.get("class") or "")
    if not (is_named or (first.css_first("pre") and code.css_first("pre"))):
        return
    if first.text(strip=True) and not _ONLY_NUMBERS.fullmatch(first.text()):
        return
    rows = [cells for row in table.css("tr") if (cells := row.css("td"))]
    if any(len(cells) != 2 for cells in rows) or not (is_named or len(rows) == 1):
        return
    create = table.parser.create_node
    for title in table.css("th, caption"):  # a file's name
        paragraph = create("p")
        paragraph.insert_child(title.text())
        table.insert_before(paragraph)
    block = create("pre")
    block.attrs["data-lang"] = language(code.css_first("pre") or code)
    block.insert_child("\n".join(verbatim(cells[1].css_first("pre") or cells[1]) for cells in rows))
    table.insert_before(block)
    table.decompose(recursive=False)


def _cell_after(cell: LexborNode) -> LexborNode | None:
    following = cell.next
    while following and following.tag != "td":
        following = following.next
    return following


def verbatim(block: LexborNode) -> str:
    """Its text, with a line for each `br` and for each element that a browser shows as a line."""
    pieces = ["\n"]
    for node in block.traverse(include_text=True):
        tag = node.tag
        if tag == "-text":
            if piece := node.text_content:
                pieces.append(piece)
        elif tag == "br" or (tag in ("div", "p", "li") and not pieces[-1].endswith("\n")):
            pieces.append("\n")
        elif tag == "span" and pieces[-1].endswith("\n"):
            pieces.append(_change_mark(node))
            if not pieces[-1]:
                pieces.pop()
    return "".join(pieces).strip("\n")


def _change_mark(line: LexborNode) -> str:
    """A style sheet draws these. Without them, the old line and the new would read as one text."""
    classes = (line.attrs.get("class") or "").split()
    if "diff" in classes and "remove" in classes:
        return "- "
    return "+ " if "diff" in classes and "add" in classes else ""


def language(block: LexborNode) -> str:
    """Highlighters name it on the block, on its `code`, or on an element around it."""
    node: LexborNode | None = block.css_first("code") or block
    for _ in range(_LEVELS + 1):
        if not (node and node.is_element_node) or node.tag in ("body", "main", "article"):
            break
        get = node.attrs.get
        given = get("data-lang") or get("data-language") or ""
        matches = _LANGUAGE.finditer((get("class") or "")[:_LONGEST_CLASS])
        # "language-c" is surer than a word that merely follows "highlight".
        ranked = sorted(matches, key=lambda match: match.lastindex or 0)
        for name in [given, *(match[match.lastindex or 0] for match in ranked)]:
            if re.fullmatch(r"[\w+#-]+", name) and name not in _NO_LANGUAGE:
                return name
        node = node.parent
    return ""

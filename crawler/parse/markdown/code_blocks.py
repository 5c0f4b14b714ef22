"""Code as its author wrote it, without what highlighters add."""

import re
from urllib.parse import unquote_plus

from selectolax.lexbor import LexborNode

_MAY_BE_NUMBERS = "[class*=line i], [class*=gutter], [class*=ln], pre a[href^='#']"
_GUTTER = re.compile(r"line[-_]?n|gutter|blob-num|(?<![a-z])lnt?(?![a-z])", re.IGNORECASE)
_TOOLTIPS = "pre [role=tooltip], pre .annottext"  # the second are Haddock's
_ONLY_NUMBERS = re.compile(r"\s*+\d[\d\s.:]*")
_LANGUAGE = re.compile(
    r"(?<![\w-])(?:[\w-]*-)?(?:language-|lang-|highlight-source-|brush: ?)([\w+#-]+)"
    r"|(?<!\S)(?:highlight-|(?:code|sourceCode|syntaxhighlighter|highlight) )([\w+#-]+)"
    r"|(?<!\S)(mermaid)(?!\S)"
)
_NO_LANGUAGE = frozenset({"default", "none", "notranslate", "highlight", "wrap", "wrapper"})
_WORDS_COMPARED = 20
_LEVELS = 5  # how far above a block its language may be named
_LONGEST_CLASS = 300  # characters


def tidy(root: LexborNode) -> None:
    for table in reversed(root.css("table")):
        _replace_if_code(table)
    for fragment in reversed(root.css("div.fragment:has(> div.line)")):
        _replace_lines(fragment)
    if not root.css_first("pre"):
        return
    remove = [node for node in root.css(_MAY_BE_NUMBERS) if _is_line_numbers(node)]
    remove += root.css(f"span.lang:has(+ pre), {_TOOLTIPS}")
    remove += filter(_runs_code, root.css("pre + a[href], pre > a.test-arrow"))
    for node in {node.mem_id: node for node in remove}.values():
        node.decompose(recursive=False)


def _is_line_numbers(node: LexborNode) -> bool:
    if node.tag == "a" and node.attrs.get("href") == f"#{node.text(strip=True)}":
        return node.text(strip=True).isdecimal()
    if node.tag == "td" or not _GUTTER.search(node.attrs.get("class") or ""):
        return False
    if node.tag == "pre" and not (node.next and node.next.tag == "pre"):
        return False
    return _ONLY_NUMBERS.fullmatch(node.text()) is not None


def _runs_code(link: LexborNode) -> bool:
    """A link to a playground has all the code before it in its URL once more."""
    if "test-arrow" in (link.attrs.get("class") or ""):  # rustdoc's
        return True
    block = link.prev
    while block and block.tag != "pre":
        block = block.prev
    code = block.text().split() if block else []
    query = unquote_plus((link.attrs["href"] or "").partition("?")[2])
    return len(code) > 1 and all(word in query for word in code[:_WORDS_COMPARED])


def _replace_lines(fragment: LexborNode) -> None:
    """Doxygen writes code as a `div` for each line."""
    lines = fragment.css("div.line")
    for number in fragment.css(".lineno"):
        number.decompose(recursive=False)
    code = (line.text().removeprefix("\xa0").replace("\xa0", " ").rstrip() for line in lines)
    block = fragment.parser.create_node("pre")
    block.insert_child("\n".join(code))
    fragment.insert_before(block)
    for line in lines:
        line.decompose(recursive=False)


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
    table.strip_tags(["button"])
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

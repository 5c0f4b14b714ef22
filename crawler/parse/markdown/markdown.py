"""An element as Markdown, with its code, tables and absolute links intact."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from selectolax.lexbor import LexborNode

from crawler.parse.content import marks
from crawler.parse.content.outline import BLOCKS, HEADINGS
from crawler.parse.markdown import anchors, code_blocks, formulas, notes, tables
from crawler.parse.markdown import inline as inline
from crawler.parse.markdown.inline import Kind, Run
from crawler.parse.parsed import Place

Absolute = Callable[[str], str]

_STYLES = {
    "b": inline.BOLD, "strong": inline.BOLD, "i": inline.ITALIC, "em": inline.ITALIC,
    "del": inline.STRUCK, "s": inline.STRUCK, "strike": inline.STRUCK, "sub": inline.LOWERED,
}  # fmt: skip
_CODE = frozenset({"code", "kbd", "samp", "tt"})
_BLOCKS = BLOCKS | {"td", "th", "nav", "center", "fieldset", "legend", "hgroup", "dialog"}
_SIGNATURES = frozenset({"member-signature", "type-signature"})  # Javadoc's; "sig" is Sphinx's
_IMAGE_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")
_DEEPEST = 8  # lists and quotations within each other; parsers give up not far beyond
_MOST_BLOCKS_IN_A_LINK = 3  # each repeats the URL


def markdown(main: LexborNode, absolute: Absolute, *, urls: bool = True) -> str:
    """Without `urls`, a link is only its text, and an image its alt text."""
    return "\n".join(_Writer(absolute, urls=urls).write(main))


def with_places(
    main: LexborNode, absolute: Absolute, *, urls: bool
) -> tuple[str, dict[int, Place]]:
    """The same Markdown, of an element whose anchors are marked."""
    writer = _Writer(absolute, urls=urls)
    writer.places = {}
    return "\n".join(writer.write(main)), writer.places


@dataclass
class _List:
    number: int | None  # of its next item, if they are numbered
    delimiter: str = "."


@dataclass
class _Container:
    """A list item or a quotation, which puts something before each of its lines."""

    marker: str  # before the first line
    indent: str  # before the others
    owner: _List | None = None
    task: str = ""
    is_started: bool = False


class _Writer:
    """Walks the tree with a stack, since a page may be nested more deeply than Python can call."""

    def __init__(self, absolute: Absolute, *, urls: bool, in_cell: bool = False) -> None:
        self.absolute, self.urls, self.in_cell = absolute, urls, in_cell
        self.pending: list[LexborNode | Callable[[], object]] = []  # callables end an element
        self.lines: list[str] = []
        self.containers: list[_Container] = []
        self.last_lists: list[_List | None] = []  # those around the last block
        self.lists = [_List(None)]
        self.runs: list[Run] = []  # of the paragraph so far
        self.kind = Kind.TEXT
        self.style = 0
        self.link: str | None = None
        self.blocks_in_link = 0
        self.heading: LexborNode | None = None
        self.places: dict[int, Place] | None = None  # by line, if they are wanted
        self.anchor: str | None = None

    def write(self, root: LexborNode) -> list[str]:
        self.pending.append(root)
        while self.pending:
            node = self.pending.pop()
            if not isinstance(node, LexborNode):
                node()
            elif node.is_text_node:
                self._add(node.text_content or "")
            elif node.is_element_node and self._open(node):
                self.pending += reversed(list(node.iter(include_text=True)))
        self._end_paragraph()
        return self.lines[:-2] if self.lines[-2:] == ["", "---"] else self.lines

    def _open(self, node: LexborNode) -> bool:
        """Returns whether its children are still to be written."""
        tag = node.tag or ""
        if tag == "br":
            self._add_break()
        elif tag == "img":
            self._add_image(node)
        elif tag == formulas.TAG:
            self._add_formula(node.text())
        elif tag == "pre":
            self._add_code(node)
        elif tag == "table" and node.attrs.get("class") == "memname":
            self._add_signature(node)
        elif tag == "table" and not self.in_cell and (note := notes.in_table(node)):
            self._add_note(node, *note)
        elif tag == "table" and not self.in_cell and (rows := tables.rows_of_data(node)):
            self._add_table(node, rows)
        elif tag in _BLOCKS:
            self._open_block(node, tag)
            return True
        else:
            self._open_inline(node, tag)
            return True
        return False

    def _set(self, name: str, value: object) -> None:
        """Until the element ends."""
        self.pending.append(partial(setattr, self, name, getattr(self, name)))
        setattr(self, name, value)

    def _open_inline(self, node: LexborNode, tag: str) -> None:
        if tag in _CODE:
            self._set("kind", Kind.CODE)
        elif tag in _STYLES and self.kind is Kind.TEXT:
            self._set("style", self.style | _STYLES[tag])
        elif tag == "a" and (href := node.attrs.get("href")) is not None:
            if not self._is_link_to_heading(node, href):
                self._set("link", self._url(href))
                self.blocks_in_link = 0
        elif tag == "q":
            self._enclose("\u201c", "\u201d")
        elif tag == "sup":
            first = node.child
            if first and first.text_content == "[":  # a footnote with brackets of its own
                return
            if not (first and first.tag == "a"):
                self._enclose("^", "^")  # or 2 to the power of 31 would read as 231
            elif first.text(deep=False).strip().isdecimal():  # the number of a footnote
                self._enclose("[", "]")

    def _enclose(self, start: str, end: str) -> None:
        self._add(start)
        self.pending.append(partial(self._add, end))

    def _is_link_to_heading(self, link: LexborNode, href: str) -> bool:
        if not self.heading:
            return False
        address, _, fragment = href.partition("#")
        if address and self.absolute(address) != self.absolute(""):
            return False
        is_route = fragment.startswith(("/", "!"))
        return not is_route or fragment.endswith(f"={self.heading.id or link.id}")

    def _url(self, link: str) -> str | None:
        """None for a script, or for an image that would fill a page with base64."""
        url = self.absolute(link) if self.urls else ""
        return url if url.startswith(("http:", "https:", "mailto:")) else None

    def _open_block(self, node: LexborNode, tag: str) -> None:
        if self.heading:  # which is one line
            self._enclose(" ", " ")
            return
        self._end_paragraph()
        classes = (node.attrs.get("class") or "").split()
        if self.places is not None:
            self._set("anchor", node.attrs.get(anchors.MARK))
        if tag in HEADINGS:
            self._set("heading", node)
            self._set("style", self.style & ~inline.BOLD)
            self._drop_bullets()
        elif tag in ("ul", "ol"):
            self.lists.append(self._numbered_list(node) if tag == "ol" else _List(None))
            self.pending.append(self.lists.pop)
        elif tag == "li":
            self._open_item(node)
        elif (tag == "blockquote" or notes.is_note(tag, classes)) and not self.in_cell:
            self._open_container(_Container("> ", "> "))
        elif tag == "summary" or not notes.TITLES.isdisjoint(classes):
            self._set("style", self.style | inline.BOLD)
        elif (tag == "dt" and "sig" in classes) or not _SIGNATURES.isdisjoint(classes):
            self._set("kind", Kind.CODE)
            self._set("urls", False)
        elif tag == "hr" and self.lines and not (self.containers or self.in_cell):
            self._add_block(["---"])
        self.pending.append(self._end_paragraph)

    def _drop_bullets(self) -> None:
        """An item that starts with a heading is a section, and its list only a layout."""
        for container in reversed(self.containers):
            if container.is_started or container.marker != "- " or self.in_cell:
                break
            container.marker = container.indent = ""
            container.owner = None

    def _numbered_list(self, node: LexborNode) -> _List:
        start = (node.attrs.get("start") or "")[:8]
        depth = len(self.containers)
        last = self.last_lists[depth] if depth < len(self.last_lists) else None
        # With the same delimiter, it would go on counting where the list before it stopped.
        follows_one = last is not None and last.number is not None and last.delimiter == "."
        return _List(int(start) if start.isdecimal() else 1, ")" if follows_one else ".")

    def _open_item(self, node: LexborNode) -> None:
        owner, marker = self.lists[-1], "- "
        if owner.number is not None:
            marker = f"{owner.number}{owner.delimiter} "
            owner.number += 1
        state = node.attrs.get(marks.TASK)
        task = f"[{state}] " if state in ("x", " ") else ""
        self._open_container(_Container(marker, " " * len(marker), owner, task))

    def _open_container(self, container: _Container) -> None:
        if len(self.containers) < _DEEPEST:
            self.containers.append(container)
            self.pending.append(self.containers.pop)

    def _add(self, text: str) -> None:
        text = inline.clean(text)
        if text and (self.runs or text != " "):
            self.runs.append(Run(self.kind, text, self.style, self.link))

    def _add_break(self) -> None:
        if self.heading:
            self._add(" ")
            return
        while self.runs and self.runs[-1].text == " ":
            self.runs.pop()
        if self.runs and self.runs[-1].text == "\n":
            self._end_paragraph()
        else:
            self.runs.append(Run(Kind.TEXT, "\n"))

    def _add_image(self, node: LexborNode) -> None:
        get = node.attrs.get
        if get("width") in ("0", "1", "2") and get("height") in ("0", "1", "2"):
            return  # it counts visits, often with the time in its URL
        alt = get("alt") or ""
        url = next(filter(None, map(self._url, _image_sources(node))), None)
        if url and "emoji" not in (get("class") or ""):
            self.runs.append(Run(Kind.MARKUP, inline.image(alt, url), self.style, self.link))
        else:
            self._add(alt)

    def _add_formula(self, source: str) -> None:
        if source.startswith("$$") and not self.heading:
            self._end_paragraph()
        self.runs.append(Run(Kind.MARKUP, inline.formula(source)))

    def _add_code(self, node: LexborNode) -> None:
        code = inline.CONTROLS.sub("", code_blocks.verbatim(node))
        if not code.strip():
            return
        lines = re.split(r"\r\n?|\n", code)
        if self.heading:
            self.runs.append(Run(Kind.CODE, inline.clean(f" {code} ")))
            return
        self._end_paragraph()
        if self.in_cell:  # which cannot hold a fence
            for line in lines:
                indented = line.expandtabs(4).rstrip().replace("  ", "\xa0\xa0")
                self.runs += [Run(Kind.CODE, indented), Run(Kind.TEXT, "\n")]
            self._end_paragraph()
        else:
            fence = inline.backticks(code, 3)
            self._add_block([fence + code_blocks.language(node), *lines, fence])

    def _add_signature(self, table: LexborNode) -> None:
        """Doxygen gives each type, name and bracket a cell."""
        self._end_paragraph()
        self.runs.append(Run(Kind.CODE, inline.clean(table.text())))
        self._end_paragraph()

    def _add_note(self, table: LexborNode, title: str, text: LexborNode) -> None:
        self._end_paragraph()
        if not notes.has_note_around(table):
            self._open_container(_Container("> ", "> "))
        self.runs.append(Run(Kind.TEXT, inline.clean(title), inline.BOLD))
        self.pending.append(text)

    def _add_table(self, node: LexborNode, rows: tables.Rows) -> None:
        self._end_paragraph()
        self.pending.append(lambda: self._add_block(tables.lines(rows, self._cell)))
        self.pending += [child for child in node.iter() if child.tag == "caption"]

    def _cell(self, cell: LexborNode) -> str:
        return "<br>".join(_Writer(self.absolute, urls=self.urls, in_cell=True).write(cell))

    def _end_paragraph(self) -> None:
        if not self.runs:
            return
        runs, self.runs = self.runs, []
        line = inline.render(runs)
        if not line:
            return
        if self.in_cell:
            self._add_block(line.split("\n"))
        elif self.heading:
            level = int((self.heading.tag or "h1")[1])
            closed = line[:-1] + "\\#" if line.rstrip("#")[-1:] in ("", " ") else line
            self._add_block([f"{'#' * level} {closed}"])
        else:
            self._add_block(inline.as_paragraph(line).split("\n"), is_paragraph=True)
        if self.places is not None and (self.heading or self.anchor):
            words = "".join(run.text for run in runs if not _is_image(run)).split()
            title = " ".join(words) if self.heading else ""
            self.places[len(self.lines) - 1] = Place(self.anchor, title)
        self.blocks_in_link += 1
        if self.blocks_in_link >= _MOST_BLOCKS_IN_A_LINK:
            self.link = None

    def _add_block(self, lines: list[str], *, is_paragraph: bool = False) -> None:
        if not lines:
            return
        if self.lines and not self.in_cell and not self._is_next_item():
            started = (each.indent for each in self.containers if each.is_started)
            self.lines.append("".join(started).rstrip())
        first = "".join(each.indent if each.is_started else each.marker for each in self.containers)
        if self.containers and not self.containers[-1].is_started and is_paragraph:
            first += self.containers[-1].task
        indent = "".join(each.indent for each in self.containers)
        self.lines.append(first + lines[0])
        self.lines += [indent + line if line else indent.rstrip() for line in lines[1:]]
        for container in self.containers:
            container.is_started = True
        self.last_lists = [container.owner for container in self.containers]

    def _is_next_item(self) -> bool:
        """Whether the block starts an item that needs no empty line before it."""
        for depth, container in enumerate(self.containers):
            if not container.is_started:
                if container.owner is None:
                    return False
                if depth < len(self.last_lists):
                    return self.last_lists[depth] is container.owner
                is_in_item = depth > 0 and self.containers[depth - 1].owner is not None
                return is_in_item and container.marker in ("- ", "1. ")
        return False


def _is_image(run: Run) -> bool:
    return run.kind is Kind.MARKUP and run.text.startswith("![")


def _image_sources(image: LexborNode) -> list[str]:
    """A script may load it late, and then `src` is a placeholder."""
    sources = []
    for name in _IMAGE_SOURCES:
        if value := (image.attrs.get(name) or "").strip():
            sources.append(value.split()[0].rstrip(",") if name.endswith("srcset") else value)
    return sources

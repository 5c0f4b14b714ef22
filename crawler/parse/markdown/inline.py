"""One paragraph as Markdown, in which the page's text can never turn into markup.

A paragraph is a list of runs. Emphasis is written only where CommonMark is sure to read it as
such, and never nested. Text is escaped last, once neighbouring runs are joined, since `<` and
`script>` may come from two elements.
"""

import re
from enum import Enum, auto
from itertools import groupby
from string import punctuation
from typing import NamedTuple

BOLD, ITALIC, STRUCK, LOWERED = 1, 2, 4, 8
CONTROLS = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]")

# Common in URLs, and left as they are: "/~me" can close no markup, and "Tea_(drink)" can open none.
_MARKUP = re.compile(
    r"[*`]|(?<!/)~|~(?![^\W_])|\\(?![^\W_])|<(?! )|&(?=#?\w+;)|(?<=\])[(:]"
    r"|(?<![^\W_])_|_(?![^\W_]|\()"
)
_BARE_URL = re.compile(r"((?:https?://|\bwww\.)(?:[^\s<>()]|\([^\s<>()]*+\))+(?<![.,:;!?'\"]))")
_BLOCK_START = re.compile(
    r"^(?:\d{1,9}(?=[.)](?: |$))|(?=>|#{1,6}(?: |$)|[-+](?: |$)|[-=|:][-=|: ]*$))", re.MULTILINE
)
_TASK_OR_ALERT = re.compile(r"\[(?:[xX ]|![A-Z]+)\](?!\()")
_DEFINITION = re.compile(r"\[(?:\\.|[^\\\]])*+\]:", re.DOTALL)
_SPACES = re.compile(r"\s+")
_UNSAFE_IN_URL = re.compile(r"[\s\x00-\x1f\x7f-\x9f<>\\`\"|]")
_BALANCED = re.compile(r"(?:[^()]++|\([^()]*+\))*+")
_ENTITY = re.compile(r"&(?=#?\w+;)")
_UNSAFE_IN_TEX = re.compile(r"<(?=\S)|\](?=[(:])|!(?=\[)")


class Kind(Enum):
    TEXT = auto()  # with "\n" for a line break
    CODE = auto()
    MARKUP = auto()  # already Markdown


class Run(NamedTuple):
    kind: Kind
    text: str
    style: int = 0
    link: str | None = None


def render(runs: list[Run]) -> str:
    """With "\\n" for each line break."""
    pieces = []
    for link, group in groupby(_trimmed(_with_urls_intact(runs)), key=lambda run: run.link):
        if link:
            pieces += _link(list(group), link)
        else:
            pieces += group
    return _written(pieces, in_link=False)


def as_paragraph(line: str) -> str:
    """Escapes what would start another kind of block."""
    line = _BLOCK_START.sub(r"\g<0>\\", line)
    if _TASK_OR_ALERT.match(line):
        line = "\\" + line
    elif _DEFINITION.match(line):  # by a colon in code, which cannot be escaped
        line = "&#32;" + line
    return line.replace("\n", "  \n")


def image(alt: str, url: str) -> str:
    return f"![{_escaped(clean(alt).strip(), in_link=True)}]({_destination(url)})"


def formula(source: str) -> str:
    """TeX ignores spaces, so one is put wherever a tag or a link could start."""
    mark = "$$" if source.startswith("$$") else "$"
    tex = clean(source).removeprefix(mark).removesuffix(mark).replace("`", "\u2018")
    return mark + _UNSAFE_IN_TEX.sub(r"\g<0> ", tex + mark)


def clean(text: str) -> str:
    return _SPACES.sub(" ", CONTROLS.sub("", text))


def backticks(code: str, least: int) -> str:
    """More of them than the code has in a row."""
    return "`" * max([least, *(len(row) + 1 for row in re.findall("`+", code))])


def _trimmed(runs: list[Run]) -> list[Run]:
    """Space between runs becomes one run, with only the style and link that both sides have."""
    trimmed: list[Run] = []
    gap = ""
    is_gap_code = True
    for run in runs:
        text = run.text.strip(" \n")
        is_gap_code = is_gap_code and run.kind is Kind.CODE
        if run.text == "\n":
            gap = "\n"
        elif run.text.startswith(" "):
            gap = gap or " "
        if not text:
            continue
        if gap and trimmed:
            last = trimmed[-1]
            link = run.link if run.link == last.link else None
            is_code = (
                is_gap_code and gap == " " and (run.style, run.link) == (last.style, last.link)
            )
            kind = Kind.CODE if is_code else Kind.TEXT
            trimmed.append(Run(kind, gap, run.style & last.style, link))
        trimmed.append(run._replace(text=text))
        gap = " " if run.text.endswith(" ") else ""
        is_gap_code = run.kind is Kind.CODE
    return trimmed


def _with_urls_intact(runs: list[Run]) -> list[Run]:
    """GitHub links a bare URL with any backslash that we put in it, so such a one becomes code."""
    found = []
    for run in runs:
        may_have_url = "://" in run.text or "www." in run.text
        if run.link or run.kind is not Kind.TEXT or not may_have_url:
            found.append(run)
            continue
        for index, piece in enumerate(_BARE_URL.split(run.text)):
            is_url = index % 2 == 1
            kind = Kind.CODE if is_url and _MARKUP.search(piece) else Kind.TEXT
            if piece:
                found.append(Run(kind, piece, run.style))
    return found


def _link(runs: list[Run], url: str) -> list[Run]:
    shared = runs[0].style
    for run in runs:
        shared &= run.style
    text = _written([run._replace(style=run.style & ~shared) for run in runs], in_link=True)
    return [Run(Kind.MARKUP, f"[{text}]({_destination(url)})", shared)]


def _destination(url: str) -> str:
    url = _UNSAFE_IN_URL.sub(lambda match: _percent_encoded(match[0]), url)
    if not _BALANCED.fullmatch(url):
        url = url.replace("(", "%28").replace(")", "%29")
    return _ENTITY.sub("&amp;", url)


def _percent_encoded(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())


def _written(runs: list[Run], *, in_link: bool) -> str:
    parts: list[str] = []
    for kind, group in groupby(_with_marks(runs), key=lambda run: run.kind):
        text = "".join(run.text for run in group)
        if kind is Kind.CODE:
            ticks = backticks(text, 1)
            space = " " if text[0] == "`" or text[-1] == "`" else ""
            text = ticks + space + text + space + ticks
        elif kind is Kind.TEXT:
            text = _escaped(text, in_link=in_link)
        elif text[0] == "[" and parts and parts[-1].endswith("!"):  # or it would be an image
            parts[-1] = parts[-1][:-1] + "\\!"
        parts.append(text)
    return "".join(parts)


def _escaped(text: str, *, in_link: bool) -> str:
    text = _MARKUP.sub(r"\\\g<0>", text)
    return text.replace("[", "\\[").replace("]", "\\]") if in_link else text


def _with_marks(runs: list[Run]) -> list[Run]:
    """Puts the marks of emphasis around each stretch of one style."""
    stretches = [list(group) for _, group in groupby(runs, key=lambda run: run.style)]
    marked: list[Run] = []
    is_after_mark = False
    for index, stretch in enumerate(stretches):
        before = _edge(marked[-1], -1) if marked else " "
        after = _edge(stretches[index + 1][0], 0) if index + 1 < len(stretches) else " "
        style = stretch[0].style
        leading = [stretch.pop(0)] if style and stretch[0].text.isspace() else []
        trailing = [stretch.pop()] if style and stretch and stretch[-1].text.isspace() else []
        start = end = ""
        if style and stretch:
            can_open = bool(leading) or (not is_after_mark and _can_mark(before, stretch[0], 0))
            can_close = bool(trailing) or _can_mark(after, stretch[-1], -1)
            has_tilde = style & STRUCK and "/~" in "".join(run.text for run in stretch)
            start, end = _marks(style, fits=can_open and can_close and not has_tilde)
        if start:
            stretch = [Run(Kind.MARKUP, start), *stretch, Run(Kind.MARKUP, end)]
        marked += leading + stretch + trailing
        is_after_mark = bool(start) and not trailing
    return marked


def _edge(run: Run, side: int) -> str:
    return "`" if run.kind is Kind.CODE else run.text[side]


def _can_mark(outside: str, inside: Run, side: int) -> bool:
    """CommonMark reads no mark that has a letter outside it and punctuation inside."""
    return outside.isspace() or outside in punctuation or _edge(inside, side).isalnum()


def _marks(style: int, *, fits: bool) -> tuple[str, str]:
    """Emphasis that does not fit is left out, unless the text would then mean something else."""
    if style & STRUCK:
        return ("~~", "~~") if fits else ("<del>", "</del>")
    if style & LOWERED:
        return "<sub>", "</sub>"
    stars = ("**" if style & BOLD else "") + ("*" if style & ITALIC else "")
    return (stars, stars) if fits else ("", "")

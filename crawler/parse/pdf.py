"""A PDF's title and text. It has lines and no paragraphs, so those are inferred."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from crawler import limits
from crawler.models import PARTIAL, PDF_TYPE
from crawler.parse import html, right_to_left
from crawler.parse.markdown import anchors
from crawler.parse.parsed import Document, Parsed

_HYPHEN_AT_LINE_END = re.compile("[\x02\ufffe](?:\r\n)?")  # as PDFium marks it
_WORD = re.compile(r"[\w-]+")
_LONGEST_WORD = 80  # characters
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_NUMBERING = re.compile(r"^((chapter|appendix) )?([\dA-Z]\d*\.?)(\d+\.?)* ", re.IGNORECASE)
_DOTS = re.compile(r"(?:\. ?){5,}")  # as in a table of contents
_BULLET = re.compile(r"[•◦▪*-] |\d{1,3}[.)] ")
_FULL_LINE = 0.8  # of the page's long lines; a shorter one ends its paragraph


def parse(document: Document) -> Parsed:
    """It gets an error only if its text is wanted, and cannot be had."""
    import pypdfium2  # most crawls meet no PDF

    parsed = Parsed()
    is_text_wanted = document.options.wants_content
    try:
        with contextlib.closing(pypdfium2.PdfDocument(document.body)) as pdf:
            parsed.title = _title(pdf)
            if is_text_wanted:
                _add_content(parsed, pdf, document)
    except pypdfium2.PdfiumError as error:
        if is_text_wanted and "password" in str(error).lower():
            parsed.error, parsed.detail = "pdf-locked", "the PDF needs a password"
        elif is_text_wanted:
            parsed.error, parsed.detail = "bad-pdf", "the PDF is broken"
    return parsed


def _title(pdf: Any) -> str | None:
    """That of its metadata, or else its first line."""
    title = ""
    with contextlib.suppress(UnicodeError):
        title = _UNPRINTABLE.sub("", pdf.get_metadata_value("Title"))
    if not title.strip() and len(pdf):
        first = _read_page(pdf, 0)
        title = next(iter(_lines(first or "", set())), "")
    return " ".join(title.split())[: limits.SHORT_TEXT] or None


def _add_content(parsed: Parsed, pdf: Any, document: Document) -> None:
    texts = [_read_page(pdf, number) for number in range(len(pdf))]
    words = {word for text in texts for word in _WORD.findall((text or "").casefold())}
    headings, blocks, scans = _headings(pdf), list[str](), 0
    for number, text in enumerate(texts):
        if text is not None:
            lines = _lines(text, words)
            blocks += _blocks(lines, headings[number], f'{anchors.MARK}="page={number + 1}"')
            scans += not lines and _has_pictures(pdf, number)
    broken = texts.count(None)
    if not blocks and broken:
        parsed.error, parsed.detail = "bad-pdf", "the PDF is broken"
        return
    if not blocks:
        parsed.error, parsed.detail = "pdf-scanned", "the PDF has no text, as when it is a scan"
        return
    unread = []
    if scans:
        unread.append(f"{scans:,} of the PDF's {len(pdf):,} pages have only pictures")
    if broken:
        unread.append(f"{broken:,} of the PDF's {len(pdf):,} pages cannot be read")
    if unread:
        parsed.detail = f"{PARTIAL}: {', and '.join(unread)}"
    options = replace(document.options, main="body", strip=())
    markup = "".join(blocks).encode()
    page = Document(document.url, PDF_TYPE, "text/html; charset=utf-8", markup, options)
    page.wants_places = document.wants_places
    converted = html.parse_fields(page)
    parsed.text, parsed.markdown = converted.text, converted.markdown
    parsed.places = converted.places


def _read_page(pdf: Any, number: int) -> str | None:
    """None if the page is broken."""
    import pypdfium2

    try:
        with contextlib.closing(pdf[number]) as page:
            characters = page.get_textpage()
            text: str = characters.get_text_range()
            return right_to_left.text_of(characters) if right_to_left.LETTER.search(text) else text
    except pypdfium2.PdfiumError:
        return None


def _has_pictures(pdf: Any, number: int) -> bool:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    with contextlib.closing(pdf[number]) as page:
        return any(page.get_objects([FPDF_PAGEOBJ_IMAGE]))


def _lines(text: str, words: set[str]) -> list[str]:
    """`words` are those of the whole PDF."""
    pieces = _HYPHEN_AT_LINE_END.split(text)
    joined = pieces[:1]
    for before, after in pairwise(pieces):
        joined += [_hyphen(before, after, words), after]
    lines = _DOTS.sub(" … ", "".join(joined)).splitlines()
    return list(filter(None, (" ".join(_UNPRINTABLE.sub(" ", line).split()) for line in lines)))


def _hyphen(before: str, after: str, words: set[str]) -> str:
    """It belongs to the word, unless it only divides a plain one at the end of a line."""
    start = re.split(r"[\s(\"“]", before[-_LONGEST_WORD:])[-1]
    end = match[0] if (match := _WORD.match(after)) else ""
    if f"{start}-{end}".casefold() in words:
        return "-"
    if f"{start}{end}".casefold() in words:
        return ""
    is_plain = re.fullmatch(r"(\w['\u2019])?[^\W\d_]+", start) and end.isalpha()
    return "" if is_plain and (end.islower() or start.isupper()) else "-"


def _headings(pdf: Any) -> dict[int, dict[str, int]]:
    """From its bookmarks: each page's headings, with their levels."""
    found: dict[int, dict[str, int]] = defaultdict(dict)
    for bookmark in pdf.get_toc():
        with contextlib.suppress(UnicodeError):
            if target := bookmark.get_dest():
                found[target.get_index()][_bare(bookmark.get_title())] = min(bookmark.level + 1, 6)
    return found


def _bare(heading: str) -> str:
    return _NUMBERING.sub("", " ".join(heading.replace("_", " ").split())).casefold()


def _blocks(lines: list[str], headings: dict[str, int], mark: str) -> Iterator[str]:
    lengths = sorted(map(len, lines))
    full = _FULL_LINE * max(lengths[len(lengths) * 3 // 4] if lengths else 0, 50)
    paragraph: list[str] = []
    for line in lines:
        level = headings.pop(_bare(line), None) if headings else None
        if paragraph and (level or _BULLET.match(line) or len(paragraph[-1]) < full):
            yield f"<p {mark}>{escape(' '.join(paragraph))}</p>"
            paragraph = []
        if level:
            yield f"<h{level} {mark}>{escape(line)}</h{level}>"
        else:
            paragraph.append(line)
    if paragraph:
        yield f"<p {mark}>{escape(' '.join(paragraph))}</p>"

"""A page as a list of lines. Two versions are the same if their lines are, and `diff` shows how
they differ. Where a version's body will not be at hand, a digest of its lines stands for them.
"""

import msgspec

from crawler.models import HTML_TYPES, PDF_TYPE, ExtractOptions, Record, digest_of
from crawler.parse.comparing import data, shown
from crawler.parse.comparing.ignoring import Ignored
from crawler.parse.parsed import Document, Parsed

_RULES = 1  # raise it whenever a page would get other lines than before


def has_lines(media_type: str | None, options: ExtractOptions) -> bool:
    """Otherwise its bytes are compared."""
    if media_type == PDF_TYPE:
        return options.wants_content
    return media_type in HTML_TYPES or data.is_readable(media_type)


def compares_fields(media_type: str | None, options: ExtractOptions) -> bool:
    """Whether the user has said what matters of such a page."""
    if media_type == PDF_TYPE:
        return options.wants_content
    return media_type in HTML_TYPES and bool(options.fields or options.extract)


def lines_of(document: Document, parsed: Parsed) -> list[str]:
    """`parsed` is read only if the page is compared by its fields."""
    if compares_fields(document.media_type, document.options):
        return lines_of_fields(parsed, document.options)
    ignored = Ignored(document.options.ignore)
    if document.media_type in HTML_TYPES:
        return ignored.from_lines(shown.lines(document, ignored))
    return ignored.from_lines(data.lines(document))


def lines_of_fields(page: Parsed | Record, options: ExtractOptions) -> list[str]:
    ignored = Ignored(options.ignore)
    lines = shown.title_lines(page.title, ignored) if options.wants_content else []
    if options.extract and page.data:
        lines += data.json_lines(page.data)
    if "structured" in options.fields and page.structured:
        lines += data.json_lines(page.structured)
    if "markdown" in options.fields:  # which has all that the text has
        lines += (page.markdown or "").splitlines()
    elif "text" in options.fields:
        lines += (page.text or "").splitlines()
    return ignored.from_lines(lines)


def digest(lines: list[str], options: ExtractOptions) -> str:
    """It begins with a mark of the rules, since only digests made by the same can be compared."""
    rules = [
        _RULES, options.rules, options.fields, options.extract, options.main, options.strip,
        options.ignore, options.drop_params,
    ]  # fmt: skip
    marks = [digest_of(msgspec.json.encode(each))[-16:] for each in (rules, lines)]
    return " ".join([*marks, str(sum(map(len, lines)))])


def length_in(digest: str) -> int:
    """Of the lines that it was made of."""
    return int(digest.split()[2])


def are_comparable(old_digest: str | None, new_digest: str) -> bool:
    return old_digest is not None and old_digest.split()[0] == new_digest.split()[0]

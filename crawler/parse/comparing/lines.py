"""A page as a list of lines. Two versions are the same if their lines are."""

from crawler.models import HTML_TYPES, ExtractOptions, Record
from crawler.parse.comparing import data, shown
from crawler.parse.comparing.comparing import compares_fields
from crawler.parse.comparing.ignoring import Ignored
from crawler.parse.parsed import Document, Parsed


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

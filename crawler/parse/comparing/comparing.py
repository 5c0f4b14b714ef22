"""What of a page is compared, and the digest that stands for its lines where its body will not be
at hand. The crawl's own process needs only this, and no HTML parser.
"""

import msgspec

from crawler.models import HTML_TYPES, PDF_TYPE, ExtractOptions, digest_of
from crawler.parse.comparing import data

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

"""What of a page counts when two versions are compared: what the user has asked for."""

import json

from msgspec.structs import replace

from crawler.models import HTML_TYPES, PDF_TYPE, ExtractOptions, digest_of
from crawler.parse.parsed import Parsed


def options_for(media_type: str | None, options: ExtractOptions) -> ExtractOptions | None:
    """To parse both versions with. None if their bytes count."""
    fields = tuple(name for name in options.fields if name != "structured")
    if media_type == PDF_TYPE and fields:
        return replace(options, fields=fields, extract={}, assets=False, keeps_digest=False)
    if media_type not in HTML_TYPES:
        return None
    if not (fields or options.extract):
        fields = ("text",)
    return replace(options, fields=fields, assets=False, keeps_digest=False)


def digest(parsed: Parsed, options: ExtractOptions) -> str:
    """It begins with a mark of the rules, since only digests made by the same can be compared."""
    is_chosen = options.wants_content or options.extract
    content = [None if is_chosen else parsed.title, parsed.text, parsed.markdown, parsed.data]
    rules = [options.rules, options.fields, options.extract, options.main, options.strip]
    return " ".join(digest_of(json.dumps(each).encode())[-16:] for each in (rules, content))


def are_comparable(old_digest: str | None, new_digest: str) -> bool:
    return old_digest is not None and old_digest.split()[0] == new_digest.split()[0]

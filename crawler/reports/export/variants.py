"""Tells a copy from a variant, whose difference the content rules have left out of its Markdown.

A product's other price may stand in a form, and a video in a frame. So both pages are compared by
all that they show of their own, less what only leads elsewhere or speaks of the alias itself.
"""

import re

from msgspec.structs import replace

from crawler.models import ExtractOptions

# A reply form names the comment that it answers, and a script's link is a button such as "Print".
_ABOUT_THE_ALIAS = (
    "#respond, [class*=comment] form:has(textarea), a[href^='javascript:'], a[href='#']"
)
_TARGET = r"\((?:[^\s()]|\([^\s()]*+\))*+\)"
_LINK_TARGET = re.compile(
    rf"(\[(?:i?frame|embed|object|video|audio|source)\]{_TARGET}|!\[[^\[\]]*+\]{_TARGET})"
    rf"|(?<=\]){_TARGET}"
)
_LINKS = re.compile(r"(?:\[[^\[\]\d]*+\](?<!\(disabled\)\])|[^\w\[\]])*+")  # or buttons
_PRINT = re.compile(
    r"(printed (on|from)|printer.friendly|printable version)\b[^$€£¥]{0,100}", re.IGNORECASE
)


def options_for(options: ExtractOptions) -> ExtractOptions:
    """Those that give a page's shown lines. The user's `main` and `strip` still hold."""
    return replace(options, fields=(), extract={}, strip=(*options.strip, _ABOUT_THE_ALIAS))


def what_it_says(shown_lines: list[str]) -> list[str]:
    """The titles are compared elsewhere, and an alias's links often lead to other aliases."""
    lines = (_LINK_TARGET.sub(r"\1", line) for line in shown_lines)
    said = (line for line in lines if not (_LINKS.fullmatch(line) or _PRINT.fullmatch(line)))
    return [line for line in said if not line.startswith("title: ")]

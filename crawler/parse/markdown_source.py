"""The title and links of a page that is served as Markdown, such as llms.txt.

They are found by patterns, since llms-full.txt may be a whole manual, which a CommonMark parser
would not finish within the limit on time. A wrong link costs one request.
"""

import re
from collections.abc import Iterator

from crawler import limits, urls
from crawler.parse import charsets
from crawler.parse.parsed import Document, Parsed

_FRONT_MATTER = re.compile(r"---\r?\n(.*?)\n---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_TITLE_KEY = re.compile(r"^title:[ \t]*(\S.*)", re.MULTILINE)
_HEADING = re.compile(r"^(?:# +(\S.*)|(\S.*)\n=+[ \t]*\r?$)", re.MULTILINE)
_CODE = re.compile(
    r"(^[ \t>]*+(`{3,}+(?=[^`\n]*$)|~{3,}+).*?(?:^[ \t>]*+\2|\Z)|(?<!`)(`++)[^`\n]++\3)",
    re.DOTALL | re.MULTILINE,
)
_TARGET = r"<[^<>\n]*+>|(?:[^\s()]|\([^\s()]*+\))++"
_INLINE = re.compile(
    rf"""(?<!\\)(!?)\[((?:\\.|[^\\\[\]])*+)\]\(\s*+({_TARGET})(?:\s++["'][^\n()]*+)?\s*+\)"""
)
_DEFINITION = re.compile(
    rf"""^ {{0,3}}\[(?!\^)[^\[\]\n]++\]:[ \t]*+({_TARGET})[ \t]*+(?:["'(].*)?\r?$""", re.MULTILINE
)
_HREF = re.compile(r"""<a\s(?:[^<>]*?\s)?href=["']([^"'<>]*+)""", re.IGNORECASE)
_BARE = re.compile(r"""(?<![\w"'=/])https?://(?:[^\s<>()\[\]"`|]|\([^\s()]*+\))++""")


def parse(document: Document) -> Parsed:
    source = charsets.decode(document.content_type, document.body, document.url)
    front_matter = _FRONT_MATTER.match(source)
    prose = _CODE.sub(" ", source[front_matter.end() if front_matter else 0 :])
    parsed = Parsed(title=_title(front_matter[1] if front_matter else "", source))
    resolve, options = urls.resolver(document.url), document.options
    for label, target, is_image in _links(prose):
        url = resolve(target.strip("<>").replace("&amp;", "&"))
        if url and is_image and options.assets:
            parsed.link_info.assets.append(url)
        elif url and not is_image:
            url = urls.drop_params(url, options.drop_params)
            parsed.links.append(url)
            if document.wants_labels and label:
                parsed.labels.setdefault(url, []).append(label)
    if options.fields:
        parsed.text = source
        parsed.markdown = source if options.keeps_urls else _without_urls(source)
    return parsed


def _title(front_matter: str, source: str) -> str | None:
    if found := _TITLE_KEY.search(front_matter):
        title = found[1].strip().strip("\"'")
    elif found := _HEADING.search(_CODE.sub(_only_if_inline, source)):
        title = _without_urls(found[1] or found[2])
    else:
        return None
    return " ".join(title.split())[: limits.SHORT_TEXT] or None


def _only_if_inline(code: re.Match[str]) -> str:
    return "" if code[2] else code[0]


def _links(prose: str) -> Iterator[tuple[str, str, bool]]:
    """Each one's text, its target, and whether it is an image."""
    for _ in range(2):  # a link may hold an image
        yield from ((text, target, bool(mark)) for mark, text, target in _INLINE.findall(prose))
        prose = _INLINE.sub(" ", prose)
    for target in [*_DEFINITION.findall(prose), *_HREF.findall(prose)]:
        yield "", target, False
    for target in _BARE.findall(prose):
        yield "", target.rstrip(".,:;!?*_~'"), False


def _without_urls(source: str) -> str:
    """Links and images become their text. Code stays as it is."""
    for _ in range(2):  # a link may hold an image
        without_code = _CODE.sub(lambda code: " " * len(code[0]), source)
        pieces, position = [], 0
        for link in _INLINE.finditer(without_code):
            pieces += [source[position : link.start()], source[link.start(2) : link.end(2)]]
            position = link.end()
        source = "".join([*pieces, source[position:]])
    return source

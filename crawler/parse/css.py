"""The URLs in a stylesheet."""

import re
from collections.abc import Callable, Iterator

_STRING = r"\"(?:[^\"\\\n]|\\.)*+\"|'(?:[^'\\\n]|\\.)*+'"
_UNQUOTED = r"(?:[^\s\"'()\\]|\\[0-9a-f]{1,6}\s?|\\.)++"  # a space may end a hex escape
_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z)
    | (?P<opening>@import\s*+(?=["'])|\burl\(\s*+) (?P<url>{_STRING}|{_UNQUOTED})
    | (?P<image_set>image-set\()(?P<images>(?:{_STRING}|[^()"']|\((?:{_STRING}|[^()"'])*+\))*+)
    | {_STRING}""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_IMAGE = re.compile(rf"""\((?:{_STRING}|[^()"'])*+\)|({_STRING})""")
_ESCAPE = re.compile(r"\\([0-9a-fA-F]{1,6})\s?|\\(.)", re.DOTALL)


def references(css: str) -> Iterator[str]:
    for token in _TOKEN.finditer(css):
        if token["image_set"]:
            yield from references(_with_url_functions(token["images"]))
        elif url := _reference(token):
            yield url


def rewrite(css: str, change: Callable[[str], str]) -> str:
    def replace(token: re.Match[str]) -> str:
        if token["image_set"]:
            return token["image_set"] + rewrite(_with_url_functions(token["images"]), change)
        old = _reference(token)
        if not old:
            return token[0]
        new = change(old)
        return token[0] if new == old else token["opening"] + quoted(new)

    return _TOKEN.sub(replace, css)


def quoted(url: str) -> str:
    escaped = re.sub(r"[\"\\<\n]", lambda character: f"\\{ord(character[0]):x} ", url)
    return f'"{escaped}"'


def _with_url_functions(images: str) -> str:
    """In image-set(), a bare string is a URL too."""
    return _IMAGE.sub(lambda found: f"url({found[1]})" if found[1] else found[0], images)


def _reference(token: re.Match[str]) -> str | None:
    url = token["url"]
    if not url:
        return None
    if url[0] in "\"'":
        url = url[1:-1]
    url = _ESCAPE.sub(_unescaped, url).strip()
    return None if url.startswith("#") else url


def _unescaped(escape: re.Match[str]) -> str:
    if escape[2]:
        return escape[2]
    code = int(escape[1], 16)
    is_character = 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF
    return chr(code) if is_character else "\ufffd"

"""The encoding in which a form is sent."""

import re

from w3lib.encoding import resolve_encoding

_STANDARD_NAMES = {
    "big5hkscs": "Big5", "cp866": "IBM866", "cp932": "Shift_JIS", "cp949": "EUC-KR", "gbk": "GBK",
    "gb18030": "gb18030", "iso2022_jp": "ISO-2022-JP", "mac-cyrillic": "x-mac-cyrillic",
    "mac-roman": "macintosh",
}  # fmt: skip


def encoding_for(accept_charset: str, of_page: str) -> str:
    """As a codec's name."""
    known = filter(None, map(resolve_encoding, re.findall(r"[^\s,]+", accept_charset)))
    encoding = next(known, of_page)
    return "utf-8" if encoding.startswith(("utf", "replacement", "x-user")) else encoding


def standard_name(codec: str) -> str:
    """What a hidden field named `_charset_` tells the server."""
    if codec in _STANDARD_NAMES:
        return _STANDARD_NAMES[codec]
    if codec.startswith("cp"):
        return codec.replace("cp", "windows-")
    return codec.upper().replace("_", "-").replace("ISO8859", "ISO-8859")

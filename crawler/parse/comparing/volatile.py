"""What differs from one visit to the next though nobody has edited it: tokens, clocks, counters."""

import re

_TOKEN_NAME = re.compile(
    r"token|nonce|csrf|xsrf|signature|^x-(amz|goog)-|^(sectok|tok|sig|hmac|expires|sesskey"
    r"|form_key|sess(ion)?_?id|awsaccesskeyid|key-pair-id|_g[al])$",
    re.IGNORECASE,
)
_SIGNED_NAMES = ("policy", "se", "st", "exp")  # part of a signature, where the URL has one
_CLOCK_NAMES = ("t", "ts", "time", "timestamp", "_", "_t")
_CACHE_NAMES = (
    *_CLOCK_NAMES, "v", "ver", "version", "rev", "build", "cb", "cache", "cachebust", "nocache",
    "r", "rnd", "rand", "random",
)  # fmt: skip
_UNIX_TIME = re.compile(r"\d{10}(\d{3}|\.\d+)?")
_BARE_STAMP = re.compile(r"[\da-f.-]+")
_IMAGE = re.compile(r"\.(avif|gif|jpe?g|png|svg|webp)$", re.IGNORECASE)
_HIDDEN_EMAIL = re.compile(r"/cdn-cgi/l/email-protection#((?:[\da-f]{2})+)$")

_AMOUNT = r"(?:(?:about|over|almost|less than) )?(?:\d{1,3} ?|(?:an?|one|a few) )"
_UNIT = r"(?:(?:sec(?:ond)?|min(?:ute)?|hour|hr|day|week|month|year|yr)s?|mo|[smhdwy])"
_AGE = re.compile(
    rf"\b(?:(?:{_AMOUNT}{_UNIT},? ){{1,3}}ago|just now"
    r"|vor (?:\d{1,3}|eine[mr]) (?:sekunde|minute|stunde|tag|woche|monat|jahr)(?:e?n)?"
    r"|(?:il y a|hace) (?:\d{1,3}|un[ea]?) \w+)\b",
    re.IGNORECASE,
)
_VIEWS = re.compile(
    r"\b\d[\d,.]{0,12}[km]? (?:views?|hits?)\b|\b(?:views|hits): ?\d[\d,.]*[km]?", re.IGNORECASE
)
_DATE_WORD = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*+"
    r"|on|at|in|st|nd|rd|th|[ap]m|utc|gmt|[ecmp][sd]?t|cest|[tz]|m?s|sec(?:ond)?s?"
)
_STAMP = re.compile(
    r"(?:(?:this )?page (?:was )?)?(?:last )?(?:updated?|modified|generated|rendered|built on)\b"
    rf"(?=.*\d)(?:[\d\s:.,/+-]|(?:{_DATE_WORD})(?![a-z]))*+",
    re.IGNORECASE,
)
_COPYRIGHT = re.compile(r"(©|\bcopyright) ?(?:\d{4} ?[-\u2013] ?)?\d{4}\b", re.IGNORECASE)


def without_tokens(url: str, *, is_asset: bool) -> str:
    """An asset's version only defeats caches, but a link's `?v=` may say what it leads to."""
    if hidden := _HIDDEN_EMAIL.search(url):  # Cloudflare encodes it anew for each reply
        key, *encoded = bytes.fromhex(hidden[1])
        return "mailto:" + bytes(byte ^ key for byte in encoded).decode(errors="replace")
    if "?" not in url:
        return url
    address, mark, fragment = url.partition("#")
    address, _, query = address.partition("?")
    is_asset = is_asset or bool(_IMAGE.search(address))
    params = query.split("&")
    kept = [param for param in params if not _is_token(param, is_asset)]
    if len(kept) < len(params):
        kept = [param for param in kept if param.partition("=")[0].lower() not in _SIGNED_NAMES]
    return address + ("?" + "&".join(kept) if kept else "") + mark + fragment


def _is_token(param: str, is_asset: bool) -> bool:
    name, has_value, value = param.lower().partition("=")
    if not has_value:
        return bool((_BARE_STAMP if is_asset else _UNIX_TIME).fullmatch(name))
    if is_asset and name in _CACHE_NAMES:
        return True
    if name in _CLOCK_NAMES:
        return bool(_UNIX_TIME.fullmatch(value))
    if name == "sid":  # a short one names a story
        return len(value) >= 16
    return bool(_TOKEN_NAME.search(name))


def without_clocks(line: str) -> str:
    """A sentence stays as it is, since there "five years ago" is what an author wrote."""
    if _STAMP.fullmatch(line):
        return ""
    line = _COPYRIGHT.sub(r"\1", line)
    if line.endswith((".", "!", "?")):
        return line
    return _VIEWS.sub("some views", _AGE.sub("some time ago", line))


def is_age(text: str) -> bool:
    return text.strip().lower() in ("today", "yesterday") or bool(_AGE.search(text))

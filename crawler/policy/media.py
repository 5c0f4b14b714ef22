"""Which bodies are asked for, and read."""

import fnmatch
import re
from collections.abc import Iterable

from crawler import limits, urls
from crawler.models import Kind, Record
from crawler.settings.config import DEFAULT_MAX_SIZE, MEDIA_TYPES, Settings

ANY_TYPE = re.compile("")

_ASSET_TYPES = ("image", "css", "js", "font")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".svg", ".ico")


def type_matcher(names: Iterable[str]) -> re.Pattern[str]:
    patterns = [pattern for name in names for pattern in MEDIA_TYPES.get(name, [name.lower()])]
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")


def types_to_read(settings: Settings, with_parsers: Iterable[str]) -> re.Pattern[str]:
    names = [*settings.types, *with_parsers]
    if settings.assets:
        names += _ASSET_TYPES
    return type_matcher(names)


def size_limit(max_size: int, url: str, kind: Kind) -> int:
    """Unless the user has set a size, a sitemap may be as large as its protocol allows."""
    if max_size == DEFAULT_MAX_SIZE and (kind is Kind.SITEMAP or "sitemap" in urls.path_of(url)):
        return limits.SITEMAP_BYTES
    return max_size


def accept_header(url: str, kind: Kind) -> str:
    """Only its name says what an asset is. Some servers answer with a page if asked for one."""
    if kind is Kind.SITEMAP:
        return "application/xml,text/xml,*/*;q=0.8"
    if kind is not Kind.ASSET:
        return "text/html,application/xhtml+xml,*/*;q=0.8"
    path = urls.path_of(url).lower()
    if path.endswith(".css"):
        return "text/css,*/*;q=0.1"
    return "image/*,*/*;q=0.8" if path.endswith(_IMAGE_SUFFIXES) else "*/*"


def would_read(settings: Settings, record: Record) -> bool:
    """Would these settings read a body that an earlier run left unread?"""
    if record.digest or (record.size or 0) > settings.at(urls.origin_of(record.url)).max_size:
        return False
    if record.error == "too-large":
        return True
    return record.ok and bool(types_to_read(settings, ()).match(record.content_type or ""))

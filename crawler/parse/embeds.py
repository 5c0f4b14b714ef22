"""What a frame, `object` or `embed` shows. A document is a link, and a picture is an asset."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import parse_qsl

from selectolax.lexbor import LexborNode

from crawler import urls
from crawler.parse import lazy

TAGS = frozenset({"iframe", "frame", "object", "embed"})

_PARAMS = ("src", "data", "url", "filename", "movie")
_MEDIA_TYPES = ("image/", "audio/", "video/", "application/x-shockwave-flash")
_MEDIA_SUFFIXES = (
    ".svg", ".svgz", ".png", ".apng", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".ico",
    ".tif", ".tiff", ".swf", ".flv", ".mp4", ".m4v", ".webm", ".ogv", ".mov", ".avi", ".wmv",
    ".mpg", ".mpeg", ".mkv", ".mp3", ".m4a", ".ogg", ".oga", ".opus", ".wav", ".wma", ".flac",
    ".aac", ".mid", ".midi",
)  # fmt: skip
_DOCUMENT = re.compile(r"[^?#]*\.(pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|epub)([?#].*)?", re.IGNORECASE)
_FROM_ELSEWHERE = ("/", "../", "http://", "https://")


def documents(node: LexborNode, base: str) -> Iterator[str]:
    """Where it is a viewer, the file that this shows too."""
    for source in _sources(node):
        if node.tag in ("iframe", "frame") or not _is_media(node, source):
            yield source
            yield from _shown_by(source, base)


def media(node: LexborNode) -> list[str]:
    return [source for source in _sources(node) if _is_media(node, source)]


def names_a_file(param: LexborNode) -> bool:
    return (param.attrs.get("name") or "").lower() in _PARAMS


def _sources(node: LexborNode) -> list[str]:
    attributes = node.attributes
    sources = [attributes.get("data" if node.tag == "object" else "src")]
    sources.append(lazy.loaded(attributes).get("src"))
    params = (child for child in node.iter() if child.tag == "param" and names_a_file(child))
    sources += (param.attrs.get("value") for param in params)
    return [source for source in sources if source and source.strip()]


def _is_media(node: LexborNode, source: str) -> bool:
    path = re.split("[?#]", source)[0].strip().lower()
    declared = (node.attrs.get("type") or "").strip().lower()
    return declared.startswith(_MEDIA_TYPES) or path.endswith(_MEDIA_SUFFIXES)


def _shown_by(source: str, base: str) -> Iterator[str]:
    address, _, fragment = source.strip().partition("#")
    viewer = urls.resolve(address, base)
    if not viewer:
        return
    # A script on the server may look for a bare name in any folder.
    is_static = posixpath.splitext(urls.path_of(viewer))[1] in (".html", ".htm")
    arguments = parse_qsl(viewer.partition("?")[2]) + (parse_qsl(fragment) or [("", fragment)])
    for name, value in arguments:
        is_file = _DOCUMENT.fullmatch(value) or (name == "file" and is_static)
        can_be_found = is_static or value.startswith(_FROM_ELSEWHERE)
        is_media = value.lower().endswith(_MEDIA_SUFFIXES)
        if is_file and can_be_found and not is_media and (url := urls.resolve(value, viewer)):
            yield url

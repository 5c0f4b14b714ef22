"""Tells a page that is empty without its scripts."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.models import Shell

_MOUNT_IDS = frozenset({"root", "app", "__next", "__nuxt", "___gatsby", "q-app", "swagger-ui"})
_MOUNTS = ", ".join(["main", "app-root", *(f"#{name}" for name in sorted(_MOUNT_IDS))])
_SCRIPTS = "script:not([type]), script[type=''], script[type=module], script[type*=javascript i]"
_UNSEEN = frozenset({"script", "style", "template", "noscript", "svg"})
_NOT_CONTENT = _UNSEEN | {"nav", "header", "footer", "aside", "a", "button", "select"}
_SHOWN_WITHOUT_TEXT = "img, canvas, video, iframe, embed, object, input, a[href]"
_PLACEHOLDER = re.compile(
    r"(loading|please wait)\b.{0,40}|.{1,30}(\.\.\.|…)|.*\benable javascript\b.*"
    r"|.*\b(failed to (fetch|load)|network error)\b.*",
    re.IGNORECASE,
)
_SHORT = 200  # characters
_ENOUGH_BESIDE_A_MOUNT = 1000  # then the mount node is for a widget
_ENOUGH_IN_NOSCRIPT = 500  # then it is the site's version for crawlers, and no mere notice


def judge(dom: LexborHTMLParser, ids: list[str], *, has_main: bool) -> Shell:
    """Every page is judged, so an ordinary one must cost next to nothing."""
    body = dom.body
    if body is None:
        return Shell.NO
    is_short = len(_text(body, _UNSEEN, _SHORT)) < _SHORT
    has_blank_mount = is_short and _is_blank(body)
    if is_short or has_main or not _MOUNT_IDS.isdisjoint(ids):
        mounts = body.css(_MOUNTS)
        has_blank_mount |= any(map(_is_blank, mounts))
    if not (is_short or has_blank_mount) or not dom.css_first(_SCRIPTS):
        return Shell.NO
    if any(map(is_fallback, body.css("noscript"))):
        return Shell.NO
    if not has_blank_mount:
        return Shell.MAYBE
    content = len(_text(body, _NOT_CONTENT, _ENOUGH_BESIDE_A_MOUNT))
    if content >= _ENOUGH_BESIDE_A_MOUNT:
        return Shell.NO
    return Shell.EMPTY if content < _SHORT else Shell.MAYBE


def is_fallback(noscript: LexborNode) -> bool:
    """It holds the page's content, for readers that run no scripts."""
    return len(_text(noscript, _UNSEEN, _ENOUGH_IN_NOSCRIPT)) >= _ENOUGH_IN_NOSCRIPT


def _is_blank(node: LexborNode) -> bool:
    text = _text(node, _UNSEEN, _SHORT)
    if text:
        return len(text) < _SHORT and _PLACEHOLDER.fullmatch(text) is not None
    return node.css_first(f":is({_SHOWN_WITHOUT_TEXT}):not(noscript *)") is None


def _text(root: LexborNode, skipped: frozenset[str], enough: int) -> str:
    """The start of its text, without what lies in the skipped elements."""
    pieces, size = [], 0
    pending = [root.child]
    while pending and size <= enough:
        if (node := pending.pop()) is None:
            continue
        pending.append(node.next)
        tag = node.tag
        if tag == "-text":
            if piece := " ".join((node.text_content or "").lstrip()[: 10 * enough].split()):
                pieces.append(piece)
                size += len(piece) + 1
        elif tag not in skipped:
            pending.append(node.child)
    return " ".join(pieces)

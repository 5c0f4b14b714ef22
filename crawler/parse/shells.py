"""Tells a page that is empty without its scripts."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.models import Shell

_MOUNT_IDS = frozenset({"root", "app", "__next", "__nuxt", "___gatsby", "q-app", "swagger-ui"})
_APP_MOUNTS = ", ".join(["app-root", *(f"#{name}" for name in sorted(_MOUNT_IDS))])
_MOUNTS = f"main, {_APP_MOUNTS}"
_SCRIPTS = "script:not([type]), script[type=''], script[type=module], script[type*=javascript i]"
_UNSEEN = frozenset({"script", "style", "template", "noscript", "title", "desc"})
_MENUS = _UNSEEN | {"nav", "header", "footer", "aside", "button", "select"}
_SHOWN_WITHOUT_TEXT = "img, canvas, video, iframe, embed, object, input, a[href]"
_MEDIA = ":is(img, video, audio, iframe, embed, object):not(:is({}) *, [hidden])".format(
    ", ".join(sorted(_MENUS))
)
_DECORATION = re.compile(r"(?<![a-z])(spinner|(pre)?load(er|ing)|logo|splash)(?![a-z])", re.I)
_DRAWING = re.compile(r"^data:|\.(svg|gif)($|\?)", re.IGNORECASE)
_LARGEST_ICON = 64  # pixels
_LOADING = re.compile(r"(loading|please wait)\b.{0,40}|.*\benable javascript\b.*", re.IGNORECASE)
_MAY_BE_LOADING = re.compile(r".{1,30}(\.\.\.|…)")  # in any language
_WAITING = re.compile(r"\b(loading|please wait|enable javascript)\b|\.\.\.|…", re.IGNORECASE)
_ERROR = re.compile(r"\b(failed to (fetch|load)|network error|went wrong)\b", re.IGNORECASE)
_SHORT = 200  # characters
_LONGEST_PLACEHOLDER = 100
_LONGEST_SPLASH = 30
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
        has_blank_mount |= any(_is_blank(mount) or _shows_dots(mount) for mount in mounts)
    if not (is_short or has_blank_mount) or not dom.css_first(_SCRIPTS):
        return Shell.NO
    if any(map(is_fallback, body.css("noscript"))):
        return Shell.NO
    if not has_blank_mount:
        return Shell.MAYBE
    content = len(_text(body, _MENUS | {"a"}, _ENOUGH_BESIDE_A_MOUNT))
    if content >= _ENOUGH_BESIDE_A_MOUNT:
        return Shell.NO
    return Shell.EMPTY if content < _SHORT else Shell.MAYBE


def judge_rendered(dom: LexborHTMLParser) -> Shell:
    """MAYBE if it has only its menus, or what looks like a notice that it has nothing to show."""
    body = dom.body
    if body is None:
        return Shell.NO
    if _is_blank(body):
        return Shell.EMPTY
    content = _text(body, _MENUS, _SHORT)
    if len(content) >= _SHORT:
        return Shell.NO
    if not content:
        return Shell.NO if _shows_media(body) else Shell.MAYBE
    return Shell.MAYBE if says_loading(content) or _ERROR.search(content) else Shell.NO


def is_stub(dom: LexborHTMLParser) -> bool:
    """It has no content and no app, so a refresh in its noscript goes where its script does."""
    text = _text(dom.body, _UNSEEN, _SHORT) if dom.body else ""
    return len(text) < _SHORT and not dom.css_first("script[src], script[type=module]")


def may_be_waiting(dom: LexborHTMLParser) -> bool:
    """It says little, in whatever language, or begins by saying that more is to come."""
    content = _text(dom.body, _MENUS, _ENOUGH_BESIDE_A_MOUNT) if dom.body else ""
    return len(content) < _SHORT or _WAITING.search(content) is not None


def says_loading(text: str) -> bool:
    return bool(_LOADING.fullmatch(text) or _MAY_BE_LOADING.fullmatch(text))


def is_placeholder(line: str) -> bool:
    """It is there for scripts to replace, as "Loading…" or a template's "{{ price }}" is."""
    return "{{" in line or (len(line) < _LONGEST_PLACEHOLDER and bool(_WAITING.search(line)))


def is_splash(dom: LexborHTMLParser, content: list[str]) -> bool:
    """All its content is a word or two in an app's mount node, such as the app's name."""
    if len(content) != 1 or len(content[0]) > _LONGEST_SPLASH:
        return False
    return any(content[0] == _text(mount, _UNSEEN, _SHORT) for mount in dom.css(_APP_MOUNTS))


def is_fallback(noscript: LexborNode) -> bool:
    """It holds the page's content, for readers that run no scripts."""
    return len(_text(noscript, _UNSEEN, _ENOUGH_IN_NOSCRIPT)) >= _ENOUGH_IN_NOSCRIPT


def _is_blank(node: LexborNode) -> bool:
    text = _text(node, _UNSEEN, _SHORT)
    if text:
        return len(text) < _SHORT and _LOADING.fullmatch(text) is not None
    return node.css_first(f":is({_SHOWN_WITHOUT_TEXT}):not(noscript *)") is None


def _shows_media(body: LexborNode) -> bool:
    """Beside an app that has not started, a picture is only its frame."""
    if any(map(_is_blank, body.css(_APP_MOUNTS))):
        return False
    return not all(map(_is_decoration, body.css(_MEDIA)))


def _is_decoration(media: LexborNode) -> bool:
    """A spinner, a logo, an icon or a counting pixel."""
    width, source, name, alt = (
        media.attrs.get(key) or "" for key in ("width", "src", "class", "alt")
    )
    if width.isdecimal() and int(width[:9]) <= _LARGEST_ICON:
        return True
    is_nameless_drawing = not alt and _DRAWING.search(source) and "data-src" not in media.attrs
    return bool(is_nameless_drawing or _DECORATION.search(f"{source[-100:]} {name} {alt}"))


def _shows_dots(mount: LexborNode) -> bool:
    return mount.tag != "main" and bool(_MAY_BE_LOADING.fullmatch(_text(mount, _UNSEEN, _SHORT)))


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
            if text := (node.text_content or "").lstrip():
                pieces.append(" ".join(text[: 10 * enough].split()))
                size += len(pieces[-1]) + 1
        elif tag not in skipped:
            pending.append(node.child)
    return " ".join(pieces)

"""What a page hides. A fold or a notice is there to be read, and a token or a trap is not."""

import re

from selectolax.lexbor import LexborNode

from crawler.parse.content import content

MARK = "data-is-hidden"  # on what stays, so that showing it is a change

_CLASSES = frozenset({"hidden", "is-hidden", "d-none"})
_SUSPECTS = "[hidden], [style*=none i], [style*=hidden i], dialog, .hidden, .is-hidden, .d-none"
_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_FOR_SOME_SCREENS = re.compile(r":|\bd-[a-z]{2,3}-")  # as in "hidden md:block"
_FOLD = re.compile(r"accordion|collaps|panel|answer|faq|expand|toggle|spoiler|\btab", re.IGNORECASE)
_SENTENCE = 60  # characters


def remove_unread(root: LexborNode) -> None:
    found = {node.mem_id: node for node in root.css(_SUSPECTS) if _is_hidden(node)}
    found.pop(root.mem_id, None)  # a script shows it once it has loaded
    if not found:
        return
    controlled = {node.attrs["aria-controls"] for node in root.css("[aria-controls]")}
    unread = []
    for node in found.values():
        if _is_fold(node) or (node.id and node.id in controlled):
            continue
        if _has_sentence(node) or node.css_first("main, h1"):
            node.attrs[MARK] = ""
        else:
            unread.append(node)
    content.remove(unread)


def _is_hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    if "hidden" in attributes:
        return attributes["hidden"] != "until-found"
    if node.tag == "dialog":
        return "open" not in attributes
    classes = attributes.get("class") or ""
    if _CLASSES.intersection(classes.split()) and not _FOR_SOME_SCREENS.search(classes):
        return True
    return bool(_STYLE.search(attributes.get("style") or ""))


def _is_fold(node: LexborNode) -> bool:
    get = node.attrs.get
    return bool(get("aria-labelledby") or _FOLD.search(f"{get('role')} {get('class')} {node.id}"))


def _has_sentence(node: LexborNode) -> bool:
    text = " ".join(node.text().split())
    if len(text) < _SENTENCE or text.startswith(("{", "[")):  # which is data for a script
        return False
    return text.count(" ") > 3 or not text.isascii()

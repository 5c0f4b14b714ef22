"""Tells a plain document quickly, so that it need not be searched for placeholders and buttons."""

import re
from functools import lru_cache
from itertools import accumulate
from weakref import WeakKeyDictionary

from crawler.parse.tree import Tree
from crawler.parse.unshown import survey

_SMALL = 4000  # bytes, which take no time to search
_LINKS_OF_AN_INDEX = 60
_MOST_LINKS_IN_MENUS = 1000
_SAMPLED_LINKS = 8
_LONG_TEXT = 1000  # characters, about as many as five paragraphs have
_PROSE = "p ~ p ~ p ~ p ~ p"
_LONGEST_CACHED_SCRIPT = 5000
_ADDS_CONTENT = re.compile(
    r"fetch|XMLHttp|ajax|import|append|insert|createElement|replaceChild|\.write|cookie|Socket"
    r"|(?:HTML|textContent|innerText)\s*+\+?=(?!\s*+([\"'])[^\"'<]{0,12}\1\s*+[;}])"  # but a label
)
_verdicts: WeakKeyDictionary[Tree, bool] = WeakKeyDictionary()  # both rules ask


def is_plain(tree: Tree, body: bytes) -> bool:
    verdict = _verdicts.get(tree)
    if verdict is None:
        verdict = _verdicts[tree] = len(body) > _SMALL and _judge(tree, body)
    return verdict


def _judge(tree: Tree, body: bytes) -> bool:
    """Each pass over the tree or the bytes costs 1 to 2% of the parse, so there are few."""
    head = tree.dom.head
    if not (head and head.css_first("script[src]")):
        scripts = tree.dom.tags("script")
        if not any("src" in script.attrs for script in scripts):
            return not any(_adds_content(script.text()) for script in scripts)
    if body.rfind(b"</button>") >= 0 or body.rfind(b"hx-trigger") >= 0:  # quicker than `in`
        return False
    prose = tree.dom.css_first(_PROSE)
    return (prose is not None and survey.is_in_content(prose)) or _has_many_links(tree)


def _has_many_links(tree: Tree) -> bool:
    """Its content is an index, or a long text with links. A sample tells where the links are."""
    if len(tree.hrefs) < _LINKS_OF_AN_INDEX:
        return False
    if len(tree.hrefs) > _MOST_LINKS_IN_MENUS:
        return True
    links = tree.dom.tags("a")
    step = len(links) // _SAMPLED_LINKS + 1
    in_content = filter(survey.is_in_content, links[::step])
    if next(in_content, None) is None:
        return False
    main = tree.dom.css_first("main, [role=main]") if step < _LINKS_OF_AN_INDEX else None
    if main and len(main.text(strip=True)) >= _LONG_TEXT:
        return True
    counts = accumulate(step for _ in in_content)  # of the links between two such samples
    return any(count >= _LINKS_OF_AN_INDEX for count in counts)


def _adds_content(script: str) -> bool:
    return len(script) > _LONGEST_CACHED_SCRIPT or _short_script_adds_content(script)


@lru_cache(maxsize=64)
def _short_script_adds_content(script: str) -> bool:
    return _ADDS_CONTENT.search(script) is not None

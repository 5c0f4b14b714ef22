"""Compares what a page says as it was served with what it says in the browser.

Scripts may fill in a placeholder, or reword a label. Whatever else they remove is kept: the page
stands as it was served if they give next to nothing for it, and otherwise it gets both texts.
"""

import re
from itertools import pairwise

from crawler.parse import shells
from crawler.parse.parsed import Texts

THIN = 200  # characters; fewer may be a mere notice
_SENTENCE = 60  # characters
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")  # or syllable


def lost_lines(served: Texts, shown: Texts) -> list[str]:
    """Those of the served content that are nowhere on the page now, unless they are slight."""
    if served.is_splash:
        return []
    missing = _missing(served.content, shown.body)
    lost = [line for line in missing if not shells.is_placeholder(line)]
    return lost if _size(lost) >= _SENTENCE or _size(lost) > _size(served.content) / 2 else []


def adds_too_little(served: Texts, shown: Texts, lost: list[str]) -> bool:
    """Nothing at all, or a mere notice in place of most of a full page."""
    added, whole = _size(_missing(shown.content, served.body)), _size(served.content)
    return not added or (added < THIN <= whole and _size(lost) > whole / 2)


def _missing(lines: list[str], others: list[str]) -> list[str]:
    """A line is still there if most of its pairs of words are, on whatever lines."""
    same = set(others)
    changed = [line for line in lines if line not in same]
    words = _words(" ".join(others)) if changed else []
    known = {*words, *pairwise(words)}
    missing = []
    for line in changed:
        own = _words(line)
        parts = list(pairwise(own)) or own
        if sum(part in known for part in parts) < len(parts) / 2:
            missing.append(line)
    return missing


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _size(lines: list[str]) -> int:
    return sum(map(len, lines))

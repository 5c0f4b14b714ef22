"""Which of an element's old children is which of its new ones.

Where that is unclear they stay apart, since a row that is there twice is better than a lost one.
"""

from collections import Counter
from difflib import SequenceMatcher
from typing import NamedTuple

from crawler.parse.states.elements import Element, without_numbers

_MOST_GROUPS = 50  # that a child is compared with


class Pair(NamedTuple):
    new: Element
    is_in_place: bool = True  # so the old children after it belong after the new one
    may_have_lost_part: bool = False


class Pairing:
    def __init__(self, old: list[Element], new: list[Element]) -> None:
        self._old, self._new = old, new
        self.pairs: dict[Element, Pair] = {}  # by the old one
        self.rows: set[Element] = set()  # the old ones that are rows of a list
        self._pair_equal_ones()
        singles = []
        for olds, news in _groups(old, new):
            if len(olds) > 1 or len(news) > 1 or any(each.is_called_row for each in olds):
                self.rows.update(olds)
                self._pair_rows(olds, news)
            else:
                singles += olds + news
        self._pair_parts(singles)

    def _pair_equal_ones(self) -> None:
        """An equal child may be a mere coincidence, as the same status in another row is."""
        old, new = ([each.content for each in side] for side in (self._old, self._new))
        in_old, in_new = Counter(old), Counter(new)
        unique = {content for content in in_new if in_old[content] == in_new[content] == 1}
        for start, new_start, size in SequenceMatcher(None, old, new, False).get_matching_blocks():
            has_unique = not unique.isdisjoint(old[start : start + size])
            is_overlap = start + size == len(old) and new_start == 0
            is_long = size > 1 and (has_unique or is_overlap)
            if is_long or size in (len(old), len(new)) or (has_unique and start == new_start == 0):
                for step in range(size):
                    self.pairs[self._old[start + step]] = Pair(self._new[new_start + step])
        paired = {pair.new for pair in self.pairs.values()}
        moved = {each.content: each for each in self._new if each not in paired}
        for each in self._old:
            is_telling = len(each.content) > 1 or each.node.tag != "dd"
            if each.content in unique and each.content in moved and is_telling:
                self.pairs.setdefault(each, Pair(moved[each.content], is_in_place=False))

    def _pair_rows(self, olds: list[Element], news: list[Element]) -> None:
        """Rows may change in their places, in a list that has grown or is mostly as it was."""
        changed = [
            (old, new) for old, new in zip(olds, news, strict=False) if old.content != new.content
        ]
        if len(news) < len(olds) or not changed:
            return
        has_grown = len(news) > len(olds)
        with_news = sum(not set(new.content) <= set(old.content) for old, new in changed)
        if not has_grown and 2 * with_news > len(olds) > 1:
            return
        common = _repeated_in(olds) | _repeated_in(news)
        is_one_part = len(changed) == 1 < len(olds) and not (has_grown or olds[0].is_called_row)
        if is_one_part or all(_is_same_row(old, new, common, len(olds)) for old, new in changed):
            for old, new in changed:
                self.pairs.setdefault(old, Pair(new, may_have_lost_part=not has_grown))

    def _pair_parts(self, singles: list[Element]) -> None:
        """Of a layout, which stay while what they hold is replaced."""
        taken = {*self.pairs, *(pair.new for pair in self.pairs.values())}
        free = set(singles) - taken
        news = [each for each in self._new if each in free]
        for old in (each for each in self._old if each in free):
            alike = [each for each in news[:_MOST_GROUPS] if each.kind == old.kind]
            same_id = [each for each in alike if each.node.id == old.node.id]
            if same_id:
                new = max(same_id, key=lambda each: len(each.shape & old.shape))
                news.remove(new)
                self.pairs[old] = Pair(new, may_have_lost_part=True)
            elif alike:
                self.rows.add(old)  # another has taken its place, as with the panels of tabs


def _groups(old: list[Element], new: list[Element]) -> list[tuple[list[Element], list[Element]]]:
    """The children that are built alike. One that keeps its id is a group of its own."""
    kept_ids = {each.node.id for each in old} & {each.node.id for each in new}
    groups: dict[Element | str, tuple[list[Element], list[Element]]] = {}
    firsts: list[Element] = []
    for side, children in enumerate((old, new)):
        for child in children:
            key: Element | str | None = child.node.id
            if not (key and key in kept_ids and key == without_numbers(str(key))):
                key = next(filter(child.is_built_like, firsts[-_MOST_GROUPS:]), child)
                firsts += [child] if key is child else []
            groups.setdefault(key, ([], []))[side].append(child)
    return list(groups.values())


def _repeated_in(rows: list[Element]) -> set[str]:
    counts = Counter(piece for row in rows for piece in set(row.content))
    return {piece for piece, count in counts.items() if count > 1}


def _is_same_row(old: Element, new: Element, common: set[str], rows: int) -> bool:
    """They share a name or a link that no other row has. An only row must have lost nothing."""
    if rows == 1:
        return set(old.content) <= set(new.content)
    shared = set(old.content) & set(new.content) - common
    return any(any(map(str.isalpha, piece)) for piece in shared)

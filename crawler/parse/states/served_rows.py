"""Puts back the rows of a served list of which the page's scripts show only some, as a pager does.

Scripts may move the list and sort it, so it is known by its rows. If they have reworded any, it is
left alone, or those rows would be there twice.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse.states.elements import ROW_TAGS, kind_of

_SHORTEST_LIST = 3

_Rows = list[tuple[str, LexborNode]]  # each after its text


def put_back(served: LexborHTMLParser, shown: bytes) -> bytes | None:
    """`shown` is UTF-8. None if it lacks no rows."""
    page = LexborHTMLParser(shown)
    if not (served.body and page.body):
        return None
    shown_lists = list(_lists(page.body, shortest=2))
    on_the_page = {text for rows in _lists(page.body, shortest=1) for text, _ in rows}
    by_first_row = {(kind_of(rows[0][1]), rows[0][0]): rows for rows in shown_lists}
    has_put_back = False
    for rows in _lists(served.body, _SHORTEST_LIST):
        if all(text in on_the_page for text, _ in rows):
            continue
        kind, texts = kind_of(rows[0][1]), Counter(text for text, _ in rows)
        for text in texts:
            part = by_first_row.get((kind, text))
            if part and not Counter(text for text, _ in part) - texts:
                del by_first_row[kind, text]
                for missing in reversed([row for text, row in rows if text not in on_the_page]):
                    part[-1][1].insert_after(missing)
                has_put_back = True
                break
    return (page.html or "").encode() if has_put_back else None


def _lists(body: LexborNode, shortest: int) -> Iterator[_Rows]:
    groups: dict[tuple[int, str], list[LexborNode]] = defaultdict(list)
    for node in body.css(", ".join([*ROW_TAGS, "div[class]", "a[class]"])):
        if node.parent:
            groups[node.parent.mem_id, kind_of(node)].append(node)
    for nodes in groups.values():
        if len(nodes) >= shortest:
            rows = [(text, node) for node in nodes if (text := "".join(node.text().split()))]
            if len(rows) >= shortest:
                yield rows

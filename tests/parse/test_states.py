"""The rows of a page's earlier states, and those that were served, are put back in their places."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from crawler.parse.states import joining, served_rows

ROWS = {
    "table": ("<table><thead><tr><th>Name<th>Kind<tbody>%s</table>", "<tr class='{parity} row'><td>Item {n}<td>tool"),
    "items": ("<ul>%s</ul>", "<li class=row>Item {n}"),
    "cards": ("<div class=grid>%s</div>", "<div class='card row' id=c{place}><h2>Item {n}</h2><p class=kind>tool</p><button>Buy</button></div>"),
    "plain boxes": ("<div>%s</div>", "<div class=row><div>Item {n}</div><div>tool</div><div>{n} left</div></div>"),
    "long cards": ("<div>%s</div>", "<div class=row id=n{letters}><h2>Item {n}</h2><ul>" + "<li>a spec" * 12 + "</ul><button>Buy</button></div>"),
    "cells": ("<div>%s</div>", "<div class=row><div class=cell>Item {n}</div>" + "<div class=cell>{parity}</div>" * 14 + "</div>"),
    "dividers": ("<div>%s</div>", "<div class=row><h2>Item {n}</h2></div><p>In stock</p>"),
    "terms": ("<dl>%s</dl>", "<dt class=row>Item {n}<dd>{parity}"),
    "links": ("<div>%s</div>", "<a class=row href=/{n}><img src=/{n}.png alt=''>Item {n}</a>"),
}  # fmt: skip


def state(layout, numbers):
    box, row = ROWS[layout]
    rows = "".join(
        row.format(n=n, place=place, parity=("even", "odd")[n % 2], letters="x" * n)
        for place, n in enumerate(numbers)
    )
    pager = "".join(f"<li><a href=#>{n}</a>" for n in range(numbers[0], numbers[0] + 3))
    return f"""<h1>Shop</h1><div class=part><input></div><div class=part>{box % rows}</div><div class=part>
        <div class=info>Showing {numbers[0]} to {numbers[-1]}</div><ul class=pagination>{pager}</ul></div>""".encode()


def numbers_in(html):
    return [int(row.text(separator=" ").split()[1]) for row in LexborHTMLParser(html).css(".row")]


def joined(*states):
    html, added = states[0], []
    for later in states[1:]:
        step = joining.join(html, later)
        html = step.html or later
        added.append(step.has_added)
    return html, added


@pytest.mark.parametrize("layout", ROWS)
@pytest.mark.parametrize("spans", [
    [(0, 10), (10, 20), (20, 21)], [(0, 10), (6, 16), (11, 21)], [(0, 10), (0, 20), (0, 21)],
], ids=["turning", "scrolling", "growing"])  # fmt: skip
def test_each_row_is_there_once_and_in_order(layout, spans):
    html, added = joined(*(state(layout, range(*span)) for span in [*spans, spans[-1]]))
    assert numbers_in(html) == list(range(21)) and added == [True, True, False]
    page = LexborHTMLParser(html)
    assert [len(page.css(part)) for part in ("h1", ".info", ".pagination li", "input")] == [
        1,
        1,
        3,
        1,
    ]


@pytest.mark.parametrize(("earlier", "later", "text", "has_added"), [
    ("<p>Clicked 1 times", "<p>Clicked 2 times", "Clicked 2 times", False),
    ("<div id=tab><p>Sizes</div>", "<div id=tab><p>Colours</div>", "Sizes Colours", True),
    ("<div><p>We use cookies</p><button>OK</button></div><main>Loading…</main>", "<main><p>Rows</main>", "Rows", True),
    ("<ul><li>A<button>More</button><li>B</ul>", "<ul><li>A<p>about A<button>Less</button><li>B</ul>", "A about A Less B", True),
    ("<ul><li>same<li>same</ul>", "<ul><li>other<li>same</ul>", "same same other same", True),
], ids=["counter", "tabs", "notice", "fold", "twins"])  # fmt: skip
def test_what_is_no_list(earlier, later, text, has_added):
    html, added = joined(earlier.encode(), later.encode())
    assert (" ".join(LexborHTMLParser(html).body.text(separator=" ").split()), added) == (
        text,
        [has_added],
    )


@pytest.mark.parametrize("layout", ROWS)
def test_served_rows_come_back_unless_scripts_have_reworded_them(layout):
    served = LexborHTMLParser(state(layout, range(30)))
    shown = b"<section>" + state(layout, [20, 3, 7])
    assert sorted(numbers_in(served_rows.put_back(served, shown))) == list(range(30))
    assert served_rows.put_back(served, shown.replace(b"Item", b"Thing")) is None
    assert served_rows.put_back(served, state(layout, range(30))) is None


def cards(names, extra=""):
    return "".join(f"<div class=card><h3>{name}</h3>{extra}</div>" for name in names)


@pytest.mark.parametrize(("states", "names"), [
    ([cards("ab", "<time>9 seconds ago</time>"), cards("abc", "<time>14 seconds ago</time>")], "abc"),
    ([cards("ab", "<img src=/blank.gif>"), cards("abc", "<img src=/real.jpg>")], "abc"),
    ([cards("a"), cards("b"), cards("c")], "abc"),
    ([f"{cards(one)}<p>Free delivery</p>{cards(two)}" for one, two in (("ab", "cd"), ("ef", "gh"))], "abcdefgh"),
    (["".join(f"<div class=line>{cards(line)}</div>" for line in lines) for lines in (["ab", "cd"], ["ef", "gh"])], "abcdefgh"),
    ([f"<div id=panel-{name}><h3>{name}</h3><button>Choose</button></div>" for name in "abca"], "abc"),
    (["".join(cards(name, "<b>-</b><p>An answer</p>" if name == opened else "<b>+</b>") for name in "abcd") for opened in "-abc"], "abcd"),
], ids=["times", "lazy", "one a page", "promotion", "grid", "panels", "folds"])  # fmt: skip
def test_rows_are_neither_doubled_nor_fused(states, names):
    page = LexborHTMLParser(joined(*(each.encode() for each in states))[0])
    assert sorted(heading.text() for heading in page.css("h3")) == list(names)
    assert len({heading.parent.mem_id for heading in page.css("h3")}) == len(names)
    assert "panel" in states[0] or "".join(heading.text() for heading in page.css("h3")) == names

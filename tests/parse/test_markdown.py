import re
from html import escape
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from crawler.parse.content import content
from crawler.parse.html import Tree
from crawler.parse.markdown.markdown import markdown

BASE = "http://a.test"


def converted(markup, main=None, **options):
    tree = Tree(f"{BASE}/page", "text/html; charset=utf-8", markup.encode())
    return markdown(content.main_element(tree.dom, main), tree.absolute, **options)


def rendered(text):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.validateLink = lambda url: True  # as a careless viewer would
    return LexborHTMLParser(f"<body>{parser.render(text)}").body


def letters(text):
    return re.sub(r"[\s\x00-\x1f]", "", text)


def visible_text(page):
    """A cell cannot hold a list, so the bullets and numbers that a reader sees there are text."""
    body = LexborHTMLParser(f"<body>{page}").body
    for item in body.css("th li"):
        if letters(item.text()) or item.css_first("img"):
            item.child.insert_before("-" if item.parent.tag == "ul" else "1.")
    return body.text()


PIECES = [
    *"<>[]()!*_`~\\&#|:-+=.$ \n\x1bé", "a", "1", "script", "<b>", "<img src=x onerror=y>", "](", "]:",
    "[x]", "(javascript:y)", "amp;", "&lt;", "```", "---", "1. ", "    ", "<!--", "<a@b.c>", "<http://x>",
    "/~a", "a_(",
]  # fmt: skip
WORDS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join).map(escape)
# The tags that each element may become.
ELEMENTS = {
    "<span>{}</span>": "", "<b>{}</b>": "strong", "<em>{}</em>": "em", "<del>{}</del>": "s del",
    "<sub>{}</sub>": "sub", "<code>{}</code>": "code", "<pre>{}</pre>": "pre code", "<p>{}</p>": "",
    "<h2>{}</h2>": "h2", "<ul><li>{}</li></ul>": "ul li", "<ol><li>{}</li></ol>": "ol li",
    "<blockquote>{}</blockquote>": "blockquote", "<a href='/a)`b'>{}</a>": "a", "{}<br>": "",
    "<a href='javascript:y'>{}</a>": "", "{}<img src=/i alt='](y)<b>'>": "img",
    "<table><tr><th></th><th>{}</th></tr></table>": "table thead tr th",
}  # fmt: skip


def pages(leaves):
    def wrapped(inner):
        parts = st.lists(inner, min_size=1, max_size=4).map("".join)
        return st.builds(str.format, st.sampled_from(list(ELEMENTS)), parts)

    return st.lists(st.recursive(leaves, wrapped, max_leaves=6), max_size=5).map("".join)


def assert_has_nothing_new(shown, page, also=""):
    used = (tags for form, tags in ELEMENTS.items() if re.search(r"<\w+.", form)[0] in page)
    allowed = {"body", "p", "br", *also.split(), *" ".join(used).split()}
    assert {node.tag for node in shown.css("*")} <= allowed
    assert {unquote(node.attrs["href"]) for node in shown.css("a")} <= {f"{BASE}/a)`b"}
    assert {node.attrs["src"] for node in shown.css("img")} <= {f"{BASE}/i"}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(pages(WORDS))
def test_rendered_markdown_shows_the_text_and_has_no_new_tag_or_link(page):
    shown = rendered(converted(page, "body"))
    assert_has_nothing_new(shown, page)
    assert letters(shown.text()) == letters(visible_text(page))
    assert not rendered(converted(page, "body", urls=False)).css("a, img, script")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(pages(WORDS | WORDS.map(r"<span class=math>\({}\)</span>".format)))
def test_a_formula_makes_no_tag_or_link(page):
    assert_has_nothing_new(rendered(converted(page, "body")), page, also="em strong s")


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("&lt;<span>script</span>&gt;", "<script>"),
        (r"\&lt;img onerror=x&gt;", r"\<img onerror=x>"),
        ("` <code>&lt;img onerror=x&gt;</code>", "` <img onerror=x>"),
        ("[x]<span>(javascript:y)</span>", "[x](javascript:y)"),
        ("a\x1b[31mb", "a[31mb"),
        ("<a href=/><code>a]: b</code></a>", "a]: b"),
        ("1. a<br># b<br>---", "1. a\n# b\n---"),
    ],
)
def test_text_stays_text(markup, shown):
    assert rendered(converted(markup)).text().strip() == shown


def check(markup, expected):
    assert converted(markup).replace(BASE, "") == expected


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ('<body style="display:none"><p>Tea', "Tea"),
        ("<b>a <a href=/b>b</a></b> <i>c</i>d <s>e</s> H<sub>2</sub>O", "**a [b](/b)** *c*d ~~e~~ H<sub>2</sub>O"),
        ("<code>f(<a href=/t>T</a>)</code> <code>a</code> <code>b</code>", "`f(`[`T`](/t)`)` `a` `b`"),
        ("<ol start=3><li>a<ul><li>b</ul><li><p>c<pre>d</pre></ol>", "3. a\n   - b\n4. c\n\n   ```\n   d\n   ```"),
        ("<ol><li>a</ol><ol><li>b</ol>", "1. a\n\n1) b"),
        ("<ul><li><input type=checkbox checked> a<li><label><input type=checkbox></label> b</ul>", "- [x] a\n- [ ] b"),
        ("<div class='admonition tip'><p class=admonition-title>Tip<p>Hot</div><p>Tea", "> **Tip**\n>\n> Hot\n\nTea"),
        ("<p>Tea<sup><a href=#n>1</a></sup><ol><li id=n>Hot <a href=#r>↩</a></ol>", "Tea[[1](/page#n)]\n\n1. Hot"),
        ("<h2 id=a><a class=header href=#a>Tea</a></h2>", "## Tea"),
        ("<h2 id=a><a href='#/guide?id=a'>Tea</a></h2>", "## Tea"),
        ("<h2><a href=/other#a>Tea</a></h2>", "## [Tea](/other#a)"),
        ("<a href=/a><h3>Tea</h3><p>Hot</a>", "### [Tea](/a)\n\n[Hot](/a)"),
        ("<h2>Setup<span class=mw-editsection>[<a href=/e>edit</a>]</span></h2>", "## Setup"),
        ('<img alt=a src="data:image/gif,x" data-src=/a.png><img alt=b srcset="/b.png 1x, /c.png 2x">', "![a](/a.png)![b](/b.png)"),
        ("<p>Tea <img class=emoji alt=🍵 src=/e.svg><img src=/count?t=1 width=2 height=1>", "Tea 🍵"),
    ],
)  # fmt: skip
def test_structure(markup, expected):
    check(markup, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See http://b.test/~me and www.b.test/~you.", "See http://b.test/~me and www.b.test/~you."),
        ("(http://b.test/Tea_(drink))", "(http://b.test/Tea_(drink))"),
        ("See http://b.test/thé/_a_(b), *hot*", r"See `http://b.test/thé/_a_(b)`, \*hot\*"),
        ("~a~ /~b/~", r"\~a\~ /~b/\~"),
        ("<s>a/~b</s>", "<del>a/~b</del>"),  # for GitHub, the tilde would spoil those around it
    ],
)  # fmt: skip
def test_a_bare_url_gets_no_backslash(text, expected):
    check(text, expected)


def test_without_urls_links_and_images_are_their_text():
    markup = "<p>[x]<a href=/a>(y)</a> <img src=/i alt=Tea> <code>[a](b)</code>"
    assert converted(markup, urls=False) == r"\[x]\(y) Tea `[a](b)`"


@pytest.mark.parametrize("tag", ["div", "span", "blockquote", "ul><li", "table><tr><td>a<td"])
def test_deep_nesting_is_whole(tag):
    text = converted(f"<{tag}>" * 1500 + "Tea")
    assert rendered(text).text().strip().endswith("Tea") and len(text) < 20_000


@pytest.mark.parametrize(
    "markup",
    [
        "<div class=highlight-python><table class=highlighttable><tr><td class=linenos><pre>1\n2</pre><td><pre>x = 1\n  y</pre></table></div>",
        "<table><tr><td><pre>1\n2</pre><td><pre><code data-lang=python>x = 1\n  y</code></pre></table>",
        "<table class=lang-python><tr><td class=blob-num><td>x = 1<tr><td class=blob-num><td>  y</table>",
        "<pre><code class=language-python><table><tr><td class=rouge-gutter><pre>1\n2</pre><td><pre>x = 1\n  y</pre></table></code></pre>",
        "<pre class='code python'><span class=linenos>1</span>x = 1\n<span class=linenos>2</span>  y</pre>",
        "<div class='mw-highlight mw-highlight-lang-python'><pre>x = 1\n  y</pre></div>",
        "<div class=language-python><span class=lang>py</span><pre>x = 1\n  y</pre><div class=line-numbers-wrapper>1<br>2</div></div>",
        "<pre class=language-python><div>x = 1</div><div>  y</div></pre>",
    ],
)  # fmt: skip
def test_highlighted_code_is_a_fence_with_the_code_alone(markup):
    check(markup, "```python\nx = 1\n  y\n```")


def test_changed_lines_of_code_keep_their_marks():
    lines = "<span class='line diff remove'>a</span>\n<span class='line diff add'>b</span>"
    check(f"<pre>{lines}</pre>", "```\n- a\n+ b\n```")


@pytest.mark.parametrize(
    "markup",
    [
        "<div class=tabbed-labels><label for=a>Linux</label><label for=b>macOS</label></div><div><div>apt</div><div>brew</div></div>",
        "<div class=tab-set><input id=a><label for=a>Linux</label><div>apt</div><input id=b><label for=b>macOS</label><div>brew</div></div>",
        "<label>Linux</label><label>macOS</label><div>apt</div><div>brew</div>",
        "<button role=tab aria-controls=a>Linux</button><button role=tab id=t>macOS</button><div role=tabpanel id=a>apt</div><div role=tabpanel aria-labelledby=t style='display:none'>brew</div>",
        "<ul><li role=tab>Linux<li role=tab>macOS</ul><div><div role=tabpanel>apt</div><div role=tabpanel hidden>brew</div></div>",
        "<ul class=nav><li><a data-toggle=tab href=#a>Linux</a><li><a data-toggle=tab href=#b>macOS</a></ul><div class=tab-pane id=a>apt</div><div class=tab-pane id=b>brew</div>",
    ],
)  # fmt: skip
def test_each_label_stands_before_its_panel(markup):
    check(markup, "**Linux**\n\napt\n\n**macOS**\n\nbrew")


MATHML = "<msub><mi>x</mi><mn>1</mn></msub>"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (r"<span class=math>\(x_1\)</span>", "$x_1$"),
        ("<div class=arithmatex>\\[\nx_1 % first\n+ y\n\\]</div>", "$$x_1 + y$$"),
        (r"<div class=math><span class=eqno>(1)</span>\[x_1\]</div>", "$$x_1$$ (1)"),
        (f"<span class=katex><math><semantics>{MATHML}<annotation encoding=application/x-tex>x_{{1}}</annotation></semantics></math><span>x1</span></span>", "$x_{1}$"),
        ("<span class=mwe-math-element><span style='display:none'><math alttext=x_1></math></span><img src=/f alt=x_1></span>", "$x_1$"),
        (f"<mjx-container><svg></svg><math display=block><mfrac>{MATHML}<mn>2</mn></mfrac></math></mjx-container>", r"$$\frac {x_1} 2$$"),
        ("<span class=MathJax_Preview>x1</span><script type=math/tex>x_1</script>", "$x_1$"),
        ("<img class=math src=/f alt=x_1>", "$x_1$"),
        (r"<script src=/mathjax.js></script><p>Let \(x_1\) be <code>\(y\)</code>", r"Let $x_1$ be `\(y\)`"),
        (f"<div class=math><p>A lesson on <math>{MATHML}</math></div>", "A lesson on $x_1$"),
    ],
)  # fmt: skip
def test_a_formula_is_its_tex(markup, expected):
    check(markup, expected)


@pytest.mark.parametrize(
    ("icon", "label"),
    [
        ("<svg aria-label=Yes></svg>", "Yes"),
        ("<svg><title>Yes</title></svg>", "Yes"),
        ("<svg></svg><span class=sr-only>Yes</span>", "Yes"),
        ("<i class='fa fa-check'></i>", "✓"),
        ("<svg class='octicon octicon-x'></svg>", "✗"),
        ("<input type=checkbox checked>", "[x]"),
        ("<svg><path d=M1/></svg>", "(icon 1)"),
    ],
)
def test_an_icon_alone_in_a_cell_is_its_label(icon, label):
    check(
        f"<table><tr><th>a<th>b<tr><td>Tea<td>{icon}</table>",
        f"| a | b |\n| --- | --- |\n| Tea | {label} |",
    )


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr class=header><th>a<th>b<th>c<tr><td colspan=2>x<td rowspan=2>y<tr><td>1<td>2|3", "| a | b | c |\n| --- | --- | --- |\n| x |  | y |\n| 1 | 2\\|3 | y |"),
        ("<caption>Teas</caption><tr><td>a<td>b", "Teas\n\n|  |  |\n| --- | --- |\n| a | b |"),
        ("<tr><td>Left<td><h1>Tea</h1><p>Hot", "Left\n\n# Tea\n\nHot"),
    ],
)  # fmt: skip
def test_tables(rows, expected):
    check(f"<table>{rows}</table>", expected)


def test_spans_cannot_multiply_a_small_page():
    cells = "<td colspan=99 rowspan=99>a" * 200
    assert len(converted(f"<table><tr>{cells}{'<tr><td>b' * 99}")) < 5000


@pytest.mark.parametrize(
    "markup",
    [
        "<div class=note><table><tr><td rowspan=2><img src=/n.png alt=[Note]><th>Hinweis<tr><td><p>Hot</table></div>",
        "<table><tr><td rowspan=2><img src=/n.png><th>Hinweis<tr><td>Hot</table>",
        "<div class='admonitionblock note'><table><tr><td class=icon><i title=Hinweis></i><td>Hot</table></div>",
        "<div class=admonitionblock><table><tr><td><img src=/n.png alt=Hinweis><td>Hot</table></div>",
    ],
    ids=["DocBook", "DocBook without its box", "Asciidoctor", "AsciiDoc"],
)  # fmt: skip
def test_a_note_laid_out_as_a_table_is_a_quotation(markup):
    check(markup, "> **Hinweis**\n>\n> Hot")


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<ul><li><section><h2>Methods</h2><ul><li><h3>brew</h3><p>Hot<li><h3>pour</h3></ul></section></ul>", "## Methods\n\n### brew\n\nHot\n\n### pour"),
        ("<ol><li><h2>Boil</h2><li><h2>Pour</h2></ol>", "1. ## Boil\n2. ## Pour"),
        ("<details><summary><h3>impl Pot</h3></summary>Hot</details>", "### impl Pot\n\nHot"),
        ("<div class=header><div class=headertitle><div class=title>Pot<div class=ingroups>Kitchen</div></div></div></div><p>Hot", "# Pot\n\nKitchen\n\nHot"),
        ("<h2><span class=permalink><a href=#a>◆&nbsp;</a></span>brew()</h2>", "## brew()"),
    ],
    ids=["Javadoc", "steps", "rustdoc", "Doxygen's title", "Doxygen's member"],
)  # fmt: skip
def test_the_headings_of_a_manual_are_plain(markup, expected):
    check(markup, expected)


@pytest.mark.parametrize(
    "markup",
    [
        "<pre><span class=source-line-no>001</span><span id=line-1>// 2 cups</span>\n<span class=source-line-no>002</span><span>  brew(2);</span></pre>",
        "<pre><span class=sourceLineNo>001</span>// 2 cups\n<span class=sourceLineNo>002</span>  brew(2);</pre>",
        "<pre><code><a href=#1 id=1>1</a>// 2 cups\n<a href=#2 id=2>2</a>  brew(2);</code></pre>",
        "<div class=fragment><div class=line><span class=lineno> 1</span>&nbsp;<span class=comment>// 2 cups</span></div><div class=line><span class=lineno> 2</span>&nbsp;  <a href=/b>brew</a>(2);</div></div>",
        "<pre>// 2 cups\n  <span class=annot><span class=annottext>Int -> Tea\n</span>brew</span>(2);</pre>",
        "<div><pre>// 2 cups\n  brew(2);</pre><a class=test-arrow href=/play>Run</a></div>",
        "<div><pre>// 2 cups\n  brew(2);</pre><a href='/play?code=%2F%2F+2+cups%0Abrew(2)%3B'>Try it</a></div>",
    ],
    ids=["Javadoc", "older Javadoc", "rustdoc's source", "Doxygen", "Haddock", "rustdoc's Run", "another playground"],
)  # fmt: skip
def test_the_code_of_a_manual_is_plain(markup):
    check(markup, "```\n// 2 cups\n  brew(2);\n```")


def test_an_ordinary_link_after_code_is_kept():
    check(
        "<pre>brew tea</pre><a href='/find?q=tea'>More</a>",
        "```\nbrew tea\n```\n\n[More](/find?q=tea)",
    )


@pytest.mark.parametrize(
    "markup",
    [
        "<div class=member-signature><a href=/t>Tea</a>&nbsp;brew(int *cups)</div>",
        "<table class=memname><tr><td><a href=/t>Tea</a> brew<td>(<td>int <td>*<em>cups</em><td>)</table>",
    ],
    ids=["Javadoc", "Doxygen"],
)  # fmt: skip
def test_a_signature_is_one_line_of_code(markup):
    check(markup, "`Tea brew(int *cups)`")


def test_javadocs_summary_is_a_table_without_the_buttons_that_filter_it():
    buttons = "".join(
        f"<button role=tab aria-controls=t>{name}</button>" for name in ("All", "Static")
    )
    cells = "<div class=table-header>Method</div><div class=table-header>Use</div><div>brew</div><div><div class=block>Hot</div></div>"
    check(
        f"<div>{buttons}</div><div role=tabpanel id=t><div class=summary-table>{cells}</div></div>",
        "| Method | Use |\n| --- | --- |\n| brew | Hot |",
    )


def test_a_footnote_with_its_own_brackets_is_no_power():
    check("Tea<sup>[<a href=#n>1</a>]</sup>", "Tea[[1](/page#n)]")

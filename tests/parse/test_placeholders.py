import time

import pytest

from crawler.parse.unshown import placeholders
from tests.parse.unshown_pages import ARTICLE, ROWS, SENTENCE, page

INTRO = f"<p>{SENTENCE}</p>"
FALLBACK = '<!--$?--><template id="B:0"></template><p>Loading…</p><!--/$-->'


def sign(content, *script):
    return placeholders.find(*page(content, *script))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("<p>Loading…</p>", "h1 + p"),
        ('<p class="wait">Produkte werden geladen...</p>', "p.wait"),
        ('<p class="wait">読み込み中</p>', "p.wait"),
        ('<p class="wait">Inapakia...</p>', "p.wait"),
        ('<div class="spinner-border"><span class="sr-only">x</span></div>', "div.spinner-border"),
        ('<div class="skeleton" aria-hidden="true"></div>' * 9, "div.skeleton"),
        ('<p id="stock" aria-busy="true">Soon</p>', "p#stock"),
        ('<p id="a" hx-get="/a" hx-trigger="load delay:1s"></p>', "p#a[hx-trigger=load]"),
        ('<p id="a" hx-get="/a" hx-trigger="click, revealed"></p>', "p#a[hx-trigger=revealed]"),
        ('<turbo-frame id="a" src="/a"></turbo-frame>', "turbo-frame#a[src]"),
        ('<astro-island client="only"></astro-island>', "h1 + astro-island[client=only]"),
        ('<div id="a" x-intersect="$wire.__lazyLoad()"></div>', "div#a[wire:lazy]"),
        ('<template data-dgst="BAILOUT"></template>', "h1 + template[data-dgst]"),
        (FALLBACK, "h1 + template[id*='B:'], template + p"),
        ('<ul><li class="row" v-for="k in all">{{ k }}</li></ul>', "li.row[v-for]"),
        ('<div ng-app><p class="price">{{ price }}</p></div>', "p.price"),
        (
            '<ul id="a"><template x-for="k in all"><li></li></template></ul>',
            "ul#a, ul#a > template",
        ),
        ('<table id="a"><thead><tr><th>Name</th></tr></thead></table>', "table#a > thead"),
        ("<div></div>", "h1 + div"),
        (f'<div id="offers"></div>{INTRO}', "div#offers"),
        (f'{INTRO}<div id="products"></div>{INTRO}', "div#products"),
        ('<div id="search-results">Loading…</div>', "div#search-results"),
        ('<div class="job-search"><p class="search-wait">Loading…</p></div>', "p.search-wait"),
        (
            '<div class="sidebar-layout"><div id="products"></div></div>',
            "div#products, div.sidebar-layout",
        ),
        ('<div><svg class="animate-spin"></svg></div>', "svg.animate-spin"),
        ('<div id="a"><img src="/i/ajax-loader.gif?v=2"></div>', "div#a > img"),
        ('<div id="a"><img src="/a.png" alt="Loading"></div>', "div#a > img"),
        (f'<div id="a"><h2>Loading...</h2></div>{INTRO}', "div#a > h2"),
        (f'<div id="a"><p>Loading products</p></div>{INTRO}', "div#a > p"),
        (f'<div id="a">Produkte werden geladen</div>{INTRO}', "div#a"),
        ('<div id="box-4711"></div>', "h1 + div"),
    ],
)
def test_a_page_that_waits_is_named_by_its_sign(content, name):
    assert sign(content) == name


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        f"<h2>Loading…</h2>{INTRO}",
        "<p>It says <span>Loading…</span> for a while.</p><pre>Loading...</pre>",
        "<ul><li>Loading data</li></ul><p>{{ price }}</p>",
        f"<p>Loading the kettle</p>{INTRO}<h2>And then…</h2>",
        f'{INTRO}<div id="search-results"></div>',
        f'{ROWS}<div><img src="loading.gif" data-src="a.png"></div><p><img src="loader.jpg"></p>',
        f'<p>It shows <img src="spinner.gif"> for a while.</p>{ROWS}',
        f'<div class="clearfix"></div>{ROWS}<div></div>',
        f'{ROWS}<img class="lazy loading" src="a.png"><div class="image-skeleton"></div>',
        f'{ROWS}<p hidden>Loading…</p><p style="display: none">Loading…</p>',
        f'{ROWS}<p class="htmx-indicator">Loading…</p><p hx-get="/a" hx-trigger="click">Go</p>',
        f'{ROWS}<aside><p hx-get="/a" hx-trigger="load"></p></aside><dialog>Loading…</dialog>',
        f'{ROWS}<div id="disqus_thread"></div><div id="ad-slot"></div><div id="search"></div>',
        f'{ROWS}<turbo-frame id="a">Here</turbo-frame><astro-island client="load">A</astro-island>',
        "<table><thead><tr><th>Name</th></tr></thead><tr><td>Kettle</td></tr></table>",
        f'{FALLBACK}<div hidden id="S:0">{ROWS}</div>',
        f'{ARTICLE}<button>Share</button><div class="spinner"></div><div id="products"></div>',
    ],
)
def test_what_only_looks_like_a_placeholder_is_no_sign(content):
    assert sign(content) is None


@pytest.mark.parametrize(
    "script",
    [
        '<script>document.getElementById("offers").append(rows)</script>',
        '<script>$("div#offers").load("/a")</script>',
        "<script>offers.innerHTML = rows</script>",
        '<script type="text/plain" data-category="functional" src="/a.js"></script>',
    ],
)
def test_an_empty_box_amid_text_counts_if_a_script_is_there_for_it(script):
    content = f'{INTRO}<div id="offers"></div>{INTRO}'
    assert sign(content) is None
    assert sign(content, script) == "div#offers"


@pytest.mark.parametrize("filling", [INTRO * 5, '<a href="/a">Kettles</a>' * 200], ids=["p", "a"])
@pytest.mark.parametrize("name", ['class="footer"', 'id="siteFooter"', 'class="sidebar"'])
def test_what_fills_a_footer_or_a_sidebar_does_not_make_a_plain_document(name, filling):
    content = f'<!--{SENTENCE * 60}--><p id="a">Loading…</p><div {name}>{filling}</div>'
    assert sign(content) == "p#a"


def test_a_mark_of_a_framework_counts_even_after_a_long_text():
    assert sign(f'{ARTICLE}<p hx-get="/a" hx-trigger="load"></p>') == "p + p[hx-trigger=load]"


def test_a_long_page_with_only_inline_scripts_counts_if_they_can_add_content():
    content = f'<!--{SENTENCE * 60}--><div id="products"></div>'
    assert sign(content, "<script>fetch('/a').then(fill)</script>") == "div#products"
    assert sign(content, "<script>mark.innerHTML = '+';</script>") is None


@pytest.mark.parametrize("count", [1, 5])
def test_a_page_is_told_from_one_that_has_only_the_widgets_of_its_site(count):
    widgets = "".join(f'<p id="{name}">Loading…</p>' for name in "abcde"[:count])
    assert sign(widgets) != sign(f'{widgets}<p id="z">Loading…</p>')


@pytest.mark.parametrize(
    "content",
    [
        "<span>" * 30_000 + "Loading…",
        "<div></div><!---->" * 30_000,
        "<table>" + "<thead></thead>" * 30_000,
        '<div id="a"></div><script>$("' + "a" * 300_000 + "</script>",
    ],
    ids=["deep", "wide", "heads", "script"],
)
def test_a_hostile_page_takes_little_time(content):
    tree, body = page(f"<button>Menu</button>{content}")
    start = time.process_time()
    placeholders.find(tree, body)
    assert time.process_time() - start < 5

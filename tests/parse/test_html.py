import pytest

from crawler import ConfigError, limits
from crawler.models import ExtractOptions, Shell
from crawler.parse import extract_rules, offline
from crawler.parse.document import parse
from crawler.parse.parsed import Document

BASE = "http://a.test"


def parsed(markup, media_type="text/html", charset="utf-8", **options):
    body, header = markup.encode(charset), f"{media_type}; charset={charset}"
    return parse(Document(f"{BASE}/x/y", media_type, header, body, ExtractOptions(**options)))


def paths(links):
    return [link.removeprefix(BASE) for link in links]


@pytest.mark.parametrize(
    ("markup", "links"),
    [
        ('<a href="p"></a><BASE href="/d/"><base href="/e/">', ["/d/p"]),
        ('<base href="http://["><a href="p">', ["/x/p"]),
        ('<a href=" /p\n"></a><a href="\\x\\z">', ["/p", "/x/z"]),
        ('<a href="/p#1"></a><a href="/p#2"></a><a href="/a/../p">', ["/p"]),
        ('<a href="/p #1">', ["/p%20"]),
        ('<a href="http://[site]/"><a href="mailto:a@b"><a href="javascript:x"><a href="/ok">', ["/ok"]),
        ('<a href="HTTP://ann:pw@A.test:80/p?a&amp;b">', ["/p?a&b"]),
        ('<map><area href="/1"></map><iframe src="/2"></iframe><link rel="Next" href="/3">', ["/1", "/2", "/3"]),
        ('<p><template shadowrootmode=open><a href="/1"></a><b><template shadowrootmode=closed><a href="/2"></a></template></b></template>', ["/1", "/2"]),
        ('<template><a href="/no"></a><p><template shadowrootmode=open><a href="/no"></a></template></template>', []),
        ('<svg><template shadowrootmode=open></template></svg><a href="/1">', ["/1"]),
        ('<svg><a xlink:href="/1"/><a href="/2"/></svg>', ["/1", "/2"]),
        ('<iframe srcdoc="<a href=p>p</a>"></iframe>', ["/x/p"]),
        ('<object data="/1.pdf"><embed src="/2"></object><object><param name=SRC value="/3.pdf"><param name=zoom value=5></object>', ["/1.pdf", "/2", "/3.pdf"]),
        ('<object data="/a.SVG?v=1"></object><embed type="video/mp4" src="/b"><object><param name=movie value="/c.swf"></object>', []),
        ('<iframe src="about:blank" data-src="/1"></iframe><iframe data-lazy-src="/2" data-lazy=true></iframe>', ["/1", "/2"]),
        ('<iframe src="/js/viewer.html?file=a%20b.pdf#page=2">', ["/js/viewer.html?file=a%20b.pdf", "/js/a%20b.pdf"]),
        ('<iframe src="/viewer.html?file=%2Fget%3Fid%3D1">', ["/viewer.html?file=%2Fget%3Fid%3D1", "/get?id=1"]),
        ('<embed src="//b.test/view?url=http://a.test/1.docx"><iframe src="/v/#../2.pdf">', ["http://b.test/view?url=http://a.test/1.docx", "/1.docx", "/v/", "/2.pdf"]),
        ('<iframe src="/get.php?file=a.pdf"></iframe><iframe src="/like?url=/x">', ["/get.php?file=a.pdf", "/like?url=/x"]),
        ('<frameset><frame src="/1"></frameset>', ["/1"]),
        ("<meta http-equiv=Refresh content=\"0; URL='/1'\"><meta http-equiv=refresh content='30; url='>", ["/1"]),
        ('<link rel="stylesheet" href="/s.css"><img src="/i.png"><!-- <a href="/no"> -->', []),
    ],
)  # fmt: skip
def test_links(markup, links):
    assert paths(parsed(markup).links) == links


def test_a_legacy_page_sends_its_query_in_its_own_encoding():
    links = parsed('<a href="/é?q=é&r=&#x3042;">', charset="cp1252").links
    assert paths(links) == ["/%C3%A9?q=%E9&r=%26%2312354%3B"]


def test_xhtml_may_close_a_script_by_itself():
    assert paths(parsed('<script src="a"/><a href="/1"/>', "application/xhtml+xml").links) == ["/1"]


def test_metadata():
    page = parsed(
        '<html lang="fr"><meta name="Description" content=" Du  thé "><link rel=canonical href="/c">'
        "<body><svg><title>icon</title></svg><title>\n Le\tthé </title>"
    )
    assert (page.title, page.description, page.language) == ("Le thé", "Du thé", "fr")
    assert page.canonical == f"{BASE}/c"


def test_a_shadow_root_has_assets_but_does_not_speak_for_the_page():
    inner = '<title>no</title><meta name=robots content=none><base href="/no/"><img src="i.png">'
    page = parsed(f"<p><template shadowrootmode=open>{inner}</template>", assets=True)
    assert (page.title, page.noindex, paths(page.link_info.assets)) == (None, False, ["/x/i.png"])


def test_too_many_links_keeps_the_first():
    page = parsed("".join(f'<a href="/{n}"></a>' for n in range(limits.LINKS + 1)))
    assert (page.error, len(page.links)) == ("too-many-links", limits.LINKS)


def test_a_long_base_cannot_multiply_into_gigabytes():
    links = "".join(f'<a href="{n}"></a>' for n in range(5000))
    page = parsed(f'<base href="/{"x" * 100_000}/">{links}')
    assert page.error == "too-many-links" and sum(map(len, page.links)) <= limits.LINK_BYTES


def test_assets_of_a_page_and_of_a_stylesheet():
    page = parsed(
        '<link rel="stylesheet" href="/1"><script src="/2"></script><style>@import "/3";</style>'
        '<img src="/4" srcset="/5,a 1x,/6 2x"><p style="background: URL(/7)"><img src="data:x">',
        assets=True,
    )
    assert paths(page.link_info.assets) == ["/1", "/2", "/3", "/4", "/5,a", "/6", "/7"]
    sheet = "/* url(no) */ @import url('b.css'); a { content: 'url(no)'; src: url( f\\ 1.woff ) }"
    assert paths(parsed(sheet, "text/css", assets=True).link_info.assets) == [
        "/x/b.css",
        "/x/f%201.woff",
    ]


@pytest.mark.parametrize(
    ("markup", "assets"),
    [
        ('<img src="data:x" data-src="/1.png" data-srcset="/2.png 2x">', ["/1.png", "/2.png"]),
        ('<img src="/0.gif" data-original="/1"><img data-cfsrc="/2" data-src-retina="/3">', ["/0.gif", "/1", "/2", "/3"]),
        ('<picture><source data-lazy-srcset="/1"></picture><video data-poster="/2" data-src="/no">', ["/1", "/2"]),
        ('<p data-bg="/1.png"><p data-background-image="url(\'/2.png\')"><p data-bg="#fff">', ["/1.png", "/2.png"]),
        ('<img data-lazy="true" data-src="/a_{width}.png" data-link="/page"><p data-src="/no">', []),
        ('<object data="/1.svg"></object><embed src="/no.pdf">', ["/1.svg"]),
    ],
)  # fmt: skip
def test_lazy_and_embedded_pictures_are_assets(markup, assets):
    assert paths(parsed(markup, assets=True).link_info.assets) == assets


def test_a_css_escape_that_is_no_character_can_be_mirrored():
    sheet = Document(
        f"{BASE}/s.css", "text/css", None, rb"url(/a#\d800 \0 \110000)", ExtractOptions()
    )
    assert (
        offline.rewrite(sheet, {f"{BASE}/a": "a"})[0].decode()
        == '\ufeffurl("a#\ufffd\ufffd\ufffd")'
    )


ARTICLE = """<header>Site</header><nav><a href="/">Home</a></nav><form><div id="content">
<h1>Tea<a href="#tea">¶</a></h1><p>Steep 2<sup>8</sup> s, <a href="../how#long">see</a>.
<div class="highlight-python"><pre>if hot:
    pour("&lt;tea&gt;")</pre></div><table><tr><th>Kind<th>°C<tr><td>Green<td>80</table>
<script>track()</script></div></form><footer>Legal</footer>"""


def test_main_content_as_text_and_markdown():
    page = parsed(ARTICLE, fields=("markdown", "text"))
    assert page.text == 'Tea\nSteep 2^8 s, see.\nif hot:\n    pour("<tea>")\nKind °C\nGreen 80'
    assert page.markdown == (
        f"# Tea\n\nSteep 2^8^ s, [see]({BASE}/how#long).\n\n"
        '```python\nif hot:\n    pour("<tea>")\n```\n\n| Kind | °C |\n| --- | --- |\n| Green | 80 |'
    )


def test_text_that_looks_like_markup_stays_text_in_markdown():
    markup = (
        "<p>&lt;script&gt; [a](javascript:b) <code>&lt;b&gt;</code> <a href='javascript:c'>d</a>"
    )
    assert parsed(markup, fields=("markdown",)).markdown == r"\<script> [a]\(javascript:b) `<b>` d"


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ('<pre><code class="language-c">x = <a href="/f">f</a>(*p);<br>y;</code></pre>', "```c\nx = f(*p);\ny;\n```"),
        ("<p>2*3*4 and __init__ in snake_case", r"2\*3\*4 and \_\_init\_\_ in snake_case"),
        ('<dl><dt class="sig">f(<em>a</em>, <em>*</em>, <em>**kw</em>)</dl>', "`f(a, *, **kw)`"),
        ("<div role=tabpanel hidden><pre>npm i</pre></div><p hidden>unseen", "```\nnpm i\n```"),
        ("<table><tr><td><pre>a\n  b</pre></table>", "```\na\n  b\n```"),
        ("<table><tr><th>x<th>y<tr><td>1<td><pre>a\nb</pre></table>", "| x | y |\n| --- | --- |\n| 1 | `a`<br>`b` |"),
        ('<a href="/"> <img class=logo src=l.png> </a><p>Words enough to count', "Words enough to count"),
    ],
)  # fmt: skip
def test_markdown_keeps_code_as_it_is(markup, markdown):
    assert parsed(markup, fields=("markdown",)).markdown == markdown


def test_a_list_of_articles_is_kept_whole():
    markup = "".join(f"<article>Story {n}</article>" for n in range(3))
    assert parsed(markup, fields=("text",)).text == "Story 0\nStory 1\nStory 2"


def test_extraction():
    rules = {
        "heading": "h1",
        "missing": "h9",
        "images": ["img@src"],
        "mail": 'a[href*="@"]',
        "products": {"each": "div", "id": "@id", "name": "h2", "price": "b", "inner": "div"},
    }
    extract_rules.check(rules)
    markup = (
        '<h1> A <i>shop</i></h1><img src="a.png"><img><a href="mailto:x@y">write</a>'
        "<div id=1><h2>Pot</h2></div><div id=2><h2>Cup</h2><b>3</b></div>"
    )
    assert parsed(markup, extract=rules).data == {
        "heading": "A shop",
        "missing": None,
        "images": [f"{BASE}/x/a.png"],
        "mail": "write",
        "products": [
            {"id": "1", "name": "Pot", "price": None, "inner": None},
            {"id": "2", "name": "Cup", "price": "3", "inner": None},
        ],
    }


@pytest.mark.parametrize(
    "rule", ["h1[", "", "a::text", ["a", "b"], 3, {}, {"each": "a"}, {"x": ">>"}]
)
def test_a_wrong_rule_is_named(rule):
    with pytest.raises(ConfigError, match=r"extract\.price"):
        extract_rules.check({"price": rule})


WORDS = "<p>" + "word " * 60


@pytest.mark.parametrize(
    ("body", "shell"),
    [
        ("<div id=root></div>", Shell.EMPTY),
        ("<noscript>Please enable JavaScript.<img src=p></noscript><div id=x></div>", Shell.EMPTY),
        ("<app-root>Loading the shop</app-root>", Shell.EMPTY),
        ("<div id=app>Wird geladen…</div>", Shell.EMPTY),
        (f"<nav>{WORDS}</nav><main> </main><footer>{WORDS}</footer>", Shell.EMPTY),
        ("<p>Thank you!", Shell.MAYBE),
        (f"{WORDS}<div id=app></div>", Shell.MAYBE),
        (f"{WORDS * 5}<div id=app></div>", Shell.NO),
        (WORDS, Shell.NO),
        (f"<div id=app></div><noscript>{WORDS * 2}</noscript>", Shell.NO),
        ('<meta http-equiv=refresh content="0; url=/new">', Shell.NO),
    ],
    ids=range(11),
)
def test_shells(body, shell):
    assert parsed(f"<body>{body}<script src=a.js></script>").shell is shell
    assert parsed(f"<body>{body}<script type=application/ld+json>1</script>").shell is Shell.NO


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (f"<noscript>{WORDS * 2}</noscript>", "word word"),
        ("<h1>API</h1><p>Intro</p><main>Calls</main>", "API\nIntro\nCalls"),
        ("<main><aside><a href=/>Home</a></aside><h1>Guide</h1></main>", "Guide"),
        ("<button aria-expanded=false><div>GET /pets</div></button><button>Copy</button>", "GET /pets"),
    ],
    ids=range(4),
)  # fmt: skip
def test_the_content_of_javascript_sites(body, text):
    assert parsed(f"<body>{body}", fields=("text",)).text.startswith(text)

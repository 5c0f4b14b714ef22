"""Which edits give a page other lines, and which leave them as they were."""

import gzip
import re

import pytest

from crawler.models import ExtractOptions
from crawler.parse.document import compared_lines, parse
from crawler.parse.parsed import Document

TEXT = "<p>This kettle boils a litre in three minutes, and keeps it warm for an hour.</p>" * 4
CHOICE = re.compile(r"«(.*?)¦(.*?)»", re.DOTALL)


def document(body, media_type="text/html", path="/kettle", **options):
    body = body.encode() if isinstance(body, str) else body
    return Document(f"http://a.test{path}", media_type, media_type, body, ExtractOptions(**options))


def lines(body, *arguments, **options):
    found = compared_lines(document(body, *arguments, **options))
    assert found is not None
    return found


def differs(source, *arguments, **options):
    """`source` has its two versions as «before¦after»."""
    before, after = CHOICE.sub(r"\1", source), CHOICE.sub(r"\2", source)
    assert before != after
    return lines(before, *arguments, **options) != lines(after, *arguments, **options)


def marked(inside="", beside=""):
    return (
        "<title>Kettle</title><header><nav><a href=/>Home</a></nav></header>"
        f"<main><h1>Kettle</h1>{TEXT}{inside}</main>{beside}<footer>Shop</footer>"
    )


def unmarked(inside="", beside=""):
    return (
        "<title>Kettle</title><div id=header><a href=/>Home</a></div>"
        f"<div><h1>Kettle</h1>{TEXT}{inside}</div>{beside}<div id=footer>Shop</div>"
    )


def posts(entry="<li>{}</li>", wrapper="<ul>{}</ul>"):
    names = "«Older¦Newest»", "Second", "Third"
    return wrapper.format("".join(entry.format(f"<a href=/{n}>{n} post</a>") for n in names))


EDITS = {
    "price in a form": "<form class=cart><span>$«20¦25»</span><button>Buy</button></form>",
    "price in a field": "<form><input readonly name=total value=«20¦25»></form>",
    "price in an option": "<select><option>Small, $«20¦25»<option>Large, $30</select>",
    "price in an aside": "<aside>Now $«20¦25»</aside>",
    "price in a side column": "<div class='col sidebar'><b>«20¦25» €</b> <a href=/b>Buy</a></div>",
    "price beside recent posts": (
        "<aside><p>$«20¦25»<h2>Recent posts</h2><ul><li><a href=/a>A post</a></ul></aside>"
    ),
    "price under recent posts": (
        "<aside><h2>Recent posts</h2><ul><li><a href=/a>A post</a></ul><p>$«20¦25»</aside>"
    ),
    "price in a list of links": (
        "<aside><ul><li><a href=/s>Small</a> $«2¦3»<li><a href=/l>Large</a> $5</ul></aside>"
    ),
    "price in linked cards": (
        "<aside><ul><li><a href=/s>Small $«2¦3»</a><li><a href=/l>Large $5</a></ul></aside>"
    ),
    "year built": "<p>Built in «1920¦1930»",
    "price under a long heading": (
        "<h2>Our top products for a small kitchen</h2><div><h3><a href=/a>Pot</a></h3>$«2¦3»</div>"
    ),
    "price on a menu": "<ul class=menu><li><a href=/p>Pizza with olives</a> $«8¦9»</ul>",
    "price in a card's footer": "<div class=card>Small<footer>$«20¦25»</footer></div>",
    "price struck out": "<p>«$20¦<del>$20</del>»",
    "sold out": "<form><button>«Sold out¦Add to cart»</button></form>",
    "sold out in an input": "<input type=submit value='«Sold out¦Add to cart»'>",
    "button enabled": "<button «disabled¦»>Add to cart</button>",
    "sold out hidden": "<p «¦hidden»>Sold out</p>",
    "download link": "<a class='btn download' href=/kettle-«1¦2».zip>Download</a>",
    "downloads in an aside": (
        "<aside><ul><li><a href=/k-«1¦2».zip>Linux</a><li><a href=/k.dmg>Mac</a></ul></aside>"
    ),
    "mail link": "<a href='mailto:«ann¦bob»@a.test?subject=Hi'>Write</a>",
    "video link": "<a href='/watch?v=«1¦2»'>Watch</a>",
    "time in a video": "<a href='/watch?t=«10¦20»'>Watch</a>",
    "story link": "<a href='/read?sid=«10¦20»'>Read</a>",
    "image": "<img src=/«red¦blue».jpg>",
    "image by its query": "<img src='/picture?id=«1¦2»&v=1'>",
    "lazy image": "<img src='data:,' data-src=/«red¦blue».jpg>",
    "background image": "<div style='background: url(/«red¦blue».jpg)'></div>",
    "embedded video": "<iframe src=/player/«1¦2»></iframe>",
    "event's date": "<div class=meta><time datetime=2030-05-01>«1¦8» May 2030</time></div>",
    "event's date in a header": "<article><header><h2>Fair</h2>«1¦8» May</header></article>",
    "event's date in a footer": "<article><h2>Fair</h2><footer>«1¦8» May</footer></article>",
    "event's venue": (
        "<aside><ul><li>Venue: <a href=/«a¦b»>Town hall</a><li>Host: <a href=/c>Council</a></ul>"
        "</aside>"
    ),
    "alert": "<div role=alert>Closed «today¦all week»</div>",
    "alert in the frame": "<nav><div class=alert>Closed «today¦all week»</div></nav>",
    "notice shown": "<div «hidden¦»>" + TEXT + "</div>",
    "closed tab": "<div role=tabpanel hidden>Weight «1¦2» kg</div>",
    "comment": "<ol class=comment-list><li>Ann: Good«¦<li>Bob: Bad»</ol>",
    "cell moved": "<table><tr>«<td>Yoga<td>¦<td><td>Yoga»</table>",
    "icon in a cell": "<table><tr><td>Lid<td><i class='fa fa-«check¦times»'></i></table>",
    "indent of code": "<pre>if a:\n«  ¦»b()</pre>",
    "age in a sentence": "<p>We opened «5¦6» years ago.",
    "updated price": "<p>Updated: «5¦6» tickets left",
    "links in related work": "<h2>Related work</h2><p>See <a href=/«a¦b»>this paper</a>.",
}
NO_EDITS = {
    "footer's date": "<div class=site-footer>It is «1¦2» May</div>",
    "build date": "<p>Last updated on «1¦2» May 2030, 10:«00¦15» UTC",
    "copyright": "<p>© 2020-«2030¦2031» The Shop.",
    "recent posts under a link": "<h3><a href=/new>Latest posts</a></h3>" + posts(),
    "time to render": "<p>Page generated in 0.«12¦31» seconds",
    "token in a form": "<form><input type=hidden name=csrf value=«a1¦b2»></form>",
    "token in a hidden element": "<div style='display: none'>«a1¦b2»</div>",
    "token in a script": "<script>nonce = '«a1¦b2»'</script><!-- «1¦2» -->",
    "token in a link": "<a href='/like?post=1&_wpnonce=«a1¦b2»'>Like</a>",
    "signed link": "<a href='/k.zip?Expires=«1¦2»&Policy=«a¦b»&Signature=«a¦b»'>Get</a>",
    "session in a link": f"<a href='/a?PHPSESSID=«{'a1' * 16}¦{'b2' * 16}»'>More</a>",
    "encoded address": "<a href=/cdn-cgi/l/email-protection#«01604163¦02634260»>Mail</a>",
    "generated id": "<a href=#tab-«a1¦b2» id=«a¦b» class=«a¦b»>Details</a>",
    "asset's version": "<img src='/k.png?v=«1¦2»'><link rel=stylesheet href='/s.css?v=«1¦2»'>",
    "counting pixel": "<img src='/count.gif?t=«1¦2»'><img width=1 height=1 src=/c/«1¦2»>",
    "age": "<p>Posted «5 minutes¦2 hours» ago by Ann",
    "age with a date": "<time datetime=2030-05-01>«today¦yesterday»</time>",
    "views": "<p><b>«9¦1,010»</b> views",
    "today in a date field": "<input type=date value=2030-05-0«1¦2»>",
    "captcha": "<div class=math-captcha>«1 + 2¦3 + 4»</div>",
    "advert": "<div class=ad><a href=/«a¦b»><img src=/«a¦b».png></a></div>",
    "layout": "<p>Boils«  ¦\n»<«b¦i»>fast</«b¦i»>",
    "recent posts": "<section><h2>Recent posts</h2>" + posts() + "</section>",
    "recent posts by name": "<div class=widget_recent_entries>" + posts() + "</div>",
    "recent posts with no box": "<h3>Latest articles</h3>" + posts(),
    "posts in an aside": "<aside><h2>Neu</h2>" + posts("<li>{} 1 May</li>") + "</aside>",
    "related products": (
        "<div class=related>" + posts("<div><h3>{}</h3>$«5¦6»</div>", "<div>{}</div>") + "</div>"
    ),
    "next post": "<nav class=post-navigation>«¦<a href=/next>Next post</a>»</nav>",
    "menu": "<ul id=main-menu><li><a href=/a>Tea</a>«¦<li><a href=/b>Jobs</a>»</ul>",
    "visited pages": "<div class=breadcrumbs>You saw: «tea¦cups»</div>",
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_counts_wherever_it_stands(name):
    for layout in (marked, unmarked):
        assert differs(layout(inside=EDITS[name]))
    if name != "price in a card's footer":  # outside `main`, a footer is the site's
        assert differs(marked(beside=EDITS[name]))


@pytest.mark.parametrize("name", NO_EDITS)
def test_what_nobody_edited_is_quiet_wherever_it_stands(name):
    for layout in (marked, unmarked):
        assert not differs(layout(inside=NO_EDITS[name]))
        assert not differs(layout(beside=NO_EDITS[name]))


@pytest.mark.parametrize("heading", ["", "<h2>Latest jobs</h2>"])
@pytest.mark.parametrize("wrapper", ["<ul>{}</ul>", "<div><ul class=latest-jobs>{}</ul></div>"])
def test_a_list_of_links_in_main_gains_a_job(heading, wrapper):
    jobs = "<li><a href=/1>Cook</a><li><a href=/2>Baker</a>«¦<li><a href=/3>Waiter</a>»"
    assert differs(marked(heading + wrapper.format(jobs)))


def test_a_list_counts_on_the_page_that_is_there_for_it():
    latest = "<h2>Latest news</h2>" + posts()
    assert differs(marked(latest), path="/")
    assert differs(f"<main><h1>News</h1>{latest}</main>")
    assert differs(f"<main><h1>Guide</h1><nav>{posts()}</nav></main>")
    assert differs(f"<main><h1>News</h1><aside>{posts()}</aside></main>")
    assert differs(f"<nav>{posts()}</nav>")


@pytest.mark.parametrize("path", ["/", "/contact"])
def test_recent_posts_in_a_sidebar_are_quiet_however_short_the_page(path):
    sidebar = f"<aside><h2>Recent posts</h2>{posts()}</aside>"
    assert not differs(f"<main><h1>Hello</h1><p>Call us.</p>{sidebar}</main>", path=path)


def test_a_thread_counts_though_its_heading_calls_it_recommended():
    post = f"<div><h3><a href=/ann>Ann</a></h3>{TEXT}</div>"
    assert differs(f"<h1>Help</h1><h2>Recommended posts</h2><div>{post}«¦{post}»</div>")


def test_the_sites_header_is_quiet_and_a_pages_own_is_not():
    assert not differs(f"<header><h1>Shop</h1>«1¦2» May</header><main><h1>Fair</h1>{TEXT}</main>")
    assert not differs(f"<header>«1¦2» May</header><h1>Fair</h1>{TEXT}")
    assert not differs(f"<main><h1>Fair</h1>{TEXT}<footer>«1¦2» May</footer></main>")
    assert not differs(marked(beside="<div class=c-footer__line>«1¦2» May</div>"))
    assert differs(f"<header><h1>Fair</h1>«1¦2» May</header><main>{TEXT}</main>")
    assert differs(f"<main><header><h1>Fair</h1>«1¦2» May</header>{TEXT}</main>")


@pytest.mark.parametrize("start", ["<nav>", "<header>", "<div class=footer>", "<div hidden>"])
def test_a_wrapper_that_is_named_wrongly_hides_no_edit(start):
    assert differs(f"<p>Shop</p>{start}<h1>Kettle</h1>{TEXT}<p>«Red¦Blue»")
    assert differs(f"<p>Shop</p>{start}{TEXT * 2}<p>«Red¦Blue»")


def test_the_lines_can_be_read():
    inside = (
        "<form>$20 <button disabled>Buy</button></form><a href=k.zip><img src=k.png alt=Get></a>"
    )
    assert [line for line in lines(marked(inside)) if "boils" not in line] == [
        "title: Kettle",
        "Kettle",
        "$20 [Buy (disabled)]",
        "[ ![Get](http://a.test/k.png) ](http://a.test/k.zip)",
    ]


def test_a_page_that_only_refreshes_is_compared_by_its_target():
    assert differs("<meta http-equiv=refresh content='0; url=/«a¦b»'>")


def test_main_and_strip_choose_what_is_compared():
    assert differs(marked(beside="<nav id=n>«a¦b»</nav>"), main="#n")
    assert not differs(marked("«a¦b»", "<p id=n>c"), main="#n")
    assert differs(marked("«a¦b»"), main="#absent")
    assert not differs(marked("<p id=n>«a¦b»"), strip=("#n",))


@pytest.mark.parametrize("field", ["text", "markdown"])
def test_the_title_counts_beside_the_content(field):
    assert differs(f"<title>«Old¦New»</title>{TEXT}", fields=(field,))
    assert not differs(marked(EDITS["sold out"]), fields=(field,))


def test_structured_data_counts_only_if_it_is_asked_for():
    data = marked('<script type=application/ld+json>{"price": «20¦25»}</script>')
    assert differs(data, fields=("structured",)) and differs(data, fields=("structured", "text"))
    assert not differs(data) and not differs(data, fields=("text",))


@pytest.mark.parametrize(
    ("media_type", "source"),
    [
        ("application/json", '«{"a":1,"b":[2]}¦{\n "b": [ 2 ],\n "a": 1\n}\n»'),
        ("application/json", '["«é¦\\u00e9»", «1.50¦1.5», «2.0¦2», «1e2¦100»]'),
        ("text/plain", '{«"a":1,"b":2¦"b":2,"a":1»}'),
        ("application/x-ndjson", '{«"a":1,"b":2¦"b": 2, "a": 1»}«\n¦\r\n»{"a":3}«¦\n»'),
        ("application/jsonl", '{«"a":1,"b":2¦"b": 2, "a": 1»}\n{"a":3}'),
        ("application/xml", "<a>«<b x='1' y='2'/>¦\n  <b y=\"2\" x=\"1\"></b>\n<!-- 9:00 -->»</a>"),
        ("text/xml", "<a>«&lt;¦<![CDATA[<]]>»</a>"),
        (
            "application/rss+xml",
            "<rss><channel><lastBuildDate>«1¦2»</lastBuildDate></channel></rss>",
        ),
        ("text/csv", 'a,b«\n¦\r\n»«1¦"1"»,2«¦\r\n»'),
        ("text/plain", "one«\n¦\r\n»two"),
    ],
)
def test_the_layout_of_data_is_no_change(media_type, source):
    assert not differs(source, media_type)


@pytest.mark.parametrize(
    ("media_type", "source"),
    [
        ("application/json", "[«1, 2¦2, 1»]"),
        ("application/json", '[«1¦"1"»]'),
        ("application/json", "[«1¦true»]"),
        ("application/json", '["a« ¦  »b"]'),
        ("application/json", "[1234567890123456789012«3¦4», 1e999999999]"),
        ("application/json", "[0.1234567890123456789«1¦2»]"),
        ("application/json", '{"broken": «1¦2»'),
        pytest.param("application/json", "[" * 100_000 + "«1¦2»", id="deep"),
        ("application/x-ndjson", '{"a":1}\n{"a":«2¦3»}'),
        ("application/xml", "<a><b x='«1¦2»'/></a>"),
        ("application/xml", "<a><b>«<c/></b>¦</b><c/>»</a>"),
        ("application/xml", "<a>«one¦two»<b/></a>"),
        ("application/xml", "<!DOCTYPE a [<!ENTITY e '«1¦2»'>]><a>&e;</a>"),
        ("application/xml", "<a>«1¦2» & broken"),
        ("text/csv", '«a,b¦"a,b"»'),
        ("text/csv", '"a";"«1¦2»"'),
        ("text/plain", "[a] «1¦2»"),
    ],
)
def test_the_value_of_data_counts(media_type, source):
    assert differs(source, media_type)


def test_bytes_that_are_no_text_count():
    assert lines(b"caf\xe9 noir", "text/plain") != lines(b"caf\xe8 noir", "text/plain")
    assert lines(gzip.compress(b"a"), "text/xml") != lines(gzip.compress(b"b"), "text/xml")


@pytest.mark.parametrize(
    ("source", "media_type", "options"),
    [
        ("<p>Tea, lot «1¦22», is {}", "text/html", {}),
        ("<p>Tea «¦lot 2 »is {}«¦<p>lot 3»", "text/html", {}),
        ("<title>«¦lot 2»</title>{}", "text/html", {}),
        ("<a href='/tea?run=«1¦2»'>{}</a>", "text/html", {}),
        ("<p>{} <a href='/tea?run=«1¦2»'>lot «1¦2»</a>", "text/html", {"fields": ("markdown",)}),
        ("<p>lot «1¦2» {}", "text/html", {"extract": {"said": "p"}}),
        ('["lot «1¦2»", "{}"]', "application/json", {}),
        ("<a><b>lot «1¦2»</b>{}</a>", "text/xml", {}),
        ("lot «1¦2»\n{}", "text/plain", {}),
    ],
)
def test_ignore_silences_what_it_matches_and_no_more(source, media_type, options):
    ignoring = options | {"ignore": (r"lot \d+", r"run=\d+")}
    assert differs(source.format("green"), media_type, **options)
    assert not differs(source.format("green"), media_type, **ignoring)
    assert differs(source.format("«green¦black»"), media_type, **ignoring)


def test_a_pattern_may_be_anchored_to_a_links_target():
    assert not differs("<p>See <a href=/«1¦2»>this</a> too", ignore=(r"^http://a\.test/\d$",))


def test_only_a_crawl_that_keeps_no_bodies_makes_digests():
    assert parse(document(marked())).link_info.content_digest is None
    assert parse(document(marked(), keeps_digest=True)).link_info.content_digest

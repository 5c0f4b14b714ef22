import gc

import pytest
from selectolax.lexbor import LexborHTMLParser

from crawler.models import ExtractOptions
from crawler.parse.content import content, outline
from crawler.parse.html import parse_fields
from crawler.parse.parsed import Document

SENTENCE = "Green tea is steeped for two minutes in water that has not quite boiled."
STORY = "".join(f"<p>{n}. {SENTENCE}</p>" for n in range(10))
NOISE = "<p>Noise, in a sentence that is long enough to pass for the prose of a page.</p>"
LINKS = "<ul><li><a href=/1>Noise one</a><li><a href=/2>Noise two</a></ul>"


def text(markup, **options):
    options = ExtractOptions(fields=("text",), **options)
    page = parse_fields(Document("http://a.test/", "text/html", None, markup.encode(), options))
    assert page.error is None
    return page.text


@pytest.mark.parametrize(
    "markup",
    [
        f"<p>Tea</p><noscript>{STORY}</noscript>",
        f"<main>Tea</main><div hidden>{STORY}</div>",
        f"<p>Tea</p><div aria-hidden=true>{STORY}</div>",
        f"<p>Tea</p><div style='display: none'>{STORY}</div>",
        f"<main>Tea</main><main>{STORY}</main>",
        f"<p>Tea</p><div class=sidebar>{STORY}</div>",
        f"<p>Tea</p><nav>{STORY}</nav>",
    ],
    ids=range(7),
)
def test_what_holds_most_of_the_prose_is_content_however_it_is_marked(markup):
    assert text(markup).count(SENTENCE) == 10


@pytest.mark.parametrize(
    "noise",
    [
        f"<div id=cookieNotice>{NOISE}<button>Accept</button></div>",
        f"<div role=dialog>{NOISE}</div>",
        "<div class=share-box>Noise, to be shared</div>",
        f"<div class=related_posts>{NOISE}{LINKS * 2}</div>",
        f"<div class=product-filters>{NOISE}<select></select></div>",
        f"<div class=sidebar>{NOISE}{LINKS * 2}</div>",
        f"<div id=comments><time>May 1</time>{NOISE}</div>",
        f"<div style='display:none'>{NOISE}</div>",
        "<a class=mw-jump-link href=#a>Noise</a><div class=printfooter>Noise</div>",
        "<div class=docInfo>Noise</div>",
        "<table class=tabs><tr><td><a href=/log>Noise</a></table>",
        "<div class=toc><a href=#a>Noise</a></div>",
    ],
    ids=range(12),
)
def test_boxes_within_the_content_are_removed(noise):
    got = text(f"<main><h1>Tea</h1>{STORY}{noise}</main>")
    assert "Noise" not in got and got.count(SENTENCE) == 10


def test_what_stands_beside_an_article_is_removed_but_for_its_title():
    got = text(f"<div><h1>Tea</h1></div><div class=a>{STORY}</div><div class=b>{NOISE}</div>")
    assert got.startswith("Tea\n0.") and "Noise" not in got


def test_the_name_of_the_site_is_not_the_title():
    assert text("<main><aside><h1>Site</h1></aside><h1>Tea</h1><p>Hot</main>") == "Tea\nHot"
    assert text("<header><h1><a href=/>Site</a></h1></header><h1>Tea</h1><p>Hot") == "Tea\nHot"


def test_a_forum_keeps_who_wrote_each_post():
    post = f"<div class=author>Ann</div>{STORY}"
    assert "Ann" in text(f"<div itemtype=https://schema.org/DiscussionForumPosting>{post}</div>")
    assert "Ann" not in text(f"<div>{post}</div>")


def test_suggestions_are_known_by_their_heading():
    assert (
        text(
            "<div>Tea, 3 euros, in a tin of 100 grams</div><div><h3>You may also like</h3><a href=/>Pot</a></div>"
        )
        == "Tea, 3 euros, in a tin of 100 grams"
    )


def test_a_second_copy_for_another_screen_is_removed():
    copy = f"<div>{SENTENCE}<br>{SENTENCE}</div>"
    assert text(f"<h1>Tea</h1>{copy}{copy}").count(SENTENCE) == 2


def test_comments_are_content_in_a_forum_but_not_under_an_article():
    comments = f"<div class=comment>{NOISE}</div>" * 15
    assert "Noise" not in text(f"<article><h1>Tea</h1>{STORY}</article>{comments}")
    assert "Noise" in text(f"<h1>Tea?</h1><div class=post>{STORY}</div>{comments}")


@pytest.mark.parametrize(
    "part",
    [
        "<section id=cookies><h2>Kept</h2></section>",
        "<div class=sect2 id=comments><h2>Kept</h2></div>",
        "<pre><span class=comment>Kept</span></pre>",
        "<p>Open <span class=menu>Kept</span> now",
        "<p>Press <button>Kept</button>",
        "<div class=toc><a href=next.html>Kept</a></div>",
        "<div><ul><li><a href=next.html>Kept</a></ul></div>",
        "<div class=signature><code>Kept()</code></div>",
        "<aside><p>Kept</aside>",
        "<div class=step-header>Kept</div>",
        "<section><header><h2>Kept</h2></header></section>",
        "<h3><button aria-expanded=false>Kept</button></h3>",
        f"<div class=accordion-body hidden>Kept. {SENTENCE}</div>",
    ],
    ids=range(13),
)
def test_the_parts_of_a_manual_are_kept(part):
    assert "Kept" in text(f"<main><h1>Tea</h1>{STORY}{part}</main>")


@pytest.mark.parametrize(
    "name",
    ["member-signature", "sidebarblock sidebar", "cookie-recipe", "filter-syntax", "comment", "meta", "step-footer"],
)  # fmt: skip
def test_a_name_alone_removes_nothing_from_among_the_text(name):
    box = f"<div class='{name}'>Kept, whatever it is called</div>"
    assert "Kept" in text(f"<div class=author>Ann</div><h1>Tea</h1>{STORY}{box}{STORY}")


@pytest.mark.parametrize(
    "noise",
    [
        "<div class=newsletter>Noise, sent to you every week<input name=email></div>",
        "<div class=ad>Noise</div>",
        f"<div class=related>{LINKS}</div>",
        "<div class=sr-only>Noise that only a screen reader says</div>",
        "<div role=dialog class=popup>Noise that covers the whole page</div>",
    ],
    ids=range(5),
)
def test_a_name_with_a_second_sign_removes_a_box_from_among_the_text(noise):
    assert "Noise" not in text(f"<h1>Tea</h1>{STORY}{noise}{STORY}")


KEPT = f"<p>Kept. {SENTENCE}</p>"
DISHES = "<h2>Teas</h2>" + "<div class=menu-item>Kept, 3 euros</div>" * 2


@pytest.mark.parametrize(
    "box",
    [
        *(f"<div class={name}>{KEPT}</div>" for name in ("comment", "disclaimer", "sidebar")),
        f"<section><h3>brew</h3><div class=comment>{KEPT}</div></section>",
        f"<div id=login><h2>Login</h2>{KEPT}</div><div id=tags><h2>Tags</h2>{KEPT}</div>",
        "<div class=dt-empty-footer><input><table><thead><tr><td>Tea<tbody><tr><td>Kept</table></div>",
        "<table class=cookie-table><tr><th>Name<th>Purpose<tr><td>Kept<td>Session</table>",
        "<div class='recipe cookies'><h2>Take</h2><ul><li>Kept, 200 g<li>Butter, 100 g</ul></div>",
        f"<div class=menu>{DISHES}</div>",
    ],
    ids=range(9),
)
def test_a_name_alone_removes_nothing_from_the_end_of_the_text(box):
    assert text(f"<main><h1>Tea</h1>{STORY}{box}</main>").count("Kept") == box.count("Kept")


@pytest.mark.parametrize("name", ["team-bio", "ad"])
@pytest.mark.parametrize("extra", ["", "<button>Save</button>"])
@pytest.mark.parametrize("tag", ["main", "div"])
def test_boxes_of_one_name_that_make_up_a_page_are_its_content(name, extra, tag):
    boxes = "".join(f"<div class={name}><h2>No. {n}</h2>{KEPT}{extra}</div>" for n in range(6))
    assert text(f"<{tag}><h1>All</h1>{boxes}</{tag}>").count("Kept") == 6


def test_a_page_with_no_main_keeps_its_dishes_but_not_its_footer():
    got = text(f"<h1>Inn</h1>{STORY}<div class=menu>{DISHES}</div><div class=footer>{NOISE}</div>")
    assert got.count("Kept") == 2 and "Noise" not in got


def test_a_short_page_is_kept_whatever_its_wrapper_is_called():
    page = f"<div class=layout-sidebar><nav>{LINKS}</nav><div><h2>Hours</h2>{KEPT}</div></div>"
    got = text(f"{page}<div class=legal>{SENTENCE} {SENTENCE}</div>")
    assert got.startswith("Hours\nKept") and "Noise" not in got


def test_a_short_page_loses_its_sidebar_and_footer_though_they_say_more():
    frame = f"<div class=sidebar>{NOISE}</div><div class=footer>{NOISE}</div>"
    assert text(f"<h1>Hours</h1><p>Closed today</p>{frame}") == "Hours\nClosed today"


def test_a_short_post_loses_the_labels_under_it_but_not_its_facts():
    labels = "<p>Posted</p><time>May 1</time><p>in</p><a rel=tag href=/tea>Tea</a><p>Tags:</p>"
    post = "<h1>Tasting</h1><div class=entry-content><p>Do come.</div><div>Friday, 5 euros</div>"
    assert text(f"<main>{post}<div>{labels}</div></main>") == "Tasting\nDo come.\nFriday, 5 euros"


def test_a_signature_is_a_functions_unless_it_is_an_authors():
    member = (
        "<li><section class=detail><h3>brew</h3><div class=member-signature>"
        "<span class=modifiers>public</span> <a href=/Tea>Tea</a> brew()</div>"
        f"<div class=block>{SENTENCE}</div></section>"
    )
    assert "public Tea brew()" in text(f"<main><h1>Class Pot</h1><ul>{member}</ul></main>")
    post = (
        f"<div><div class=author>Ann</div><div>{STORY}</div><div class=signature>Noise</div></div>"
    )
    assert "Noise" not in text(f"<h1>Tea?</h1>{post}{post}")


def test_a_manual_keeps_a_short_section_beside_a_long_one():
    directive = "<h2>Steep</h2><table><tr><th>Syntax:<td><code>Steep minutes</code></table>"
    got = text(f"<div><h1>Tea</h1>{STORY}</div><div class=directive-section>{directive}</div>")
    assert "Steep minutes" in got


def test_a_table_is_kept_whatever_its_wrapper_is_called():
    rows = "<tr><th>Tea<th>Price" + "<tr><td>Sencha<td>3" * 3
    table = f"<div class='dt-container dt-empty-footer'><input><table>{rows}</table>3 entries</div>"
    assert text(f"<h1>Tea</h1>{STORY}{table}").count("Sencha 3") == 3


def short_post(classes):
    comment = (
        f"<li class=comment><time>May 1</time><div class=wp-block-comment-content>{NOISE * 3}</div>"
    )
    return text(
        f"<main><div><h1>Frost</h1></div><div class='{classes}'><p>The beans survived.</div>"
        f"<div><div class=wp-block-comments><h2>Comments</h2><ol>{comment * 3}</ol></div></div></main>"
    )


def test_a_short_post_is_kept_and_its_comments_are_not():
    assert short_post("entry-content wp-block-post-content") == "Frost\nThe beans survived."


def test_what_may_be_a_question_is_kept_with_its_answers():
    assert short_post("text").startswith("Frost\nThe beans survived.\nComments")


def boundary(number, fallback):
    return f"<!--$?--><template id=B:{number}></template>{fallback}<!--/$-->"


def test_what_react_streams_takes_the_place_of_its_fallback():
    page = (
        f"<main>{boundary(0, 'Loading' + boundary(9, 'Wait'))}<p>End</p></main>"
        f"<div hidden id=S:0><h1>Tea</h1><template id=P:1></template><table><tbody>{boundary(2, '<tr><td>Soon</tr>')}</table></div>"
        "<div hidden id=S:1><p>Hot</div><table hidden><tbody id=S:2><tr><td>Sencha<td>80</table>"
    )
    assert text(page) == text(page, main="main") == "Tea\nHot\nSencha 80\nEnd"


def test_a_streamed_article_with_no_place_marked_is_kept():
    assert SENTENCE in text(f"<main>Loading</main><div hidden id=S:0><h1>Tea</h1>{SENTENCE}</div>")


def test_a_streamed_part_cannot_be_moved_into_itself():
    assert "Tea" in text(f"<div hidden id=S:0>Tea{boundary(0, '')}</div>")


def test_readings_do_not_break_up_words():
    page = "<p><ruby>緑<rp>(</rp><rt>りょく</rt><rp>)</rp>茶<rt>ちゃ</rt></ruby>を飲む <ruby>Tee<rtc>tea</ruby>kanne"
    assert text(page) == "緑茶を飲む Teekanne"
    dom = LexborHTMLParser(page)
    assert content.text(dom.css_first("p")) == "緑茶を飲む Teekanne"
    assert content.text(dom.css_first("rt")) == "りょく"  # if a selector asks for one


def test_a_short_japanese_sentence_is_prose():
    story = "<p>緑茶は少し冷ましたお湯で二分ほど淹れると甘くなります。" * 8
    got = text(f"<div class=has-ads><div class=sidebar>{story}</div></div><p>{SENTENCE}")
    assert got.count("緑茶") == 8


@pytest.mark.parametrize(
    "post",
    [
        "<div><header><h1><a href=/{0}>Kept {0}</a></h1></header><p>Hot</div>",
        "<header><h2><a href=/{0}>Kept {0}</a></h2></header><p>Hot",
        "<header><time>May 1</time><a href=/{0}>Kept {0}</a></header>",
    ],
    ids=range(3),
)
def test_a_list_of_posts_keeps_their_titles(post):
    posts = "".join(f"<article>{post.format(n)}</article>" for n in range(3))
    assert text(f"<p>All posts</p>{posts}").count("Kept") == 3


@pytest.mark.parametrize(
    "part",
    [
        "<blockquote><p>Tea calms.<footer>Kept</footer></blockquote>",
        "<table class=menu><tr><td><a href=/1>Kept</a><tr><td><a href=/2>Water</a></table>",
        "<dl class='section author'><dt>Author<dd>Kept</dl>",
    ],
    ids=["source", "sections", "authors"],
)
def test_what_ends_a_chapter_is_kept_but_for_its_links_to_the_next(part):
    links = "<table class=nav><tr><td>[<a href=/1>Noise</a>]<td>[<a href=/2>Noise</a>]</table>"
    got = text(f"<h1>Tea</h1>{STORY}{part}{links}")
    assert "Kept" in got and "Noise" not in got


def test_a_linked_title_stays_with_its_article():
    header = "<header><h2><a href=/tea>Tea</a></h2></header>"
    assert text(f"<article>{header}<div>{STORY}</div></article>").startswith("Tea\n0.")


def test_a_label_with_one_link_is_no_list_of_links():
    header = "<div><div>Package <a href=/>org.example.kitchen.tea</a></div><h1>Pot</h1></div>"
    assert text(f"<main>{header}<div>{STORY}</div></main>").startswith("Package org")


def test_an_id_marks_the_main_part_only_beside_a_list_of_links():
    main = f"<div id=main><h1>Tea</h1><p>{SENTENCE}</div>"
    assert "Noise" not in text(f"{main}<div>{LINKS * 20}</div>")
    assert "Kept" in text(f"{main}<div>Kept, and <a href=/>linked</a></div>")


def test_a_section_of_links_is_kept():
    see_also = "<div class=refsect1><h2>See also</h2><a href=/>Kept, the other page</a></div>"
    assert "Kept" in text(f"<div class=refsect1>{STORY}</div>{see_also}")


@pytest.mark.parametrize(
    "markup",
    [
        "<div class=header>Closed today</div>",
        "<form>Closed today</form>",
        "<div hidden>Closed today</div>",
        "<ul><li><a href=/>Closed today</a></ul>",
        f"<main>Closed today</main><footer>{NOISE}</footer>",
        f"<nav>{LINKS}</nav><p>Closed today</p><footer>{NOISE}</footer>",
    ],
    ids=range(6),
)
def test_a_short_page_keeps_its_text(markup):
    assert text(markup) == "Closed today"


PAGE = f"<main>{STORY}</main><b class=x>a<nav class=x>b</nav></b><i class=x>c<script>d</script><u>e</u></i>"


def test_main_chooses_all_its_outermost_matches():
    assert text(PAGE, main="i, .x") == "ab\nce"


def test_the_rules_decide_where_main_matches_nothing():
    assert text(PAGE, main="#none") == text(PAGE)


def test_strip_removes_whatever_chose_the_content():
    assert text(PAGE, main=".x", strip=("u", "nav")) == "a\nc"
    assert text(PAGE, strip=("p + p",)).count(SENTENCE) == 1
    assert text(PAGE, strip=("body",)) == ""


def test_a_page_is_freed_without_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        content.main_element(LexborHTMLParser(f"<nav>{LINKS}</nav>{STORY}"))
        assert not any(isinstance(each, outline.Box) for each in gc.get_objects())
    finally:
        gc.enable()
